// For each transport, a function that connects to Galley's command or address, and gives `talk` the stream.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { createHttpStream } from "@agentclientprotocol/sdk/experimental/http-client";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";

export const transports = {
  async stdio(galley, talk) {
    const child = spawn(galley, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
    const exited = once(child, "exit");
    await talk(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
    child.stdin.end();
    await exited;
  },
  websocket: (galley, talk) => talk(createWebSocketStream(galley)),
  http: (galley, talk) => talk(createHttpStream(galley.replace("ws", "http"))),
};
