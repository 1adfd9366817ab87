// A server behind a sign-in, and its authorization server, both on the official SDK.
//
// It runs inside the test, which changes its fields to make it misbehave.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  InvalidGrantError,
  InvalidTokenError,
  ServerError,
} from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import type {
  AuthorizationParams,
  OAuthServerProvider,
} from "@modelcontextprotocol/sdk/server/auth/provider.js";
import {
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthRouter,
} from "@modelcontextprotocol/sdk/server/auth/router.js";
import type { AuthInfo } from "@modelcontextprotocol/sdk/server/auth/types.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import type {
  OAuthClientInformationFull,
  OAuthTokenRevocationRequest,
  OAuthTokens,
} from "@modelcontextprotocol/sdk/shared/auth.js";
import express, { type RequestHandler, type Response } from "express";

type Client = OAuthClientInformationFull;

/** Rotates refresh tokens, and revokes everything if one is used twice, as OAuth 2.1 advises. */
export class Issuer implements OAuthServerProvider {
  consent: "given" | "refused" | "with the wrong state" = "given";
  /** Of an access token, in seconds. */
  lifetime = 3600;
  /** How long a refresh takes to answer, in milliseconds. The token rotates at its start. */
  delay = 0;
  isDown = false;

  readonly clients = new Map<string, Client>();
  readonly accessTokens = new Map<string, AuthInfo>();
  readonly refreshTokens = new Map<string, AuthInfo>();
  /** Every token that was ever issued. */
  readonly issued: string[] = [];
  readonly consents: AuthorizationParams[] = [];
  refreshes = 0;
  refusedRefreshes = 0;

  readonly clientsStore = {
    getClient: (id: string): Client | undefined => this.clients.get(id),
    registerClient: (client: Omit<Client, "client_id">): Client => {
      const registered = { ...client, client_id: randomUUID() };
      this.clients.set(registered.client_id, registered);
      return registered;
    },
  };

  async authorize(_client: Client, params: AuthorizationParams, response: Response): Promise<void> {
    const back = new URL(params.redirectUri);
    const isWrong = this.consent === "with the wrong state";
    back.searchParams.set("state", isWrong ? "another" : (params.state ?? ""));
    if (this.consent === "refused") back.searchParams.set("error", "access_denied");
    else back.searchParams.set("code", `code-${this.consents.push(params) - 1}`);
    response.redirect(back.href);
  }

  #consentFor(code: string): AuthorizationParams {
    return this.consents[Number(code.replace("code-", ""))];
  }

  async challengeForAuthorizationCode(_client: Client, code: string): Promise<string> {
    return this.#consentFor(code).codeChallenge;
  }

  async exchangeAuthorizationCode(
    client: Client,
    code: string,
    _verifier?: string,
    _redirectUri?: string,
    resource?: URL,
  ): Promise<OAuthTokens> {
    const consent = this.#consentFor(code);
    if (resource?.href !== consent.resource?.href) throw new InvalidGrantError("wrong resource");
    return this.#issue(client, consent.scopes ?? [], resource);
  }

  async exchangeRefreshToken(
    client: Client,
    token: string,
    _scopes?: string[],
    resource?: URL,
  ): Promise<OAuthTokens> {
    if (this.isDown) throw new ServerError("down for maintenance");
    const grant = this.refreshTokens.get(token);
    if (!grant || grant.resource?.href !== resource?.href) {
      this.refusedRefreshes++;
      this.revokeEverything();
      throw new InvalidGrantError("unknown refresh token");
    }
    this.refreshes++;
    this.refreshTokens.delete(token);
    await sleep(this.delay);
    return this.#issue(client, grant.scopes, resource);
  }

  #issue(client: Client, scopes: string[], resource?: URL): OAuthTokens {
    const [token, refresh] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    const expiresAt = Date.now() / 1000 + this.lifetime;
    const grant = { token, clientId: client.client_id, scopes, resource, expiresAt };
    this.accessTokens.set(token, grant);
    this.refreshTokens.set(refresh, grant);
    this.issued.push(token, refresh);
    const expires_in = this.lifetime;
    return { access_token: token, refresh_token: refresh, token_type: "Bearer", expires_in };
  }

  async verifyAccessToken(token: string): Promise<AuthInfo> {
    const grant = this.accessTokens.get(token);
    if (!grant) throw new InvalidTokenError("unknown token");
    return grant;
  }

  async revokeToken(_client: Client, { token }: OAuthTokenRevocationRequest): Promise<void> {
    this.accessTokens.delete(token);
    this.refreshTokens.delete(token);
  }

  revokeEverything(): void {
    this.accessTokens.clear();
    this.refreshTokens.clear();
  }
}

