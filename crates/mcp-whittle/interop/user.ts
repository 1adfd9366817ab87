// A user with an empty home folder, who signs in and then runs the proxy.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { WHITTLE } from "./programs.ts";

export interface Run {
  status: number;
  /** Its standard output and standard error. */
  output: string;
}

/** Is given the sign-in page's address, and may answer with a line to type. */
export type Reader = (address: string) => Promise<string>;

export class User {
  readonly home: string;
  readonly env: Record<string, string>;
  /** All that the commands and proxies have printed. */
  printed = "";

  constructor(home: string) {
    this.home = home;
    this.env = {
      HOME: home,
      USERPROFILE: home,
      PATH: process.env.PATH ?? "",
      BROWSER: join(import.meta.dirname, "browser.ts"),
    };
  }

  async run(args: string[], reader?: Reader): Promise<Run> {
    const env = reader ? { ...this.env, BROWSER: "true" } : this.env;
    const child = spawn(WHITTLE, args, { env });
    let output = "";
    const read = (text: string): void => {
      output += text;
      const address = /^ {2}(http\S+)\n/m.exec(text);
      if (address) reader?.(address[1]).then((line) => child.stdin.write(`${line}\n`));
    };
    child.stdout.setEncoding("utf8").on("data", read);
    child.stderr.setEncoding("utf8").on("data", read);
    const [status] = await once(child, "close");
    this.printed += output;
    return { status, output };
  }

  /** An empty home folder does not hide the keychain, so no check may sign in any other way. */
  login(args: string[], reader?: Reader): Promise<Run> {
    return this.run(["login", "--no-keychain", "--timeout", "60", ...args], reader);
  }

  async proxy(
    args: string[],
    client = new Client({ name: "user", version: "1" }),
  ): Promise<Client> {
    const transport = new StdioClientTransport({
      command: WHITTLE,
      args: ["proxy", "--log", "debug", ...args],
      env: this.env,
      stderr: "pipe",
    });
    transport.stderr?.on("data", (bytes: Buffer) => {
      this.printed += bytes;
    });
    await client.connect(transport);
    return client;
  }
}

/** The text of a call's result, or of its error. */
export async function call(client: Client, name: string): Promise<string> {
  try {
    const { content } = await client.callTool({ name, arguments: {} });
    return content.map((block) => (block.type === "text" ? block.text : "")).join("");
  } catch (error) {
    return String(error);
  }
}
