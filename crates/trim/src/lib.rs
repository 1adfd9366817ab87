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
mod store;
mod table;
mod text;
mod unusual;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tool_model::{Call, Derived, Error, Outcome, Tokenizer, Tool, Toolbox, Tools, unused_name};

pub use cut_log::cut_log;
use engine::{Engine, Origin};
pub use log::{LogLine, score_line};
pub use project::project;
pub use settings::{MIN_TOKENS, Settings};
pub use text::{BudgetTooSmall, lossless, trim_text};

/// The key in a shortened result's `_meta` that holds the id of its original.
pub const RESULT_ID: &str = "mcp-whittle/result-id";

/// The stage. It holds one client's originals, so give each client its own.
pub struct Trim {
    inner: Arc<dyn Toolbox>,
    engine: Arc<Engine>,
    listed: Derived<Tools>,
    lists_read_more: bool,
    recoveries: AtomicUsize,
}

impl Trim {
    /// Wraps `inner`.
    pub fn new(inner: Arc<dyn Toolbox>, settings: Settings, tokenizer: Tokenizer) -> Self {
        Self {
            inner,
            lists_read_more: settings.list_read_more,
            engine: Arc::new(Engine::new(settings, tokenizer)),
            listed: Derived::default(),
            recoveries: AtomicUsize::new(0),
        }
    }

    /// Runs tools' own entries with other functions in place of [`project()`] and [`cut_log()`].
    #[must_use]
    pub fn with_rules(
        mut self,
        project: fn(&Value, &[&str]) -> Value,
        cut_log: fn(&[&str], usize, usize) -> Vec<usize>,
    ) -> Self {
        let functions = &mut Arc::make_mut(&mut self.engine).functions;
        (functions.project, functions.cut_log) = (project, cut_log);
        self
    }

    /// Trims an outcome that did not come through this stage, and stores its original.
    pub fn shorten(&self, outcome: Outcome) -> Outcome {
        match self.engine.is_small(&outcome) {
            true => outcome,
            false => self.engine.shorten(outcome, &Origin::default()),
        }
    }

    /// How many times `read_more` was called.
    pub fn recoveries(&self) -> usize {
        self.recoveries.load(Ordering::Relaxed)
    }

    async fn is_read_more(&self, name: &str) -> Result<bool, Error> {
        if !name.ends_with(read_more::NAME) {
            return Ok(false);
        }
        self.list().await?;
        Ok(*self.engine.reader() == name)
    }

    /// A huge result takes a while, and other calls must not wait for it.
    async fn aside(
        &self,
        work: impl FnOnce(&Engine) -> Outcome + Send + 'static,
    ) -> Result<Outcome, Error> {
        let engine = self.engine.clone();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => (runtime.spawn_blocking(move || work(&engine)).await)
                .map_err(|_| Error::Unavailable("the result could not be read".into())),
            Err(_) => Ok(work(&engine)),
        }
    }
}

#[async_trait::async_trait]
impl Toolbox for Trim {
    async fn list(&self) -> Result<Tools, Error> {
        let tools = self.inner.list().await?;
        Ok(self.listed.get(&tools, |tools| {
            let name = unused_name(read_more::NAME, tools);
            let read_more = read_more::definition(&name);
            *self.engine.reader() = name;
            tools
                .iter()
                .cloned()
                .map(without_output_schema)
                .chain(self.lists_read_more.then_some(read_more))
                .collect()
        }))
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        if self.is_read_more(&call.name).await? {
            self.recoveries.fetch_add(1, Ordering::Relaxed);
            return self
                .aside(move |engine| read_more::answer(engine, &call.arguments))
                .await;
        }
        if call.untrimmed {
            return self.inner.call(call).await;
        }
        let origin = Origin {
            tool: self
                .engine
                .rules
                .contains_key(&call.name)
                .then(|| call.name.clone()),
            source_file: kind::names_a_source_file(&call.arguments),
        };
        let outcome = self.inner.call(call).await?;
        if origin.tool.is_none() && self.engine.is_small(&outcome) {
            return Ok(outcome);
        }
        // Listing settles the name that markers give for `read_more`. The result does not need it.
        let _ = self.list().await;
        self.aside(move |engine| engine.shorten(outcome, &origin))
            .await
    }

    async fn describe(&self, name: &str) -> Result<Option<Tool>, Error> {
        match self.is_read_more(name).await? {
            true => Ok(Some(read_more::definition(name))),
            false => Ok(self.inner.describe(name).await?.map(without_output_schema)),
        }
    }
}

/// A client rejects a reply that breaks the output schema, and a shortened one may.
fn without_output_schema(mut tool: Tool) -> Tool {
    tool.other.shift_remove("outputSchema");
    tool
}
