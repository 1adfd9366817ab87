// The client that the conformance suite starts for its authorization scenarios.
//
// It knows nothing of OAuth. It uses the server through the proxy, and runs `login` whenever the
// proxy says to, as a user would.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { call, User } from "./user.ts";

/** A user gives up after this many sign-ins. */
const PATIENCE = 3;

const at = ["--url", process.argv[2]];
const given: { client_id?: string; client_secret?: string } = JSON.parse(
  process.env.MCP_CONFORMANCE_CONTEXT ?? "{}",
);
if (process.env.MCP_CONFORMANCE_SCENARIO === "auth/basic-cimd") {
  // The suite compares this id as text, and nobody fetches it.
  given.client_id = "https://conformance-test.local/client-metadata.json";
}
const user = new User(await mkdtemp(join(tmpdir(), "whittle-interop-")));
const flags = given.client_id ? ["--client-id", given.client_id] : [];
if (given.client_secret) {
  user.env.SECRET = given.client_secret;
  flags.push("--client-secret-env", "SECRET");
}

/** What the model would be told if it called the first tool. */
async function useServer(): Promise<string> {
  const revision = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION ?? "";
  const options = revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : {};
  const client = new Client({ name: "user", version: "1" }, options);
  try {
    await user.proxy(["--passthrough", ...at], client);
    return await call(client, (await client.listTools()).tools[0].name);
  } catch (error) {
    return String(error);
  } finally {
    await client.close();
  }
}

let answer = await useServer();
for (let left = PATIENCE; left > 0 && answer.includes("login --url"); left--) {
  if ((await user.login([...at, ...flags])).status !== 0) break;
  answer = await useServer();
}
await rm(user.home, { recursive: true });
console.error(user.printed, answer);
// This is the text with which the suite's tool answers.
process.exitCode = answer === "test" ? 0 : 1;
