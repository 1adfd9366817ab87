//! Step 3: smaller tool results.
//!
//! A result stays in the conversation, so it is paid for again on every later request. [`Trim`]
//! shortens it on the way in, under three rules:
//!
//! 1. It never alters a fact. It re-encodes, or it leaves out.
//! 2. It marks each omission in place, and keeps the original for the `read_more` tool.
//! 3. What it cannot make smaller passes byte for byte.
//!
//! It also cuts only where that pays. A model that misses a value has to ask again, so a result
//! that is a little large comes whole, and a list keeps every row before it keeps long bodies.
//!
//! A tool's entry in the [`Settings`] says what to keep, through [`project()`] and [`cut_log()`].
//! Without one, the stage sees for itself what kind of text it has. That choice is the rest of
//! this page, and each kind has a module.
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
mod focus;
mod json;
mod kind;
mod log;
mod marker;
mod page;
mod plain;
mod project;
mod read_more;
mod records;
#[cfg_attr(not(feature = "sql"), allow(dead_code))]
mod rows;
mod rule;
mod search;
mod settings;
mod snapshot;
mod source;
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

use json::Document;
use kind::Kind;
use table::Tables;
use text::{Job, SMALL, SOURCE_TOKENS, Shortened};

/// The key in a shortened result's `_meta` that holds the id of its original.
pub const RESULT_ID: &str = "mcp-whittle/result-id";

/// What a model is given for `text`. Returns `None` if the limit has no room for a marker.
fn shorten(text: &str, job: &Job<'_>) -> Option<Shortened> {
    if let Some(shortened) = rule::shorten(text, job) {
        return Some(shortened);
    }
    let is_spared = text.len() <= SMALL || job.source_file;
    if is_spared && job.budget(SOURCE_TOKENS).holds(text) {
        return Some(Shortened::Whole);
    }
    match Document::read(text) {
        Some(document) => json::shorten(document, text, job).or_else(|| plain::shorten(text, job)),
        None => by_kind(text, job),
    }
}

/// The same for text that is not JSON. A module gives `None` for a text that is not its kind.
fn by_kind(text: &str, job: &Job<'_>) -> Option<Shortened> {
    if job.source_file {
        return source::shorten(text, job);
    }
    let kind = Kind::of(text);
    snapshot::shorten(text, job)
        .or_else(|| table::shorten_html(text, job))
        .or_else(|| document::is_html(text).then(|| document::shorten(text, job))?)
        .or_else(|| table::shorten(&Tables::read(text)?, text, job))
        .or_else(|| records::shorten(text, job))
        .or_else(|| match kind {
            Kind::Log => log::shorten(text, job),
            Kind::Source => document::shorten(text, job).or_else(|| source::shorten(text, job)),
            Kind::Other => document::shorten(text, job),
        })
        .or_else(|| plain::shorten(text, job))
}
