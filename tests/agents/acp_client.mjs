// node acp_client.mjs ANSWER COMMAND...: an editor, built on the protocol's official SDK, which checks
// each message against the schema. It starts COMMAND, prompts it once, and prints what it was asked
// as JSON. It allows what the agent asks, and gives ANSWER to the guard; "none" waits to be withdrawn.

import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs/promises";
import { dirname } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "/mnt/agents/acp/node_modules/@agentclientprotocol/sdk/dist/v1/stable/acp.js";

const [answer, program, ...args] = process.argv.slice(2);
const agent = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const ended = once(agent, "exit");
const seen = { writes: [], reads: [], questions: [], withdrawn: 0, statuses: [] };
const { client, agent: calls } = acp.methods;

await acp
  .client({ name: "test editor" })
  .onRequest(client.fs.readTextFile, async ({ params }) => {
    seen.reads.push(params.path);
    const content = await fs.readFile(params.path, "utf8").catch(() => {
      throw acp.RequestError.resourceNotFound(params.path);
    });
    return { content };
  })
  .onRequest(client.fs.writeTextFile, async ({ params }) => {
    seen.writes.push(params.path);
    await fs.mkdir(dirname(params.path), { recursive: true });
    await fs.writeFile(params.path, params.content);
    return {};
  })
  .onRequest(client.session.requestPermission, async ({ params, signal }) => {
    const select = (optionId) => ({ outcome: { outcome: "selected", optionId } });
    if (!params.toolCall.toolCallId.startsWith("hermes-shim:")) {
      return select(params.options.find((option) => option.kind === "allow_once").optionId);
    }
    seen.questions.push(params);
    if (answer !== "none") return select(answer);
    if (!signal.aborted) await once(signal, "abort");
    seen.withdrawn += 1;
    throw acp.RequestError.requestCancelled();
  })
  .onNotification(client.session.update, ({ params: { update } }) => {
    if (update.toolCallId?.startsWith("hermes-shim:")) seen.statuses.push(update.status);
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (editor) => {
    const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true } };
    await editor.request(calls.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    const { sessionId } = await editor.request(calls.session.new, { cwd: process.cwd(), mcpServers: [] });
    await editor.request(calls.session.prompt, { sessionId, prompt: [{ type: "text", text: "go" }] });
  });

// As editors do.
agent.kill();
await ended;
console.log(JSON.stringify(seen));
process.exit(0);