export interface Shop {
  url: URL;
  issuer: Issuer;
  /** How often the tool `buy` has run. It needs the scope `write`. */
  purchases: number;
  /** The `Authorization` header of each request for MCP, or "none". */
  authorizations: string[];
  /** How many of them were answered with 401. */
  unauthorized: number;
  /** Ends every HTTP+SSE stream. */
  hangUp(): Promise<void>;
}

export interface ShopOptions {
  /** Speaks only the older HTTP+SSE transport. */
  sse?: boolean;
  /** Where its first event says that messages go. */
  messagesAt?: string;
  /** What it allows with no token. */
  open?: "everything" | "the handshake";
}

function tools(shop: Shop): McpServer {
  const server = new McpServer({ name: "shop", version: "1" });
  const text = (text: string) => ({ content: [{ type: "text" as const, text }] });
  server.registerTool("stock", {}, () => text("7 in stock"));
  server.registerTool("catalog", {}, () => text("é".repeat(500_000)));
  server.registerTool("buy", {}, () => text(`purchase ${++shop.purchases}`));
  return server;
}

/** Serves a shop on loopback for the length of a test. */
export async function openShop(t: TestContext, options: ShopOptions = {}): Promise<Shop> {
  const app = express();
  const listener = app.listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => void listener.close().closeAllConnections());
  const origin = new URL(`http://127.0.0.1:${(listener.address() as AddressInfo).port}`);
  const streams = new Map<string, SSEServerTransport>();
  const shop: Shop = {
    url: new URL(options.sse ? "/sse" : "/mcp", origin),
    issuer: new Issuer(),
    purchases: 0,
    authorizations: [],
    unauthorized: 0,
    hangUp: async () => void (await Promise.all(streams.values().map((one) => one.close()))),
  };

  const guard: RequestHandler = (request, response, next) => {
    shop.authorizations.push(request.headers.authorization ?? "none");
    response.on("finish", () => {
      if (response.statusCode === 401) shop.unauthorized++;
    });
    const isHandshake = /^(initialize|notifications)/.test(request.body?.method ?? "");
    if (options.open === "everything" || (options.open && isHandshake)) return next();
    return requireBearerAuth({
      verifier: shop.issuer,
      requiredScopes: [request.body?.params?.name === "buy" ? "write" : "read"],
      resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(shop.url),
      expectedResource: shop.url,
    })(request, response, next);
  };
  if (options.open !== "everything") {
    const [provider, scopesSupported] = [shop.issuer, ["read", "write"]];
    const urls = { issuerUrl: origin, resourceServerUrl: shop.url };
    app.use(mcpAuthRouter({ provider, scopesSupported, ...urls }));
  }
  app.use(express.json());
  if (options.sse) {
    app.get("/sse", guard, async (_request, response) => {
      if (options.messagesAt) {
        response
          .type("text/event-stream")
          .write(`event: endpoint\ndata: ${options.messagesAt}\n\n`);
        return;
      }
      const stream = new SSEServerTransport("/messages", response);
      streams.set(stream.sessionId, stream);
      await tools(shop).connect(stream);
    });
    app.post("/messages", guard, async (request, response) => {
      const stream = streams.get(String(request.query.sessionId));
      await stream?.handlePostMessage(request, response, request.body);
    });
  } else {
    app.post("/mcp", guard, async (request, response) => {
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await tools(shop).connect(transport);
      await transport.handleRequest(request, response, request.body);
    });
  }
  return shop;
}
