// Browser sign-in and HTTP+SSE, against servers built on the official SDK.

import assert from "node:assert/strict";
import { readdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@modelcontextprotocol/client";
import { scratch } from "./programs.ts";
import { openShop, type Shop, type ShopOptions } from "./servers/oauth.ts";
import { call, User } from "./user.ts";

interface Scene {
  user: User;
  shop: Shop;
  /** The flags that name the shop. */
  at: string[];
  /** What the user must be told to run. */
  command: RegExp;
  proxy(flags?: string[]): Promise<Client>;
}

/** Each test ends by checking that no token was ever printed. */
async function scene(t: TestContext, options?: ShopOptions): Promise<Scene> {
  const clients: Client[] = [];
  t.after(() => Promise.all(clients.map((client) => client.close())));
  const [user, shop] = [new User(await scratch(t)), await openShop(t, options)];
  t.after(() => assert.ok(!shop.issuer.issued.some((token) => user.printed.includes(token))));
  const at = ["--url", shop.url.href];
  const proxy = async (flags = at): Promise<Client> => {
    const client = await user.proxy(["--tools", "all", ...flags]);
    clients.push(client);
    return client;
  };
  return { user, shop, at, proxy, command: new RegExp(`mcp-whittle login --url ${shop.url}`) };
}

async function signIn({ user, at }: Scene, ...flags: string[]): Promise<void> {
  const { status, output } = await user.login([...at, ...flags]);
  assert.equal(status, 0, output);
}

async function stored(user: User): Promise<string[]> {
  const folder = join(user.home, ".mcp-whittle/sign-in");
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => name.endsWith(".json")).map((name) => join(folder, name));
}

async function eventually(what: string, holds: () => Promise<boolean> | boolean): Promise<void> {
  for (const deadline = Date.now() + 30_000; !(await holds()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `still waiting for ${what}`);
  }
}

async function lists(client: Client, name: string): Promise<boolean> {
  const { tools } = await client.listTools().catch(() => ({ tools: [] }));
  return tools.some((tool) => tool.name === name);
}

describe("login", () => {
  test("signs in with PKCE and the resource, and keeps the tokens private", async (t) => {
    const s = await scene(t);
    await signIn(s);
    const [consent] = s.shop.issuer.consents;
    assert.deepEqual([consent.resource?.href, consent.scopes], [s.shop.url.href, ["read"]]);
    assert.equal(await call(await s.proxy(), "stock"), "7 in stock");
    const [file] = await stored(s.user);
    assert.equal((await stat(file)).mode & 0o777, 0o600);
    assert.equal((await stat(join(file, ".."))).mode & 0o777, 0o700);
  });

  for (const [consent, cause] of [
    ["refused", /consent was refused/],
    ["with the wrong state", /wrong `state`/],
  ] as const) {
    test(`stores nothing when consent is ${consent}`, async (t) => {
      const { user, shop, at } = await scene(t);
      shop.issuer.consent = consent;
      const { status, output } = await user.login(at);
      assert.equal(status, 1);
      assert.match(output, cause);
      assert.deepEqual([shop.issuer.issued, await stored(user)], [[], []]);
    });
  }

  test("takes a pasted address on a machine with no browser", async (t) => {
    const s = await scene(t);
    const { status, output } = await s.user.login(s.at, async (address) => {
      const page = await fetch(address, { redirect: "manual" });
      return ` ${page.headers.get("location")}\r`;
    });
    assert.equal(status, 0, output);
    assert.equal(await call(await s.proxy(), "stock"), "7 in stock");
  });

  test("uses a given client for refreshes, and again at the next sign-in", async (t) => {
    const s = await scene(t);
    const { issuer } = s.shop;
    const client_secret = "s3cret & more";
    const redirect_uris = ["http://127.0.0.1/callback"];
    issuer.clients.set("ours", { client_id: "ours", client_secret, redirect_uris });
    s.user.env.SECRET = client_secret;
    await signIn(s, "--client-id", "ours", "--client-secret-env", "SECRET");
    await signIn(s);
    issuer.accessTokens.clear();
    assert.equal(await call(await s.proxy(), "stock"), "7 in stock");
    assert.deepEqual([issuer.clients.size, issuer.consents.length, issuer.refreshes], [1, 2, 1]);
    assert.ok(!s.user.printed.includes("s3cret"));
  });

  test("with a config, signs in only where it is needed", async (t) => {
    const { user, shop, proxy } = await scene(t);
    const open = await openShop(t, { open: "everything" });
    const config = join(user.home, "mcp.json");
    const mcpServers = { shop: { url: shop.url }, open: { url: open.url } };
    await writeFile(config, JSON.stringify({ mcpServers }));
    const client = await proxy(["--config", config]);
    await eventually("the stand-in", () => lists(client, "shop__sign_in"));
    assert.match((await user.login(["--config", config])).output, /Signed in to `shop`/);
    assert.match((await user.login(["--config", config])).output, /No server asks/);
    assert.match((await user.login(["--config", config, "open"])).output, /does not ask/);
    const unknown = await user.login(["--config", config, "shoq"]);
    assert.deepEqual([unknown.status, /shop, open/.test(unknown.output)], [2, true]);

    await eventually("the shop's tools", () => lists(client, "shop__stock"));
    assert.equal(await call(client, "shop__stock"), "7 in stock");
    assert.equal(await call(client, "open__stock"), "7 in stock");
    assert.deepEqual(new Set(open.authorizations), new Set(["none"]));
  });
});

