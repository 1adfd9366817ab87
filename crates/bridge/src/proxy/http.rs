//! The Streamable HTTP endpoint, and who may use it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::ServerHandler;
use rmcp::model::{ErrorData, RequestId, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpSocket};

use super::handler::Handler;
use super::sessions::Sessions;
use super::{Inner, ProxyError};
use crate::wire::{self, Frame, MAX_MESSAGE_BYTES, Message, untyped};

/// How long a reply is kept for a client that lost the stream and comes back for it. Every reply
/// is kept, so memory grows with this and the rate of calls.
const RESUMABLE_FOR: Duration = Duration::from_secs(5);

/// An address that a [`Proxy`](super::Proxy) can serve, and the rules for its clients.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Listener {
    /// Listens on `address`. Clients must send `token` as a bearer token, if there is one, and
    /// there must be one unless the address is a loopback one.
    pub fn bind(address: SocketAddr, token: Option<String>) -> Result<Self, ProxyError> {
        let token = token
            .map(|token| token.trim().to_owned())
            .filter(|token| !token.is_empty());
        if token.is_none() && !address.ip().is_loopback() {
            return Err(ProxyError::NeedsToken(address));
        }
        let listen = || {
            let socket = match address {
                SocketAddr::V4(_) => TcpSocket::new_v4(),
                SocketAddr::V6(_) => TcpSocket::new_v6(),
            }?;
            // On Windows this would let another program take the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok((socket.local_addr()?, socket.listen(4096)?))
        };
        let (address, socket) = listen().map_err(|error| ProxyError::Listen(address, error))?;
        let local = ["localhost", "127.0.0.1", "[::1]"];
        let mut hosts = local.map(String::from).to_vec();
        hosts.push(address.to_string());
        // Another port of this machine is another program, whose pages get no trust.
        let origins = hosts.iter().take(local.len());
        let origins = origins
            .map(|host| format!("http://{host}:{}", address.port()))
            .collect();
        Ok(Self {
            socket,
            address,
            token,
            hosts,
            origins,
        })
    }

    /// Also accepts this `Host`, besides the listener's own address and the loopback names.
    pub fn allow_host(&mut self, host: impl Into<String>) {
        self.hosts.push(host.into());
    }

    /// Also accepts requests whose `Origin` is this, such as `https://app.example.com:443`.
    pub fn allow_origin(&mut self, origin: impl Into<String>) {
        self.origins.push(origin.into());
    }

    /// The address, with the port that the system chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) async fn serve(self, proxy: Arc<Inner>) -> io::Result<()> {
        // Each session holds a few sockets and pipes, and the usual limit is 256 or 1,024.
        let files = 1024
            + 8 * proxy
                .options
                .max_clients
                .saturating_mul(proxy.sources.len())
                .min(1 << 16);
        let _ = rlimit::increase_nofile_limit(files as u64);
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(self.hosts)
            .with_allowed_origins(self.origins)
            .with_json_response(true)
            // The body has been measured already, and has since grown by our mark.
            .with_max_request_body_bytes(usize::MAX)
            .with_cancellation_token(proxy.stop.child_token());
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.completed_cache_ttl = RESUMABLE_FOR;
        let for_handlers = proxy.clone();
        let handler = move || Ok(Handler::new(for_handlers.clone()));
        let endpoint = Arc::new(Endpoint {
            service: StreamableHttpService::new(handler, Arc::new(Sessions(sessions)), config),
            token: self.token,
            proxy,
        });
        let routes = axum::Router::new()
            .route("/mcp", axum::routing::any(handle))
            .fallback((StatusCode::NOT_FOUND, "the MCP endpoint is /mcp\n"))
            .with_state(endpoint);
        tracing::info!("listening on http://{}/mcp", self.address);
        if self.address.ip().is_unspecified() {
            tracing::info!("give --allow-host for each name or address that other machines use");
        }
        // A reply's last bytes would otherwise wait for the acknowledgement of its first.
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(socket, routes).await
    }
}

