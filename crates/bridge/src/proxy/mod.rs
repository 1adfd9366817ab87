//! Between clients and servers.
//!
//! Each client has servers of its own, greeted with its revision and capabilities, so that they
//! behave as if it had started them. Only clients that have no session, or were told to, share.

mod client;
mod exchange;
mod handler;
mod http;
mod listen;
mod routes;
mod sessions;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{ClientConfig, ProtocolVersion};
use serde_json::json;
use tokio::sync::{Semaphore, SetOnce};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tool_model::Toolbox;

use crate::serve::serve;
use crate::servers::ourselves;
use crate::upstream::routing::Subscribers;
use crate::upstream::{Group, Source};
use crate::wire::untyped::Verbatim;
use crate::{ServerSpec, Servers, wire};
use client::Client;
use handler::Handler;

pub use http::Listener;

/// The environment variable with the token that HTTP clients must send. Servers do not inherit it.
pub const TOKEN_VARIABLE: &str = "MCP_WHITTLE_TOKEN";

/// How long requests that are open when the input ends have to finish.
const LAST_REPLIES: Duration = Duration::from_secs(3);

/// How a [`Proxy`] treats its servers and clients.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProxyOptions {
    /// How long a server has for its handshake, and then for listing its tools.
    pub startup_timeout: Duration,
    /// How long a client waits for the other servers once one is up. Later ones are announced.
    pub startup_grace: Duration,
    /// The most HTTP sessions at once.
    pub max_clients: usize,
    /// Whether all HTTP clients use one set of servers.
    pub share: bool,
}

impl Default for ProxyOptions {
    fn default() -> Self {
        Self {
            startup_timeout: Duration::from_secs(30),
            startup_grace: Duration::from_secs(3),
            max_clients: 256,
            share: false,
        }
    }
}

/// Who can reach a toolbox that a [`Proxy`] asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// One client.
    OneClient,
    /// Every HTTP client that has no session. Whatever it stores needs an id that none can guess.
    ManyClients,
}

/// Why a proxy could not start, or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProxyError {
    /// The address is open to other machines, and there is no token.
    #[error(
        "{0} can be reached from other machines: set {TOKEN_VARIABLE} to a secret that clients \
         send as a bearer token, or listen on 127.0.0.1"
    )]
    NeedsToken(std::net::SocketAddr),
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}")]
    Listen(std::net::SocketAddr, io::Error),
    /// No server can start. It gives each one's reason.
    #[error("{0}")]
    NoServer(String),
    /// The connection to the client failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Wrap = dyn Fn(Arc<dyn Toolbox>, Reach) -> Arc<dyn Toolbox> + Send + Sync;

/// Relays MCP between clients and servers, with a toolbox of the caller's around the tools.
pub struct Proxy(Arc<Inner>);

struct Inner {
    sources: Vec<Arc<Source>>,
    options: ProxyOptions,
    wrap: Box<Wrap>,
    stop: CancellationToken,
    supervisors: TaskTracker,
    session_slots: Arc<Semaphore>,
    shared: OnceLock<Arc<Servers>>,
    sessionless: OnceLock<Arc<Client>>,
}

impl Proxy {
    /// A proxy for `specs`. For each client, `wrap` is given the servers' tools and returns the
    /// tools that the client sees.
    pub fn new(
        specs: Vec<ServerSpec>,
        options: ProxyOptions,
        wrap: impl Fn(Arc<dyn Toolbox>, Reach) -> Arc<dyn Toolbox> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Inner {
            sources: specs.into_iter().map(Source::new).collect(),
            session_slots: Arc::new(Semaphore::new(
                options.max_clients.min(Semaphore::MAX_PERMITS),
            )),
            options,
            wrap: Box::new(wrap),
            stop: CancellationToken::new(),
            supervisors: TaskTracker::new(),
            shared: OnceLock::new(),
            sessionless: OnceLock::new(),
        }))
    }

    /// Serves one client on standard input and output, until the input ends or `stop` does.
    ///
    /// When it returns, no server's process is left.
    pub async fn serve_stdio(self, stop: impl Future<Output = ()>) -> Result<(), ProxyError> {
        self.0.check()?;
        let client = self.0.client(self.0.servers(false), Reach::OneClient);
        let lines = wire::stdio();
        let ended = lines.ended();
        let overdue = async {
            ended.cancelled().await;
            tokio::time::sleep(LAST_REPLIES).await;
        };
        let result = tokio::select! {
            result = serve(Handler::for_client(self.0.clone(), client), Verbatim(lines)) => result,
            () = overdue => Ok(()),
            () = stop => Ok(()),
        };
        self.0.shut_down().await;
        Ok(result?)
    }

    /// Serves Streamable HTTP at `/mcp` until `stop` ends.
    ///
    /// When it returns, no server's process is left.
    pub async fn serve_http(
        self,
        listener: Listener,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ProxyError> {
        self.0.check()?;
        let result = tokio::select! {
            result = listener.serve(self.0.clone()) => result,
            () = stop => Ok(()),
        };
        self.0.shut_down().await;
        Ok(result?)
    }
}

impl Inner {
    /// Fails before any client has come, if it is plain that no server can start.
    fn check(&self) -> Result<(), ProxyError> {
        let fault = |source: &Arc<Source>| Some(source.cannot_start(&source.check().err()?));
        let faults: Option<Vec<_>> = self.sources.iter().map(fault).collect();
        faults.map_or(Ok(()), |all| Err(ProxyError::NoServer(all.join("\n"))))
    }

    async fn shut_down(&self) {
        self.stop.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    fn servers(&self, shared: bool) -> Arc<Servers> {
        let group = Group {
            client: SetOnce::new(),
            subscribers: Subscribers::new(shared),
            first_up: SetOnce::new(),
            timeout: self.options.startup_timeout,
            proxied: true,
            stop: self.stop.child_token(),
        };
        let (grace, supervisors) = (Some(self.options.startup_grace), self.supervisors.clone());
        Arc::new(Servers::new(&self.sources, group, grace, supervisors))
    }

    fn shared_servers(&self) -> Arc<Servers> {
        let start = || {
            // No roots: a server would keep one client's, and apply them to all.
            let capabilities = json!({"sampling": {}, "elicitation": {"form": {}, "url": {}}});
            let capabilities = serde_json::from_value(capabilities).unwrap_or_default();
            let version = match self.options.share {
                true => ProtocolVersion::LATEST_WITH_INITIALIZE,
                false => ProtocolVersion::LATEST,
            };
            let servers = self.servers(true);
            let client = ClientConfig::new(capabilities, ourselves());
            let _ = servers
                .group
                .client
                .set(client.with_protocol_version(version));
            servers
        };
        self.shared.get_or_init(start).clone()
    }

    fn client(&self, servers: Arc<Servers>, reach: Reach) -> Arc<Client> {
        let tools = (self.wrap)(servers.clone(), reach);
        Arc::new(Client::new(servers, tools))
    }

    /// The client of a new HTTP session.
    fn session(&self) -> Arc<Client> {
        let servers = match self.options.share {
            true => self.shared_servers(),
            false => self.servers(false),
        };
        self.client(servers, Reach::OneClient)
    }

    /// All the HTTP clients that have no session, and so cannot be told apart.
    fn sessionless(&self) -> &Arc<Client> {
        let start = || self.client(self.shared_servers(), Reach::ManyClients);
        self.sessionless.get_or_init(start)
    }
}
