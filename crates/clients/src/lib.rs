//! Each MCP client: its config, what it does by itself, its hook and its logs.

mod client;
mod profile;

pub use client::Client;