struct Endpoint {
    service: StreamableHttpService<Handler, Sessions>,
    token: Option<String>,
    proxy: Arc<Inner>,
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if !endpoint.admits(&parts) {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        let advice = "send the proxy's token as `Authorization: Bearer TOKEN`\n";
        return (StatusCode::UNAUTHORIZED, challenge, advice).into_response();
    }
    let length = parts.headers.get(CONTENT_LENGTH);
    let length = length.and_then(|length| length.to_str().ok()?.parse().ok());
    let body = match length {
        Some(length) if MAX_MESSAGE_BYTES < length => None,
        _ => axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await.ok(),
    };
    let Some(mut body) = body else {
        let error = ErrorData::invalid_request(wire::too_large(), None);
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, None, error);
    };
    match wire::decode(&body) {
        Frame::Refused(id, error) => return refusal(StatusCode::BAD_REQUEST, id, error),
        // It may stand in for an answer that cannot be read, for which a server is waiting.
        Frame::Error(id @ Some(_), error) => {
            body = json!(ServerJsonRpcMessage::error(error, id))
                .to_string()
                .into()
        }
        Frame::Request(id, message) => {
            if let Some(refusal) = endpoint.check_stateless(&parts, &body, &message).await {
                return refusal;
            }
            if let Some(marked) = untyped::mark_http(id, message, &mut parts.headers) {
                body = marked.into();
            }
        }
        _ => {}
    }
    let request = Request::from_parts(parts, Body::from(body));
    endpoint.service.handle(request).await.into_response()
}

fn refusal(status: StatusCode, id: Option<RequestId>, error: ErrorData) -> Response {
    (status, axum::Json(ServerJsonRpcMessage::error(error, id))).into_response()
}

impl Endpoint {
    fn admits(&self, request: &Parts) -> bool {
        let Some(token) = &self.token else {
            return true;
        };
        let given = request.headers.get(AUTHORIZATION);
        let given = given.and_then(|header| header.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, given)| {
            let is_right = given.trim().as_bytes().ct_eq(token.as_bytes());
            scheme.eq_ignore_ascii_case("bearer") && is_right.into()
        })
    }

    /// A stateless request repeats parts of its body in headers, and they must agree. Once we have
    /// marked its method rmcp no longer knows which parts, so rmcp is first shown it as it came.
    async fn check_stateless(
        &self,
        parts: &Parts,
        body: &Bytes,
        message: &Message,
    ) -> Option<Response> {
        let version = parts.headers.get("mcp-protocol-version")?;
        if version.as_bytes() < b"2026-07-28".as_slice() || message.method == "initialize" {
            return None;
        }
        if let Some(refusal) = self.dry_run(parts, body, None).await {
            return Some(refusal);
        }
        // Only now, with its `Host` and `Origin` accepted, may a request start the servers.

        let name = message
            .text("name")
            .filter(|_| message.method == "tools/call")?;
        let tool = self.proxy.sessionless().tools.describe(name).await.ok()??;
        let schema = &tool.original().input_schema;
        if !schema.to_string().contains("x-mcp-header") {
            return None;
        }
        let tool = rmcp::model::Tool::new(name.to_owned(), "", schema.as_object()?.clone());
        self.dry_run(parts, body, Some(tool)).await
    }

    async fn dry_run(
        &self,
        parts: &Parts,
        body: &Bytes,
        tool: Option<rmcp::model::Tool>,
    ) -> Option<Response> {
        let service = StreamableHttpService::new(
            move || Ok(Idle(tool.clone())),
            Arc::new(NeverSessionManager::default()),
            self.service.config.clone(),
        );
        let request = Request::from_parts(parts.clone(), Body::from(body.clone()));
        let response = service.handle(request).await;
        // An idle server's answer to a valid request is that it has no such method.
        let is_valid = matches!(response.status(), StatusCode::OK | StatusCode::NOT_FOUND);
        (!is_valid).then(|| response.into_response())
    }
}

/// A server that does nothing, but may know one tool's schema.
struct Idle(Option<rmcp::model::Tool>);

impl ServerHandler for Idle {
    fn get_tool(&self, _name: &str) -> Option<rmcp::model::Tool> {
        self.0.clone()
    }
}
