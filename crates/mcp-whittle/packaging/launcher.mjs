#!/usr/bin/env node
// Starts the program in the package that npm chose for this platform.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { isatty } from "node:tty";

const name = `mcp-whittle-${process.platform}-${process.arch}`;

/** @returns {string} */
function program() {
  const suffix = process.platform === "win32" ? ".exe" : "";
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/mcp-whittle${suffix}`);
  } catch {
    console.error(
      `error: the package ${name} is not installed. Install it beside mcp-whittle, without ` +
        "--omit=optional. If there is none for this platform, build mcp-whittle with cargo.",
    );
    process.exit(1);
  }
}

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });

/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) {
  process.on(signal, () => {
    // A terminal sends Ctrl-C to the program too, and a second one would cut its report short.
    if (signal !== "SIGINT" || !isatty(2)) child.kill(signal);
  });
}
child.on("error", (error) => {
  console.error(`error: the program in ${name} cannot start: ${error.message}`);
  process.exit(1);
});
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 1;
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
});
