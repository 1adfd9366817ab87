//! HTTP sessions.

use futures::Stream;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};

use crate::wire::untyped::Verbatim;

/// rmcp's sessions, each on a [`Verbatim`] transport.
pub(super) struct Sessions(pub(super) LocalSessionManager);

type Result<T, E = <LocalSessionManager as SessionManager>::Error> = std::result::Result<T, E>;

pub(super) trait Events: Stream<Item = ServerSseMessage> + Send + Sync + 'static {}
impl<S: Stream<Item = ServerSseMessage> + Send + Sync + 'static> Events for S {}

#[expect(
    refining_impl_trait,
    reason = "`Events` only abbreviates the trait's bounds"
)]
impl SessionManager for Sessions {
    type Error = <LocalSessionManager as SessionManager>::Error;
    type Transport = Verbatim<<LocalSessionManager as SessionManager>::Transport>;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        let (id, transport) = self.0.create_session().await?;
        Ok((id, Verbatim(transport)))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage> {
        self.0.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.0.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        self.0.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Events> {
        self.0.create_stream(id, message).await
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.0.accept_message(id, message).await
    }

    async fn create_standalone_stream(&self, id: &SessionId) -> Result<impl Events> {
        self.0.create_standalone_stream(id).await
    }

    async fn resume(&self, id: &SessionId, last_event: String) -> Result<impl Events> {
        self.0.resume(id, last_event).await
    }
}