describe("a running proxy", () => {
  test("refreshes a token before it expires", async (t) => {
    const s = await scene(t);
    s.shop.issuer.lifetime = 2;
    await signIn(s);
    s.shop.issuer.lifetime = 3600;
    s.shop.unauthorized = 0;
    await sleep(2000);
    assert.equal(await call(await s.proxy(), "stock"), "7 in stock");
    assert.deepEqual([s.shop.issuer.refreshes, s.shop.unauthorized], [1, 0]);
  });

  test("refreshes a refused token, and runs the write once", async (t) => {
    const s = await scene(t);
    await signIn(s, "--scope", "read write");
    const client = await s.proxy();
    assert.equal(await call(client, "buy"), "purchase 1");
    s.shop.issuer.accessTokens.clear();
    assert.equal(await call(client, "buy"), "purchase 2");
    assert.equal(s.shop.issuer.refreshes, 1);
  });

  test("shares one refresh with another process", async (t) => {
    const s = await scene(t);
    const { issuer } = s.shop;
    await signIn(s);
    const clients = await Promise.all([s.proxy(), s.proxy()]);
    await Promise.all(clients.map((client) => client.listTools()));
    issuer.delay = 300;
    for (let round = 1; round <= 5; round++) {
      issuer.accessTokens.clear();
      const calls = [...clients, ...clients, ...clients].map((client) => call(client, "stock"));
      assert.deepEqual(new Set(await Promise.all(calls)), new Set(["7 in stock"]));
      assert.deepEqual([issuer.refreshes, issuer.refusedRefreshes], [round, 0]);
    }
  });

  test("keeps the new token when the call that asked for it is cancelled", async (t) => {
    const s = await scene(t);
    const { issuer } = s.shop;
    await signIn(s);
    const [client, cancel] = [await s.proxy(), new AbortController()];
    await client.listTools();
    issuer.delay = 1000;
    issuer.accessTokens.clear();
    const cancelled = client.callTool({ name: "stock" }, { signal: cancel.signal });
    await eventually("the refresh", () => issuer.refreshes === 1);
    cancel.abort();
    await assert.rejects(cancelled);
    assert.equal(await call(client, "stock"), "7 in stock");
    assert.deepEqual([issuer.refreshes, issuer.refusedRefreshes], [1, 0]);
  });

  test("keeps the new token when it is stopped during a refresh", async (t) => {
    const s = await scene(t);
    const { issuer } = s.shop;
    await signIn(s);
    const client = await s.proxy();
    await client.listTools();
    issuer.delay = 3000;
    issuer.accessTokens.clear();
    const cancel = new AbortController();
    client.callTool({ name: "stock" }, { signal: cancel.signal }).catch(() => {});
    await eventually("the refresh", () => issuer.refreshes === 1);
    cancel.abort();
    await client.close();
    assert.equal(await call(await s.proxy(), "stock"), "7 in stock");
    assert.deepEqual([issuer.refreshes, issuer.refusedRefreshes], [1, 0]);
  });

  test("stays signed in while the issuer is down", async (t) => {
    const s = await scene(t);
    await signIn(s);
    const client = await s.proxy();
    await client.listTools();
    s.shop.issuer.isDown = true;
    s.shop.issuer.accessTokens.clear();
    assert.match(await call(client, "stock"), /could not be refreshed.*HTTP 500/);
    s.shop.issuer.isDown = false;
    assert.equal(await call(client, "stock"), "7 in stock");
  });

  test("names the command when the grant is revoked, and goes on after it", async (t) => {
    const s = await scene(t);
    await signIn(s);
    const client = await s.proxy();
    await client.listTools();
    s.shop.issuer.revokeEverything();
    assert.match(await call(client, "stock"), s.command);
    assert.match(await call(client, "stock"), s.command);
    assert.equal(s.shop.issuer.refusedRefreshes, 1);
    await signIn(s);
    assert.equal(await call(client, "stock"), "7 in stock");
  });

  test("has the next sign-in add a missing scope", async (t) => {
    const s = await scene(t);
    await signIn(s);
    const client = await s.proxy();
    const refusal = await call(client, "buy");
    assert.match(refusal, /more permissions/);
    assert.match(refusal, s.command);
    await signIn(s);
    assert.deepEqual(s.shop.issuer.consents[1].scopes, ["read", "write"]);
    assert.equal(await call(client, "buy"), "purchase 1");
  });

  test("stops sending the token after logout, which revokes it", async (t) => {
    const s = await scene(t);
    const { issuer } = s.shop;
    await signIn(s);
    const client = await s.proxy();
    await client.listTools();
    assert.match((await s.user.run(["logout", ...s.at])).output, /deleted and revoked/);
    assert.deepEqual([issuer.accessTokens.size, issuer.refreshTokens.size], [0, 0]);
    assert.deepEqual(await stored(s.user), []);
    assert.match(await call(client, "stock"), s.command);
    assert.equal(s.shop.authorizations.at(-1), "none");
    assert.match((await s.user.run(["logout", ...s.at])).output, /not signed in/);
  });
});

