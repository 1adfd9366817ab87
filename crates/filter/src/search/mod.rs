//! The tools that lead to the hidden ones: `find_tools`, `call_tool` and `call_read_only`.

mod find;
mod index;
mod named;
mod overview;
mod relay;
mod signature;

use std::sync::Arc;

use serde_json::json;
use tool_model::{Call, Error, Outcome, Role, Tool, unused_name};

use crate::Filter;
use crate::catalog::Catalog;
pub(crate) use index::Index;
pub(crate) use relay::rules_first;

/// What our tools are called, since a server may have taken the usual names.
pub(crate) struct OwnNames {
    find: String,
    call: String,
    read: String,
}

impl OwnNames {
    pub(crate) fn new(taken: &[Tool]) -> Self {
        Self {
            find: unused_name("find_tools", taken),
            call: unused_name("call_tool", taken),
            read: unused_name("call_read_only", taken),
        }
    }

    /// Our tools for this catalog. Every request pays for each word of them.
    pub(crate) fn definitions(&self, catalog: &Catalog) -> Vec<Tool> {
        let find = |description: &str| {
            let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}});
            let tool = Tool::new(&self.find, description.trim_end(), schema);
            tool.with_read_only(true).with_role(Role::FindTools)
        };
        let relay = |name: &str, description: &str, role| {
            // Some providers close an object that is not said to be open.
            let arguments = json!({"type": "object", "additionalProperties": true});
            let schema = json!({
                "type": "object",
                "properties": {"name": {"type": "string"}, "arguments": arguments},
                "required": ["name"],
            });
            let tool = Tool::new(name, description, schema).with_role(role);
            tool.with_read_only(role == Role::CallReadOnly)
        };
        if !catalog.has_relay() {
            // What it finds joins the list, so a small catalog needs no tool to call through.
            return vec![find("Get more tools.")];
        }
        let Some(index) = catalog.index() else {
            let servers = overview::servers(catalog);
            let reads = format!("{} for read-only tools.", self.call);
            return vec![
                find(&format!("Find tools by task or exact name. {servers}")),
                relay(&self.call, "Run a found tool.", Role::CallTool),
                relay(&self.read, &reads, Role::CallReadOnly),
            ];
        };
        let mut tools = vec![find("Get tools' full definitions, by names or by task.")];
        for (name, lines, role) in [
            (&self.call, &index.writes, Role::CallTool),
            (&self.read, &index.reads, Role::CallReadOnly),
        ] {
            if !lines.is_empty() {
                tools.push(relay(
                    name,
                    &format!("Run one of these{}:{lines}", index.legend),
                    role,
                ));
            }
        }
        tools
    }

    /// Which of our tools has this name.
    pub(crate) fn role_of(&self, name: &str) -> Option<Role> {
        let roles = [
            (&self.find, Role::FindTools),
            (&self.call, Role::CallTool),
            (&self.read, Role::CallReadOnly),
        ];
        Some(roles.into_iter().find(|(own, _)| *own == name)?.1)
    }
}

/// Answers a call that names none of the catalog's tools.
pub(crate) async fn answer(
    filter: &Filter,
    catalog: &Arc<Catalog>,
    call: Call,
) -> Result<Outcome, Error> {
    match catalog.own_names().role_of(&call.name) {
        Some(Role::FindTools) => Ok(find::answer(filter, catalog, &call).await),
        Some(role) if catalog.has_relay() => relay::answer(filter, catalog, role, call).await,
        _ => Ok(relay::unknown(catalog, &call.name)),
    }
}
