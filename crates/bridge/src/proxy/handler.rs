//! The proxy as rmcp sees it: one connection from a client, or one request that has no session.

use std::sync::{Arc, Mutex, OnceLock};

use rmcp::model::{
    ClientConfig, CustomNotification, CustomRequest, CustomResult, DiscoverResult, ErrorData,
    InitializeResult, ProgressNotificationParam, ProtocolVersion, ServerConfig, ServerNotification,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{Peer, RoleServer, ServerHandler};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::Inner;
use super::client::Client;
use super::exchange::{Exchange, put};
use super::listen::listen;
use crate::lock;
use crate::serve::{is_stateless, shaped};
use crate::servers::ourselves;
use crate::upstream::routing::Event;
use crate::wire::untyped::unmark;
use crate::wire::{self, Message, wire_error};

pub(super) struct Handler {
    proxy: Arc<Inner>,
    /// Over HTTP there is none until a session begins.
    own: OnceLock<Arc<Client>>,
    session_slot: OnceLock<OwnedSemaphorePermit>,
    /// What the servers say of their own accord waits here until the client can hear it.
    unsolicited: Mutex<Option<mpsc::Receiver<Event>>>,
    forwarder: OnceLock<AbortOnDropHandle<()>>,
}

impl Handler {
    pub(super) fn new(proxy: Arc<Inner>) -> Self {
        Self {
            proxy,
            own: OnceLock::new(),
            session_slot: OnceLock::new(),
            unsolicited: Mutex::default(),
            forwarder: OnceLock::new(),
        }
    }

    pub(super) fn for_client(proxy: Arc<Inner>, client: Arc<Client>) -> Self {
        Self {
            unsolicited: Some(client.servers.group.subscribers.listen()).into(),
            own: client.into(),
            ..Self::new(proxy)
        }
    }

    fn client(&self) -> &Arc<Client> {
        self.own.get().unwrap_or_else(|| self.proxy.sessionless())
    }

    /// The client, once its servers are up. A stateless one introduces itself with any request.
    async fn connected(
        &self,
        context: &RequestContext<RoleServer>,
    ) -> Result<&Arc<Client>, ErrorData> {
        let introduction = || {
            let capabilities = context.client_capabilities().unwrap_or_default();
            ClientConfig::new(
                capabilities,
                context.client_info().unwrap_or_else(ourselves),
            )
            .with_protocol_version(context.protocol_version().unwrap_or_default())
        };
        self.client()
            .connect(introduction)
            .await
            .map_err(wire_error)?;
        Ok(self.client())
    }

    fn forward_unsolicited(&self, peer: &Peer<RoleServer>) {
        let Some(mut events) = lock(&self.unsolicited).take() else {
            return;
        };
        let (client, peer) = (self.client().clone(), peer.clone());
        let _ = self
            .forwarder
            .set(AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(event) = events.recv().await {
                    match event {
                        Event::InputRequest(ask) => put(&peer, ask).await,
                        Event::Notification(message) if client.wants(&message) => {
                            let message =
                                ServerNotification::CustomNotification(message.into_notification());
                            let _ = peer.send_notification(message).await;
                        }
                        Event::Notification(_) => {}
                    }
                }
            })));
    }

    /// What servers asked between calls, such as for roots, when a stateless client had no way to hear.
    fn unanswered(&self) -> Vec<Event> {
        let mut unsolicited = lock(&self.unsolicited);
        let events = std::iter::from_fn(|| unsolicited.as_mut()?.try_recv().ok());
        events
            .filter(|event| matches!(event, Event::InputRequest(ask) if !ask.reply.is_closed()))
            .collect()
    }

    async fn tell_servers(&self, message: Message) {
        // A lax server would run a call that has no id, and so one that the user has denied.
        if message.method == "tools/call" {
            return;
        }
        if let Some(client) = self.own.get().filter(|client| !client.is_shared()) {
            let upstreams = client.servers.upstreams.iter();
            // Servers choose their tokens alone, so with several a token names none of them.
            if message.method == wire::PROGRESS && upstreams.len() > 1 {
                return;
            }
            futures::future::join_all(upstreams.map(|server| server.notify(message.clone()))).await;
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        self.own
            .get()
            .map_or_else(ServerConfig::default, |client| client.info())
    }

    async fn initialize(
        &self,
        request: ClientConfig,
        _context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        if self.own.get().is_none() {
            let session_slot = self
                .proxy
                .session_slots
                .clone()
                .try_acquire_owned()
                .map_err(|_| {
                    let most = self.proxy.options.max_clients;
                    let why =
                        format!("{most} clients are connected: end one, or raise --max-clients");
                    ErrorData::internal_error(why, None)
                })?;
            let _ = self.session_slot.set(session_slot);
        }
        let client = self.own.get_or_init(|| self.proxy.session());
        if self.forwarder.get().is_none() {
            lock(&self.unsolicited)
                .get_or_insert_with(|| client.servers.group.subscribers.listen());
        }
        let mut introduction = request.clone();
        let version = &mut introduction.protocol_version;
        if !version.has_initialize() || !ProtocolVersion::KNOWN_VERSIONS.contains(version) {
            *version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        client.connect(|| introduction).await.map_err(wire_error)?;
        self.negotiate_initialize(&request)
    }

    async fn discover(
        &self,
        context: RequestContext<RoleServer>,
    ) -> Result<DiscoverResult, ErrorData> {
        let info = self.connected(&context).await?.info();
        let versions = ProtocolVersion::KNOWN_VERSIONS.to_vec();
        Ok(DiscoverResult::from_server_info(versions, info))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.forward_unsolicited(&context.peer);
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let stateless = is_stateless(&context);
        let message = unmark(request, stateless).map_err(wire_error)?;
        let method = message.method.clone();
        let needs_session = [
            wire::SET_LEVEL,
            "resources/subscribe",
            "resources/unsubscribe",
        ];
        if (stateless || self.own.get().is_none()) && needs_session.contains(&method.as_str()) {
            return Err(wire_error(wire::method_not_found()));
        }
        if !stateless {
            // Some clients never say that they are initialized.
            self.forward_unsolicited(&context.peer);
        }
        let client = self.connected(&context).await?;
        if method == "subscriptions/listen" {
            return match stateless {
                true => listen(client, message, context).await.map(CustomResult),
                false => Err(wire_error(wire::method_not_found())),
            };
        }
        let result = Exchange::run(client, message, &context, || self.unanswered()).await;
        Ok(CustomResult(shaped(
            result.map_err(wire_error)?,
            &method,
            stateless,
        )))
    }

    async fn on_custom_notification(
        &self,
        notification: CustomNotification,
        context: NotificationContext<RoleServer>,
    ) {
        let message = Message::new(notification.method, notification.params);
        self.tell_servers(message.with_meta(context.meta.0.0)).await;
    }

    async fn on_roots_list_changed(&self, _context: NotificationContext<RoleServer>) {
        self.tell_servers(Message::new("notifications/roots/list_changed", None))
            .await;
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _context: NotificationContext<RoleServer>,
    ) {
        self.tell_servers(Message::new(wire::PROGRESS, serde_json::json!(progress)))
            .await;
    }
}
