//! Where a server comes from, and the handshake with it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientConfig, ErrorCode, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransport;
use tokio::sync::Semaphore;
use tool_model::printable;

use super::child::{self, Child};
use super::interceptor::{Interceptor, RequestForwarder};
use super::remote::{Endpoint, Http, Signals};
use super::routing::OpenRequests;
use super::secrets::Secrets;
use super::{Upstream, transport_problem};
use crate::serve::{ToolboxServer, serve};
use crate::wire::{Lines, untyped};
use crate::{ServerSpec, Transport};

/// How many copies of a server may be starting. When many clients come at once, more would only
/// share the processor until all had timed out.
const CONCURRENT_STARTS: usize = 8;

pub(crate) struct Source {
    /// Its name in the user's config. One from the command line has none.
    pub(crate) name: String,
    /// What messages call it.
    pub(crate) label: String,
    /// What the server was given that must not reach the log, even if it prints it.
    pub(crate) secrets: Arc<Secrets>,
    kind: Kind,
    pub(super) starts: Semaphore,
}

enum Kind {
    Real(Transport, Box<OnceLock<Result<Endpoint, String>>>),
    InMemory(ToolboxServer),
}

pub(super) enum Channel {
    Lines(Lines<RoleClient>),
    Http(StreamableHttpClientTransport<Http>),
}

pub(super) type Running = RunningService<RoleClient, RequestForwarder>;

/// Why a handshake failed.
pub(super) struct Disconnect {
    pub(super) why: String,
    /// Whether the other kind of handshake may work.
    pub(super) try_other: bool,
}

impl Source {
    pub(crate) fn new(spec: ServerSpec) -> Arc<Self> {
        let shown = match &spec.transport {
            _ if !spec.name.is_empty() => Some(spec.name.clone()),
            Transport::Stdio { command, .. } => {
                let program = std::path::Path::new(command).file_name();
                program.and_then(|program| Some(program.to_str()?.split(' ').next()?.to_owned()))
            }
            Transport::Http { url, .. } => {
                (reqwest::Url::parse(url).ok()).and_then(|url| Some(url.host_str()?.to_owned()))
            }
            Transport::Unusable { .. } => None,
        };
        Self::with(spec.name, shown, Kind::Real(spec.transport, Box::default()))
    }

    pub(crate) fn in_memory(server: ToolboxServer) -> Arc<Self> {
        let name = server.name.clone();
        Self::with(name.clone(), Some(name), Kind::InMemory(server))
    }

    fn with(name: String, shown: Option<String>, kind: Kind) -> Arc<Self> {
        let label = |shown: String| format!("server `{}`", printable(&shown));
        let secrets = match &kind {
            Kind::Real(transport, _) => Secrets::of(transport),
            Kind::InMemory(_) => Secrets::default(),
        };
        Arc::new(Self {
            name,
            secrets: Arc::new(secrets),
            label: shown.map_or("the server".into(), label),
            kind,
            starts: Semaphore::new(CONCURRENT_STARTS),
        })
    }

    pub(crate) fn cannot_start(&self, why: &str) -> String {
        format!("{} did not start: {why}", self.label)
    }

    /// Finds the faults that show without starting anything.
    pub(crate) fn check(&self) -> Result<(), String> {
        match &self.kind {
            Kind::Real(
                Transport::Stdio {
                    command, env, cwd, ..
                },
                _,
            ) => child::command(command, env, cwd.as_deref()).map(drop),
            Kind::Real(Transport::Http { url, headers }, endpoint) => {
                let endpoint = endpoint.get_or_init(|| Endpoint::new(url, headers));
                endpoint.as_ref().map(drop).map_err(String::clone)
            }
            Kind::Real(Transport::Unusable { reason }, _) => Err(reason.clone()),
            Kind::InMemory(_) => Ok(()),
        }
    }

