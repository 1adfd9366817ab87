// Starting the programs under test, and connecting to them.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** A program and its arguments. */
export type Command = string[];

/** A server to start on stdio, or the address of one that is listening. */
export type Endpoint = Command | URL;

export const WHITTLE: string =
  process.env.MCP_WHITTLE ?? join(import.meta.dirname, "../../../target/debug/mcp-whittle");

/** Keeps what the proxy stores out of the user's own cache. */
export const env: Record<string, string> = {
  WHITTLE_CACHE: join(import.meta.dirname, "node_modules/.cache/mcp-whittle"),
};
Object.assign(process.env, env);

/** Runs a script of this folder with Node. */
export function node(script: string, ...args: string[]): Command {
  return [process.execPath, join(import.meta.dirname, script), ...args];
}

/** Runs an installed package's program. */
export function installed(name: string, ...args: string[]): Command {
  return node(`node_modules/${name}/dist/index.js`, ...args);
}

export function proxy(flags: string[], server: Endpoint): Command {
  const servers = server instanceof URL ? ["--url", server.href] : ["--", ...server];
  return [WHITTLE, "proxy", ...flags, ...servers];
}

export function listeningProxy(t: TestContext, flags: string[], server: Endpoint): Promise<URL> {
  return listening(t, proxy([...flags, "--listen", "127.0.0.1:0"], server));
}

/** Starts a server for the length of a test, and waits until it says where it listens. */
export function listening(t: TestContext, [program, ...args]: Command): Promise<URL> {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  t.after(async () => {
    child.kill();
    await exited;
  });
  return new Promise((resolve, reject) => {
    let log = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      log += text;
      const address = /listening on (http:\S+)\s/.exec(log);
      if (address) resolve(new URL(address[1]));
    });
    exited.then(() => reject(new Error(`${program} ended before it listened:\n${log}`)), reject);
  });
}

export function transportTo(endpoint: Endpoint): Transport {
  if (endpoint instanceof URL) return new StreamableHTTPClientTransport(endpoint);
  const [command, ...args] = endpoint;
  return new StdioClientTransport({ command, args, env, stderr: "ignore" });
}

/** An empty folder for the length of a test. */
export async function scratch(t: TestContext): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "whittle-interop-"));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}
