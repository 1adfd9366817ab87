// The official conformance suite's client scenarios for authorization.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { installed, node } from "./programs.ts";

const run = promisify(execFile);
const CLIENT = node("conformance-client.ts").join(" ");

for (const suite of ["@modelcontextprotocol/conformance", "conformance-stable"]) {
  const [program, ...args] = installed(suite);
  const { stdout } = await run(program, [...args, "list", "--client"]);
  const scenarios = [...stdout.matchAll(/- (auth\/\S+) \[(.*)\]/g)];
  assert.ok(scenarios.length > 0, `${suite} lists no scenarios`);

  describe(`authorization, ${suite}`, () => {
    // Extensions are no part of the specification. `docs/sign-in.md` lists them.
    for (const [, scenario, revisions] of scenarios.filter((found) => found[2] !== "extension")) {
      // The newer suite plays the latest revision that a scenario has, and the stable one an older.
      const revision = revisions.split(",").at(-1) ?? "";
      test(scenario, async () => {
        const flags = ["--command", CLIENT, "--scenario", scenario, "--timeout", "120000"];
        if (suite !== "conformance-stable") flags.push("--spec-version", revision);
        const { stderr } = await run(program, [...args, "client", ...flags]);
        assert.match(stderr, /OVERALL: PASSED/);
      });
    }
  });
}
