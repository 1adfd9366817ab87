//! Each MCP client: its config, what it does by itself, its hook and its logs.

mod client;
mod hook;
mod logs;
mod places;
mod profile;
mod reader;
mod rules;
mod setup;

pub use client::Client;
pub use hook::hook;
pub use logs::{LogError, read_logs};
pub use places::metrics_file;
pub use reader::{Reader, can_share_results};
pub use rules::keep_rules;
pub use setup::{Changes, Finding, Setup, SetupError};
