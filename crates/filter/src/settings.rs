//! The `[filter]` table of `whittle.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use tool_model::ClientProfile;

use crate::model::Model;
use crate::{Bm25, ModelError};

// `just bench definitions` measures these sizes by the bill.
const SEARCH_ABOVE_BYTES: usize = 12_000;
/// A client that we know has one proxy for each server, and their definitions add up.
const SEARCH_ABOVE_BYTES_IN_A_CLIENT: usize = 4_000;
const INDEX_MAX_BYTES: usize = 12_000;

/// The `[filter]` table of `whittle.toml`.
///
/// Tools are named by [`Patterns`](tool_model::Patterns).
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Whether tools are listed or searched for.
    pub mode: Mode,
    /// [`Mode::Auto`] hides a catalog's definitions when they take more bytes than this.
    pub search_above_bytes: usize,
    /// The most room for the index that [`Mode::Auto`] lists in their place. With 0, it lists none.
    pub index_max_bytes: usize,
    /// A sentence-embedding model: its name on the hub, or its folder. It takes effect once
    /// [`load_model`](Self::load_model) has run.
    pub model: Option<String>,
    /// If given, the only tools that can be found or called.
    pub allow: Option<Vec<String>>,
    /// Tools that cannot be found or called, even if they are allowed or pinned.
    pub deny: Vec<String>,
    /// Tools that are always listed.
    pub pin: Vec<String>,
    /// Tools that are listed together, in order of name.
    #[serde(deserialize_with = "named_groups")]
    pub groups: Vec<Group>,
    /// Whether a search must leave the list as it is, so that a provider's cache survives. Found
    /// tools are then reached through `call_tool`, in a small catalog too.
    #[serde(skip)]
    pub fixed_list: bool,
    /// How a tool is scored for a word.
    #[serde(skip)]
    pub bm25: Bm25,
    #[serde(skip)]
    pub(crate) client: ClientProfile,
    #[serde(skip)]
    pub(crate) loaded: Option<Arc<Model>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            search_above_bytes: SEARCH_ABOVE_BYTES,
            index_max_bytes: INDEX_MAX_BYTES,
            model: None,
            allow: None,
            deny: Vec::new(),
            pin: Vec::new(),
            groups: Vec::new(),
            fixed_list: false,
            bm25: Bm25::default(),
            client: ClientProfile::default(),
            loaded: None,
        }
    }
}

impl Settings {
    /// Loads the [`model`](Self::model), if one is named, and downloads it if it must.
    ///
    /// Call it once at start. Clones made afterwards share the model and its vectors.
    pub async fn load_model(&mut self) -> Result<(), ModelError> {
        self.loaded = match &self.model {
            Some(name) => Some(Arc::new(Model::load(name).await?)),
            None => None,
        };
        Ok(())
    }

    /// The loaded model's own vectors, for the benchmark's baselines. It is no part of the API.
    #[doc(hidden)]
    pub async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
        match &self.loaded {
            Some(model) => model.embed_and_keep(texts).await,
            None => Err(ModelError::Failed("it has not been loaded".into())),
        }
    }

    /// Fits [`Mode::Auto`] to what this client does by itself.
    pub fn fit(&mut self, client: &ClientProfile) {
        self.client = *client;
        if !client.name.is_empty() && self.search_above_bytes == SEARCH_ABOVE_BYTES {
            self.search_above_bytes = SEARCH_ABOVE_BYTES_IN_A_CLIENT;
        }
    }

    pub(crate) fn rules(&self) -> policy::Rules {
        let mut rules = policy::Rules::default();
        (rules.allow, rules.deny) = (self.allow.clone(), self.deny.clone());
        rules
    }
}

/// Whether tools are listed or searched for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Mode {
    /// List a small catalog whole, a larger one as an index, and search the largest.
    #[default]
    Auto,
    /// List every tool that is not denied, whatever the message.
    All,
    /// List only the pinned tools and the means to find the rest.
    Search,
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "all" => Ok(Self::All),
            "search" => Ok(Self::Search),
            _ => Err(format!("unknown mode `{name}`: use auto, all or search")),
        }
    }
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::All => "all",
            Self::Search => "search",
        })
    }
}

/// Tools that serve one intent, and the words that show it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Group {
    /// Its key in `[filter.groups]`.
    #[serde(skip)]
    pub name: String,
    /// Words and phrases, any one of which calls for the group.
    pub words: Vec<String>,
    /// Patterns for its tools.
    pub tools: Vec<String>,
}

fn named_groups<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<Group>, D::Error> {
    let groups = BTreeMap::<String, Group>::deserialize(table)?.into_iter();
    Ok(groups
        .map(|(name, group)| Group { name, ..group })
        .collect())
}
