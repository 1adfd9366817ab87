//! What the stage works out once for each tool list.

use std::collections::HashMap;
use std::sync::Arc;

use tool_model::{Derived, Patterns, Tool, Tools, blocking, definitions_json, warn_of_unmatched};

use crate::rank::Ranker;
use crate::search::{Index, OwnNames};
use crate::{Group, Mode, Settings};

/// How many of the best-ranked tools a message gets, at most.
const MOST_FOR_A_MESSAGE: usize = 8;

pub(crate) struct Catalog {
    tools: Tools,
    positions: HashMap<String, usize>,
    is_large: bool,
    index: Option<Index>,
    pinned: Patterns,
    own_names: OwnNames,
    settings: Arc<Settings>,
    /// Built by the first search, so that listing stays quick.
    ranker: Derived<Arc<Ranker>>,
}

impl Catalog {
    pub(crate) fn new(tools: &Tools, settings: Arc<Settings>) -> Self {
        warn_of_unmatched("filter.pin", &settings.pin, tools);
        let grouped = settings.groups.iter().flat_map(|group| &group.tools);
        warn_of_unmatched("filter.groups", grouped, tools);
        let mut catalog = Self {
            tools: tools.clone(),
            positions: tools.iter().map(|t| t.name.clone()).zip(0..).collect(),
            is_large: settings.mode == Mode::Search,
            index: None,
            pinned: Patterns::new(&settings.pin),
            own_names: OwnNames::new(tools),
            settings: settings.clone(),
            ranker: Derived::default(),
        };
        if settings.mode == Mode::Auto {
            let hidden: Vec<_> = tools
                .iter()
                .filter(|t| !t.is_app_only())
                .filter(|t| !catalog.is_always_listed(t))
                .collect();
            catalog.is_large = exceeds(hidden.iter().copied(), settings.search_above_bytes);
            if catalog.has_relay() {
                catalog.index = Index::new(&hidden, settings.index_max_bytes);
            }
        }
        catalog
    }

    pub(crate) fn tools(&self) -> &Tools {
        &self.tools
    }

    /// The tools that a reply may offer to a model.
    pub(crate) fn offered(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| !tool.is_app_only())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Tool> {
        self.positions.get(name).map(|&at| &self.tools[at])
    }

    /// Whether its definitions stay hidden until a message or a search asks for them.
    pub(crate) fn hides_by_default(&self) -> bool {
        self.is_large && !(self.settings.client.defers_tools && self.settings.mode == Mode::Auto)
    }

    /// Whether a hidden tool is reached through `call_tool`, and not by joining the list.
    pub(crate) fn has_relay(&self) -> bool {
        self.is_large || self.settings.fixed_list
    }

    /// Whether a model may call a write that it knows only by name. A user who chose search mode
    /// has a model that searches first.
    pub(crate) fn holds_back_writes(&self) -> bool {
        self.settings.mode == Mode::Auto && self.has_relay()
    }

    pub(crate) fn index(&self) -> Option<&Index> {
        self.index.as_ref()
    }

    /// A client asks its user, or draws a widget, only for a tool that it sees under its own name.
    pub(crate) fn is_always_listed(&self, tool: &Tool) -> bool {
        let has_widgets = self.settings.client.has_widgets;
        if tool.is_app_only() {
            return has_widgets;
        }
        tool.is_ours()
            || tool.is_direct_only()
            || (has_widgets && tool.has_widget())
            || self.pinned.matches(tool)
    }

    /// The list when nothing is hidden. A client without widgets would offer theirs to its model.
    pub(crate) fn whole_list(&self) -> Tools {
        if self.settings.client.has_widgets || !self.tools.iter().any(Tool::is_app_only) {
            return self.tools.clone();
        }
        self.offered().cloned().collect()
    }

    pub(crate) fn own_names(&self) -> &OwnNames {
        &self.own_names
    }

    pub(crate) fn groups(&self) -> &[Group] {
        &self.settings.groups
    }

    /// The tools of these groups. No word can call for a tool that is in no group, so a small
    /// catalog lists those too.
    pub(crate) fn members(&self, groups: &[&Group]) -> Vec<String> {
        let chosen = Patterns::new(groups.iter().flat_map(|group| &group.tools));
        let grouped = Patterns::new(self.groups().iter().flat_map(|group| &group.tools));
        let is_member =
            |tool: &&Tool| chosen.matches(tool) || !(self.is_large || grouped.matches(tool));
        let members = self.offered().filter(is_member);
        members.map(|tool| tool.name.clone()).collect()
    }

    /// The tools that rank best for a user's message.
    pub(crate) async fn likely_for(&self, message: &str) -> Vec<String> {
        let ranker = self.ranker().await;
        let best = ranker.rank(message, MOST_FOR_A_MESSAGE).await;
        best.iter().map(|tool| tool.name.clone()).collect()
    }

    pub(crate) async fn ranker(&self) -> Arc<Ranker> {
        let (tools, settings) = (self.tools.clone(), self.settings.clone());
        let build = blocking(move || Arc::new(Ranker::of_permitted(&tools, &settings)));
        self.ranker.get_async(&self.tools, build).await
    }
}

/// Whether these definitions take more than `bytes`.
pub(crate) fn exceeds<'a>(tools: impl IntoIterator<Item = &'a Tool>, bytes: usize) -> bool {
    let mut total = 0;
    tools.into_iter().any(|tool| {
        total += definitions_json([tool]).len();
        total > bytes
    })
}