describe("a server that needs a sign-in", () => {
  const kinds: Record<string, ShopOptions> = {
    "on Streamable HTTP": {},
    "on HTTP+SSE": { sse: true },
    "only after the handshake": { open: "the handshake" },
  };
  for (const [kind, options] of Object.entries(kinds)) {
    test(`${kind} names the command, and its tools come after it`, async (t) => {
      const s = await scene(t, options);
      const client = await s.proxy();
      await eventually("the stand-in", () => lists(client, "sign_in"));
      if (!options.open) assert.match(client.getInstructions() ?? "", s.command);
      assert.match(await call(client, "sign_in"), s.command);
      const changed = new Promise((resolve) => {
        client.setNotificationHandler("notifications/tools/list_changed", resolve);
      });
      await signIn(s);
      await changed;
      await eventually("the real tools", () => lists(client, "stock"));
      assert.equal(await lists(client, "sign_in"), false);
      assert.equal(await call(client, "stock"), "7 in stock");
    });
  }

  test("fails audit with the command, and without the URL's secrets", async (t) => {
    const { user, shop, command } = await scene(t);
    const { status, output } = await user.run(["audit", "--url", `${shop.url}?key=sk-secret`]);
    assert.equal(status, 1);
    assert.match(output, command);
    assert.ok(!output.includes("sk-secret"));
  });
});

describe("HTTP+SSE", () => {
  test("needs no setting, and reconnects when the stream ends", async (t) => {
    const { user, shop, at } = await scene(t, { sse: true, open: "everything" });
    const client = await user.proxy(["--passthrough", ...at]);
    t.after(() => client.close());
    assert.equal(await call(client, "buy"), "purchase 1");
    assert.equal((await call(client, "catalog")).length, 500_000);
    await shop.hangUp();
    await eventually("a new stream", async () => (await call(client, "stock")) === "7 in stock");
    assert.equal(shop.purchases, 1);
  });

  test("sends nothing to another origin that the server names", async (t) => {
    const other = await openShop(t, { open: "everything" });
    const s = await scene(t, { sse: true, messagesAt: other.url.href });
    await signIn(s);
    assert.match((await s.user.run(["audit", ...s.at])).output, /another host/);
    assert.deepEqual(other.authorizations, []);
  });
});
