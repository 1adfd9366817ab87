//! Step 2: fewer tool definitions.
//!
//! A model needs a few tools at a time, and pays for all of them on every request. [`Filter`]
//! lists the few, and leaves a way to the rest:
//!
//! - A caller that knows the user's message gives it to [`Filter::focus`], which lists the groups
//!   that [`choose_groups`] picks, or the tools that a [`Ranker`] puts first.
//! - A proxy never sees the message. It lists `find_tools`, and the model searches for itself.
//!
//! Hiding is not forbidding: a call to a hidden tool works, and counts as a miss. Only a tool
//! that the [`Settings`] deny is out of reach.
//!
//! ```
//! use std::sync::Arc;
//! use filter::{Filter, Settings};
//! use tool_model::Toolbox;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings: Settings = toml::from_str(
//!     r#"
//!     [groups]
//!     issues = { words = ["issue", "bug"], tools = ["*_issue", "*_issues"] }
//!     code = { words = ["pull request"], tools = ["*_pull_request*", "*_code", "*_commits"] }
//!     releases = { words = ["deploy", "ci"], tools = ["*_deployment*", "*_ci_*"] }
//!     "#,
//! )?;
//! let filter = Filter::new(Arc::new(baseline::Toolkit::default()), settings);
//!
//! filter.focus("Which bugs are still open?").await?;
//! let tools = filter.list().await?;
//! let lists = |name| tools.iter().any(|tool| tool.name == name);
//! assert!(lists("list_issues") && lists("find_tools") && !lists("list_deployments"));
//! # Ok(()) }
//! ```

mod catalog;
mod conversation;
mod groups;
mod model;
mod patterns;
mod rank;
mod search;
mod settings;
mod words;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tool_model::{Call, Derived, Error, Outcome, Tool, Toolbox, Tools};

use crate::catalog::Catalog;
use crate::conversation::Conversation;
pub use crate::groups::choose_groups;
pub use crate::model::ModelError;
pub use crate::rank::Ranker;
pub use crate::settings::{Group, Mode, Settings};
pub use crate::words::words;

/// The signature of [`choose_groups`].
pub type ChooseGroups = for<'a> fn(&str, &'a [Group]) -> Vec<&'a Group>;

/// The stage. It remembers what one model has been shown, so give each conversation its own.
pub struct Filter {
    inner: Arc<dyn Toolbox>,
    settings: Arc<Settings>,
    choose_groups: ChooseGroups,
    catalog: Derived<Arc<Catalog>>,
    conversation: Mutex<Conversation>,
}

impl Filter {
    /// Wraps `inner`.
    pub fn new(inner: Arc<dyn Toolbox>, settings: Settings) -> Self {
        Self {
            inner,
            settings: Arc::new(settings),
            choose_groups,
            catalog: Derived::default(),
            conversation: Mutex::default(),
        }
    }

    /// Runs with another function in the place of [`choose_groups`].
    #[must_use]
    pub fn choosing_with(mut self, choose_groups: ChooseGroups) -> Self {
        self.choose_groups = choose_groups;
        self
    }

    /// Lists the tools that the user's message needs.
    ///
    /// A later message only adds tools, after those already listed, and so may `find_tools`:
    /// ask for the [`list`](Toolbox::list) again before each model request.
    pub async fn focus(&self, message: &str) -> Result<(), Error> {
        if self.settings.mode == Mode::All {
            return Ok(());
        }
        let catalog = self.catalog().await?;
        let groups = (self.choose_groups)(message, &self.settings.groups);
        let names = if !groups.is_empty() {
            catalog.members(&groups)
        } else if catalog.is_searched() {
            catalog.likely_for(message).await
        } else {
            // With no clear intent, a guess would cost more in misses than it saves.
            catalog.tools().iter().map(|t| t.name.clone()).collect()
        };
        self.conversation().show(&catalog, names);
        Ok(())
    }

    /// Like [`focus`](Self::focus), for tools that were chosen some other way, such as by a small
    /// model. Names that are not among the [`available`](Self::available) tools are ignored.
    pub async fn show(&self, names: &[impl AsRef<str>]) -> Result<(), Error> {
        if self.settings.mode != Mode::All {
            let catalog = self.catalog().await?;
            let names = names.iter().map(|name| name.as_ref().to_owned()).collect();
            self.conversation().show(&catalog, names);
        }
        Ok(())
    }

    /// Every tool that is not denied, listed or hidden.
    pub async fn available(&self) -> Result<Tools, Error> {
        Ok(self.catalog().await?.tools().clone())
    }

    /// Whether the model has this tool's definition, from the latest list or from `find_tools`.
    pub fn has_shown(&self, name: &str) -> bool {
        self.conversation().has_shown(name)
    }

    /// How many calls went to a tool that the model had not been shown.
    pub fn misses(&self) -> usize {
        self.conversation().misses()
    }

    async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let tools = self.inner.list().await?;
        let derive = |tools: &Tools| Arc::new(Catalog::new(tools, self.settings.clone()));
        Ok(self.catalog.get(&tools, derive))
    }

    fn conversation(&self) -> MutexGuard<'_, Conversation> {
        let conversation = self.conversation.lock();
        conversation.unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait::async_trait]
impl Toolbox for Filter {
    async fn list(&self) -> Result<Tools, Error> {
        let catalog = self.catalog().await?;
        Ok(self.conversation().list(&catalog))
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        let catalog = self.catalog().await?;
        let hides_tools = self.conversation().hides_tools(&catalog);
        if catalog.get(&call.name).is_some() {
            self.conversation().record_call(&catalog, &call.name);
            self.inner.call(call).await
        } else if hides_tools {
            search::answer(self, &catalog, call).await
        } else if self.settings.restricts() {
            Err(Error::UnknownTool(call.name))
        } else {
            // With nothing hidden or denied, an unknown name is the server's to answer.
            self.inner.call(call).await
        }
    }

    async fn describe(&self, name: &str) -> Result<Option<Tool>, Error> {
        let catalog = self.catalog().await?;
        Ok(catalog.get(name).cloned().or_else(|| {
            let listed = self.conversation().list(&catalog);
            listed.iter().find(|tool| tool.name == name).cloned()
        }))
    }

    async fn for_model(&self, call: &Call, outcome: Outcome) -> Outcome {
        self.inner.for_model(call, outcome).await
    }
}