    pub(super) fn open(
        &self,
        child: &mut Option<Child>,
        signals: &Arc<Signals>,
        echo: bool,
    ) -> Result<Channel, String> {
        match &self.kind {
            Kind::Real(
                Transport::Stdio {
                    command,
                    args,
                    env,
                    cwd,
                },
                _,
            ) => {
                let mut command = child::command(command, env, cwd.as_deref())?;
                command.args(args);
                let (process, lines) = Child::spawn(command, self, echo)?;
                *child = Some(process);
                Ok(Channel::Lines(lines))
            }
            Kind::Real(Transport::Http { url, headers }, endpoint) => {
                let endpoint = endpoint.get_or_init(|| Endpoint::new(url, headers));
                Ok(Channel::Http(endpoint.as_ref()?.open(signals.clone())))
            }
            Kind::Real(Transport::Unusable { reason }, _) => Err(reason.clone()),
            Kind::InMemory(server) => {
                let (requests_in, requests_out) = tokio::io::duplex(64 << 10);
                let (replies_in, replies_out) = tokio::io::duplex(64 << 10);
                let theirs = Lines::new(requests_in, replies_out, untyped::from_client);
                tokio::spawn(serve(server.clone(), theirs));
                let ours = Lines::new(replies_in, requests_out, untyped::from_server);
                Ok(Channel::Lines(ours))
            }
        }
    }
}

impl Channel {
    /// Greets the server in the client's own revision or, on a `second_try`, across the divide
    /// between the revisions that have a session and those that have none.
    pub(super) async fn handshake(
        self,
        upstream: &Arc<Upstream>,
        open: &Arc<Mutex<OpenRequests>>,
        mut client: ClientConfig,
        second_try: bool,
    ) -> Result<Running, Disconnect> {
        let stateless = !client.protocol_version.has_initialize();
        let preferred_versions = vec![ProtocolVersion::LATEST];
        if stateless {
            client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        let mode = match (stateless, second_try) {
            (false, false) | (true, true) => ClientLifecycleMode::Initialize,
            (false, true) => ClientLifecycleMode::Discover { preferred_versions },
            (true, false) => ClientLifecycleMode::Auto {
                preferred_versions,
                legacy_version: None,
            },
        };
        let (forwarder, upstream, open) =
            (RequestForwarder(client), upstream.clone(), open.clone());
        let running = match self {
            Self::Lines(transport) => {
                let unwrap = std::convert::identity;
                let interceptor = Interceptor {
                    transport,
                    unwrap,
                    upstream,
                    open,
                };
                serve_client_with_lifecycle(forwarder, interceptor, mode).await
            }
            Self::Http(transport) => {
                let unwrap = untyped::unseal;
                let interceptor = Interceptor {
                    transport,
                    unwrap,
                    upstream,
                    open,
                };
                serve_client_with_lifecycle(forwarder, interceptor, mode).await
            }
        };
        running.map_err(|error| Disconnect {
            // Some older servers exit on a first request that they do not know.
            try_other: !second_try && (stateless || may_be_stateless(&error)),
            why: explain(error),
        })
    }
}

fn may_be_stateless(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::JsonRpcError(error) => error.code != ErrorCode::INTERNAL_ERROR,
        ClientInitializeError::TransportError { error, .. } => {
            transport_problem(error).contains("HTTP 400")
        }
        _ => false,
    }
}

fn explain(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::ConnectionClosed(_) => "the connection closed".into(),
        ClientInitializeError::TransportError { error, .. } => transport_problem(&error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explain(*fallback),
        ClientInitializeError::JsonRpcError(error) => {
            format!("it refused the handshake: {}", printable(&error.message))
        }
        ClientInitializeError::NoCompatibleProtocolVersion {
            server_supported, ..
        } => {
            let versions: Vec<_> = server_supported.iter().map(|v| v.as_str()).collect();
            let versions = printable(&versions.join(", "));
            format!("it speaks no revision of MCP that we know, only: {versions}")
        }
        ClientInitializeError::ResponseDecode { .. } => printable(&error.to_string()),
        _ => "its answer to the handshake was not MCP".into(),
    }
}

pub(super) fn no_answer(timeout: Duration) -> String {
    format!(
        "it gave no answer in {} s: check that it speaks MCP, or raise --startup-timeout",
        timeout.as_secs_f32()
    )
}
