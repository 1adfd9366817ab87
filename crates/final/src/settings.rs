//! What the stages are told, and `whittle.toml`, where a user writes it.

use std::pin::Pin;

use batch::Job;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tool_model::{ClientProfile, Outcome, Tokenizer};

const FORMAT_VERSION: u32 = 1;

/// What each stage is told. The default suits any server.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// For step 1.
    pub compress: compress::Settings,
    /// For step 2.
    pub filter: filter::Settings,
    /// For step 3.
    pub trim: trim::Settings,
    /// For step 4.
    pub batch: batch::Settings,
    /// Tools that only read, whatever their annotations say.
    pub reads: Vec<String>,
    /// Tools that may write, whatever their annotations or `reads` say.
    pub writes: Vec<String>,
    /// Where [`Pipeline::open`](crate::Pipeline::open) keeps the originals of shortened results.
    pub store: StoreKind,
    /// What budgets and reports count in.
    pub tokenizer: Tokenizer,
    /// The functions that the course has a learner write.
    pub functions: Functions,
}

/// Where the originals of shortened results are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum StoreKind {
    /// In files, so that an id still works after a restart.
    #[default]
    Disk,
    /// In memory, so that no result is ever written down.
    Memory,
}

impl TryFrom<String> for StoreKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_ascii_lowercase().as_str() {
            "disk" => Ok(Self::Disk),
            "memory" => Ok(Self::Memory),
            _ => Err(format!("unknown store `{name}`: use disk or memory")),
        }
    }
}

type Outcomes<'a> = Pin<Box<dyn Future<Output = Vec<Outcome>> + Send + 'a>>;

/// The functions that the course has a learner write. The default is ours.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Functions {
    /// In place of [`compress::is_filler`].
    pub is_filler: Option<fn(&str) -> bool>,
    /// In place of [`filter::choose_groups`].
    pub choose_groups: filter::ChooseGroups,
    /// In place of [`trim::project()`].
    pub project: fn(&Value, &[&str]) -> Value,
    /// In place of [`trim::cut_log()`].
    pub cut_log: fn(&[&str], usize, usize) -> Vec<usize>,
    /// In place of [`batch::run_batch`].
    pub run_batch: for<'a> fn(Vec<Job<'a>>, usize) -> Outcomes<'a>,
}

impl Default for Functions {
    fn default() -> Self {
        Self {
            is_filler: None,
            choose_groups: filter::choose_groups,
            project: trim::project,
            cut_log: trim::cut_log,
            run_batch: |jobs, limit| Box::pin(batch::run_batch(jobs, limit)),
        }
    }
}

/// Why a `whittle.toml` was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl SettingsError {
    /// The parser quotes the line at fault. Errors end up in logs, so one that may hold a key is
    /// only numbered.
    fn in_text(text: &str, error: &toml::de::Error) -> Self {
        let at = error.span().map_or(0, |span| span.start);
        let number = text.bytes().take(at).filter(|byte| *byte == b'\n').count();
        let line = text.lines().nth(number).unwrap_or_default().to_lowercase();
        let is_secret = |word: &str| {
            ["key", "token", "secret", "password"]
                .iter()
                .any(|name| word.ends_with(name))
        };
        if line.split(|c: char| !c.is_alphabetic()).any(is_secret) {
            Self(format!("line {}: {}", number + 1, error.message()))
        } else {
            Self(error.to_string())
        }
    }
}

/// `whittle.toml`. Each table belongs to the crate of its name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File<Agent: Default> {
    /// A file that gives none is version 1.
    #[serde(rename = "version")]
    _version: Option<u32>,
    reads: Vec<String>,
    writes: Vec<String>,
    store: StoreKind,
    compress: compress::Settings,
    filter: filter::Settings,
    trim: trim::Settings,
    batch: batch::Settings,
    agent: Agent,
}

impl Settings {
    /// Reads a `whittle.toml`. Its `[agent]` table is given apart, as the caller's type.
    pub fn parse<Agent>(text: &str) -> Result<(Self, Agent), SettingsError>
    where
        Agent: Default + DeserializeOwned,
    {
        let invalid = |error| SettingsError::in_text(text, &error);
        // The version comes first, since a later format's keys would only be called unknown.
        let version = text
            .parse::<toml::Table>()
            .map_err(invalid)?
            .remove("version");
        if version.is_some_and(|version| version != FORMAT_VERSION.into()) {
            return Err(SettingsError(format!(
                "this release reads settings with `version = {FORMAT_VERSION}`: \
                 correct the version, or upgrade mcp-whittle"
            )));
        }
        let file: File<Agent> = toml::from_str(text).map_err(invalid)?;
        let settings = Self {
            compress: file.compress,
            filter: file.filter,
            trim: file.trim,
            batch: file.batch,
            reads: file.reads,
            writes: file.writes,
            store: file.store,
            ..Self::default()
        };
        Ok((settings, file.agent))
    }

    /// Fits the defaults to what this client does by itself.
    pub(crate) fn fit(&mut self, client: &ClientProfile) {
        self.filter.fit(client);
        // A client's rules name the tools that it sees, and a plan's steps would pass them unseen.
        if client.has_approvals && self.filter.mode != filter::Mode::Search {
            self.batch.plan_writes_by_default = false;
        }
    }

    /// Takes out the rules that `policy` decides, so that no stage decides them again.
    pub(crate) fn take_rules(&mut self) -> policy::Rules {
        let mut rules = policy::Rules::default();
        rules.allow = self.filter.allow.take();
        rules.deny = std::mem::take(&mut self.filter.deny);
        rules.reads = std::mem::take(&mut self.reads);
        rules.writes = std::mem::take(&mut self.writes);
        rules
    }
}

/// The overrides, groups and projections that are tuned for DevOps Toolkit.
pub fn toolkit_settings() -> Settings {
    Settings {
        compress: baseline::settings("compress"),
        filter: baseline::settings("filter"),
        trim: baseline::settings("trim"),
        ..Settings::default()
    }
}
