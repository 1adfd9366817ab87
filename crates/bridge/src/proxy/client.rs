//! What the proxy keeps for one client, and how it presents the servers to it.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use rmcp::model::{ClientConfig, ServerCapabilities, ServerConfig};
use serde_json::{Value, json};
use tool_model::{Error, Toolbox};

use super::exchange::Parked;
use super::routes::Directory;
use crate::servers::ourselves;
use crate::upstream::{ResourceSubscription, Status};
use crate::wire::{self, Message};
use crate::{Servers, lock};

pub(super) struct Client {
    pub(super) servers: Arc<Servers>,
    /// The servers' tools, as this client sees them.
    pub(super) tools: Arc<dyn Toolbox>,
    pub(super) has_listed: AtomicBool,
    pub(super) log_level: Mutex<Option<Value>>,
    pub(super) watches: Mutex<HashMap<String, Vec<Arc<ResourceSubscription>>>>,
    pub(super) directory: Mutex<Directory>,
    pub(super) parked: Arc<Parked>,
}

impl Client {
    pub(super) fn new(servers: Arc<Servers>, tools: Arc<dyn Toolbox>) -> Self {
        Self {
            servers,
            tools,
            has_listed: AtomicBool::new(false),
            log_level: Mutex::default(),
            watches: Mutex::default(),
            directory: Mutex::default(),
            parked: Arc::default(),
        }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.servers.group.subscribers.shared
    }

    /// Introduces the client to its servers, unless they have met, and waits for their answers.
    ///
    /// It does not wait for their tools, since a server may first ask the client for its roots.
    pub(super) async fn connect(&self, client: impl FnOnce() -> ClientConfig) -> Result<(), Error> {
        let known = &self.servers.group.client;
        if !known.initialized() {
            let _ = known.set(client());
        }
        let has_answered = |status: &Status| status.info.is_some();
        self.servers.wait_for(has_answered).await;
        self.servers.any_has(has_answered)
    }

    /// A lone server's own account of itself, or the sum of several.
    pub(super) fn info(&self) -> ServerConfig {
        if let [only] = self.servers.upstreams.as_slice()
            && let Some(own) = only.info()
        {
            let mut info = ServerConfig::new(own.capabilities.clone());
            info.server_info = own.server_info.clone().unwrap_or_else(ourselves);
            info.instructions = own.instructions.clone();
            info.meta = own.meta.clone();
            return info;
        }
        let mut capabilities = json!({"tools": {"listChanged": true}});
        let mut instructions = Vec::new();
        for upstream in &self.servers.upstreams {
            let Some(own) = upstream.info() else {
                // Capabilities cannot be added later, so allow for all that it may bring.
                let lists = json!({
                    "prompts": {"listChanged": true},
                    "resources": {"listChanged": true, "subscribe": true},
                    "completions": {},
                    "logging": {},
                });
                unite(&mut capabilities, lists);
                continue;
            };
            unite(&mut capabilities, json!(own.capabilities));
            let name = &upstream.source.name;
            instructions.extend(
                own.instructions
                    .iter()
                    .map(|text| format!("# {name}\n\n{text}")),
            );
        }
        let capabilities: ServerCapabilities =
            serde_json::from_value(capabilities).unwrap_or_default();
        let mut info = ServerConfig::new(capabilities).with_server_info(ourselves());
        info.instructions = (!instructions.is_empty()).then(|| instructions.join("\n\n"));
        info
    }

    /// Whether a session is to be sent a notification that belongs to none of its requests.
    pub(super) fn wants(&self, message: &Message) -> bool {
        let offers = |it: fn(&ServerCapabilities) -> bool| it(&self.info().capabilities);
        match message.method.as_str() {
            wire::RESOURCE_UPDATED if self.is_shared() => {
                (message.text("uri")).is_some_and(|uri| lock(&self.watches).contains_key(uri))
            }
            wire::PROMPTS_CHANGED => offers(|offered| offered.prompts.is_some()),
            wire::RESOURCES_CHANGED => offers(|offered| offered.resources.is_some()),
            _ => true,
        }
    }
}

/// Adds to `all` every capability in `more`.
fn unite(all: &mut Value, more: Value) {
    match (all, more) {
        (Value::Object(all), Value::Object(more)) => {
            for (key, value) in more {
                unite(all.entry(key).or_insert(Value::Null), value);
            }
        }
        (all @ (Value::Null | Value::Bool(false)), more) => *all = more,
        _ => {}
    }
}
