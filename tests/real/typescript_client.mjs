// The official SDK's client allows a turn, loads it on a new connection, refuses a second, and prints what it saw.
// Arguments: stdio, websocket or http; Galley's command or address; the project.
import { client, methods } from "@agentclientprotocol/sdk";
import { transports } from "./typescript_transports.mjs";

const [transport, galley, cwd] = process.argv.slice(2);

async function converse(text, optionId, open) {
  const messages = [];
  const app = client({ name: "galley-tests" })
    .onNotification(methods.client.session.update, ({ params }) => {
      messages.push({ method: methods.client.session.update, params });
    })
    .onRequest(methods.client.session.requestPermission, ({ params }) => {
      messages.push({ method: methods.client.session.requestPermission, params });
      return { outcome: { outcome: "selected", optionId } };
    });
  await transports[transport](galley, (stream) =>
    app.connectWith(stream, async (agent) => {
      await agent.request(methods.agent.initialize, { protocolVersion: 1, clientCapabilities: {} });
      await open(agent);
      const reply = await agent.request(methods.agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
      console.log(JSON.stringify({ messages, reply }));
    }),
  );
}

const place = { cwd, mcpServers: [] };
let sessionId;
await converse("First.", "allow", async (agent) => ({ sessionId } = await agent.request(methods.agent.session.new, place)));
await converse("Second.", "reject", (agent) => agent.request(methods.agent.session.load, { sessionId, ...place }));
