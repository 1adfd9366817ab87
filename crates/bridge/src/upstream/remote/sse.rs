//! The older HTTP+SSE transport, which rmcp no longer has.
//!
//! One GET stays open, and carries all that the server says. Its first event names the address to
//! which we post. The session ends with the stream, and the supervisor then begins another.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use reqwest::header::ACCEPT;
use reqwest::{Method, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio_util::sync::CancellationToken;

use super::events::{Events, events};
use super::{Cause, EVENT_STREAM, Endpoint, HttpError, Problem, is_event_stream};
use crate::wire::{self, untyped};

/// A server on Streamable HTTP may open a stream too, but says nothing on it.
const FIRST_EVENT_TIMEOUT: Duration = Duration::from_secs(3);

pub(in crate::upstream) struct SseTransport {
    endpoint: Arc<Endpoint>,
    post_to: Url,
    events: Events,
    /// Cancelled when the server has forgotten the session, though its stream is still open.
    forgotten: CancellationToken,
}

impl SseTransport {
    /// Opens the stream, or gives `None` if the server does not speak this transport.
    pub(in crate::upstream) async fn open(
        endpoint: &Arc<Endpoint>,
    ) -> Result<Option<Self>, Problem> {
        let get = endpoint.request(Method::GET, &endpoint.url);
        let response = endpoint.send(get.header(ACCEPT, EVENT_STREAM)).await?;
        if matches!(response.status().as_u16(), 401 | 403) {
            return Err(endpoint.refusal(response).await);
        } else if !is_event_stream(&response) {
            return Ok(None);
        }
        let (base, mut events) = (response.url().clone(), events(response, None));
        let named = async {
            while let Some(Ok(event)) = events.next().await {
                if event.event.as_deref() == Some("endpoint") {
                    return event.data;
                }
            }
            None
        };
        let Ok(Some(address)) = tokio::time::timeout(FIRST_EVENT_TIMEOUT, named).await else {
            return Ok(None);
        };
        let post_to = (base.join(address.trim()).ok())
            .filter(|url| url.origin() == endpoint.url.origin())
            .ok_or_else(|| {
                Problem::new("it wants messages sent to another host, which must not see its token")
            })?;
        Ok(Some(Self {
            endpoint: endpoint.clone(),
            post_to,
            events,
            forgotten: CancellationToken::new(),
        }))
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (endpoint, forgotten) = (self.endpoint.clone(), self.forgotten.clone());
        let post = endpoint.request(Method::POST, &self.post_to).json(&message);
        async move {
            let response = endpoint.send(post).await?;
            if response.status().is_success() {
                return Ok(());
            }
            let problem = endpoint.refusal(response).await;
            if problem.cause == Cause::Status(reqwest::StatusCode::NOT_FOUND) {
                forgotten.cancel();
                return Err(Problem::new("it has forgotten the session: try again").into());
            }
            Err(problem.into())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.forgotten.run_until_cancelled(self.events.next());
            let event = event.await??.ok()?;
            if let (None | Some("message"), Some(text)) = (event.event.as_deref(), event.data)
                && let Some(message) = untyped::from_server(wire::decode(text.as_bytes()))
            {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        self.events = futures::stream::empty().boxed();
        Ok(())
    }
}
