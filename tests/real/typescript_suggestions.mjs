// The official SDK's client types, rejects a suggestion, asks twice more, accepts the last, and prints what it saw.
// Arguments: stdio, websocket or http; Galley's command or address; the project.
import { pathToFileURL } from "node:url";
import { client, methods, validate, zInitializeResponse } from "@agentclientprotocol/sdk/experimental/nes";
import { transports } from "./typescript_transports.mjs";

const [transport, galley, cwd] = process.argv.slice(2);
const { initialize, nes, document } = methods.agent;
const uri = pathToFileURL(`${cwd}/a.py`).href;
const lines = ['"😀"; w = 1', '"😀"; f(w)'];

async function edit(agent) {
  const clientCapabilities = { nes: {}, positionEncodings: ["utf-16", "utf-8"] };
  const greeting = await agent.request(initialize, { protocolVersion: 1, clientCapabilities });
  const offered = zInitializeResponse.parse(greeting).agentCapabilities;
  const started = await agent.request(nes.start, { workspaceUri: pathToFileURL(cwd).href });
  const { sessionId } = validate.zStartNesResponse.parse(started);
  const position = { line: 0, character: 7 };
  const counts = [];
  let version = 1;

  function type(range, text) {
    const { start, end } = range;
    lines[start.line] = lines[start.line].slice(0, start.character) + text + lines[end.line].slice(end.character);
    return agent.notify(document.didChange, { sessionId, uri, version: ++version, contentChanges: [{ range, text }] });
  }

  async function suggest() {
    const reply = await agent.request(nes.suggest, { sessionId, uri, version, position, triggerKind: "automatic" });
    const { suggestions } = validate.zSuggestNesResponse.parse(reply);
    counts.push(suggestions.length);
    return suggestions[0];
  }

  await agent.notify(document.didOpen, { sessionId, uri, languageId: "python", version, text: lines.join("\r\n") });
  const visibleRange = { start: position, end: position };
  await agent.notify(document.didFocus, { sessionId, uri, version, position, visibleRange });
  for (const letter of "idth") {
    await type({ start: position, end: position }, letter);
    position.character++;
  }
  await agent.notify(nes.reject, { sessionId, id: (await suggest()).id, reason: "rejected" });
  await suggest();
  const { id, edits } = await suggest();
  await agent.notify(nes.accept, { sessionId, id });
  for (const { range, newText } of edits) await type(range, newText);
  await agent.notify(document.didSave, { sessionId, uri });
  await agent.notify(document.didClose, { sessionId, uri });
  validate.zCloseNesResponse.parse(await agent.request(nes.close, { sessionId }));
  const { syncKind } = offered.nes.events.document.didChange;
  console.log(JSON.stringify({ encoding: offered.positionEncoding, syncKind, counts, lines }));
}

await transports[transport](galley, (stream) => client({ name: "galley-tests" }).connectWith(stream, edit));
