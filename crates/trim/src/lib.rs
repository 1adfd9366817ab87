//! Step 3: smaller tool results.
//!
//! A result stays in the conversation, so it is paid for again on every later request. [`Trim`]
//! shortens it on the way in, under three rules:
//!
//! 1. It never alters a fact. It re-encodes, or it leaves out.
//! 2. It marks each omission in place, and keeps the original for the `read_more` tool.
//! 3. What it cannot make smaller passes byte for byte.
//!
//! A tool's entry in the [`Settings`] says what to keep, through [`project()`] and [`cut_log()`].
//! Without one, the stage sees for itself whether it has JSON, a log, a table or other text.
//!
//! ```
//! use std::sync::Arc;
//! use serde_json::json;
//! use tool_model::{Call, FixedToolbox, Outcome, Tokenizer, Tool, Toolbox};
//! use trim::{RESULT_ID, Settings, Trim};
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tool_model::Error> {
//! let mut lines: Vec<_> = (1..=5000).map(|n| format!("INFO copied file {n}")).collect();
//! lines[1233] = "ERROR the disk is full".into();
//! let log = lines.join("\n");
//! let tool = Tool::new("backup", "Copies the files.", json!({"type": "object"}));
//! let server = FixedToolbox::new(vec![tool], move |_| Outcome::success(&log));
//! let trim = Trim::new(Arc::new(server), Settings::default(), Tokenizer::default());
//!
//! let short = trim.call(Call::new("backup", json!({}))).await?;
//! assert!(short.text().contains("ERROR the disk is full"));
//! assert!(!short.text().contains("file 2500"));
//!
//! let id = &short.other["_meta"][RESULT_ID];
//! let more = trim.call(Call::new("read_more", json!({"id": id, "lines": "2500"}))).await?;
//! assert_eq!(more.text(), "INFO copied file 2500\n");
//! # Ok(()) }
//! ```

mod budget;
mod cut_log;
mod document;
mod engine;
#[allow(dead_code)]
mod focus;
mod json;
mod kind;
mod log;
mod marker;
mod page;
mod project;
mod read_more;
#[allow(dead_code)]
mod rows;
mod rule;
mod search;
mod settings;
mod snapshot;
mod stage;
mod table;
mod text;
mod unusual;

pub use cut_log::cut_log;
pub use log::{LogLine, score_line};
pub use project::project;
pub use settings::{MIN_TOKENS, Settings};
pub use stage::Trim;
pub use text::{BudgetTooSmall, lossless, trim_text};

/// The key in a shortened result's `_meta` that holds the id of its original.
pub const RESULT_ID: &str = "mcp-whittle/result-id";
