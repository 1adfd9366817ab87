//! What one model has been shown so far.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tool_model::{Call, Tool, Tools, definitions_json};

use crate::catalog::{Catalog, exceeds};

/// For how many calls a definition is taken to be still in the model's sight. A proxy cannot see
/// its client shorten the history or start a new conversation.
const CALLS_IN_SIGHT: usize = 20;

/// How many held-back calls of stateless clients are remembered.
const MOST_HELD_BACK: usize = 1_024;

/// Which of the catalog's tools have been asked for.
#[derive(Clone, Default)]
enum Focus {
    /// No message has been seen.
    #[default]
    None,
    /// The first message needed the whole of a small catalog, which then stays whole.
    Whole,
    /// These tools, in the order in which they joined the list.
    On(Vec<String>),
}

/// A list as the model gets it, kept so that it stays the same `Arc`.
#[derive(Clone)]
struct Listing {
    catalog: Arc<Catalog>,
    tools: Tools,
    names: Arc<HashSet<String>>,
}

#[derive(Default)]
pub(crate) struct Conversation {
    focus: Focus,
    listing: Option<Listing>,
    /// Each definition that a reply has given, and how many calls had been made by then.
    given: HashMap<String, (Tool, usize)>,
    /// The hash of each stateless call that was answered with a write's rules.
    held_back: VecDeque<u64>,
    calls: usize,
    misses: usize,
}

impl Conversation {
    /// A conversation with the same list, in which no reply has given a definition.
    pub(crate) fn without_replies(&self) -> Self {
        Self {
            focus: self.focus.clone(),
            listing: self.listing.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn hides_tools(&self, catalog: &Catalog) -> bool {
        catalog.hides_by_default() || matches!(self.focus, Focus::On(_))
    }

    /// Adds tools to the end of the list. The first call hides all the others.
    pub(crate) fn show(&mut self, catalog: &Arc<Catalog>, mut names: Vec<String>) {
        let mut seen = HashSet::new();
        if let Focus::On(listed) = &self.focus {
            seen.extend(listed.iter().cloned());
        }
        names.retain(|name| catalog.get(name).is_some() && seen.insert(name.clone()));
        match &mut self.focus {
            Focus::On(_) if names.is_empty() => return,
            Focus::On(listed) => listed.extend(names),
            Focus::Whole if !catalog.hides_by_default() => return,
            focus if is_worth_hiding(catalog, &seen) => *focus = Focus::On(names),
            focus => *focus = Focus::Whole,
        }
        self.listing = None;
        self.listing(catalog);
    }

    pub(crate) fn list(&mut self, catalog: &Arc<Catalog>) -> Tools {
        self.listing(catalog).tools.clone()
    }

    fn listing(&mut self, catalog: &Arc<Catalog>) -> &Listing {
        let kept = self.listing.take();
        let kept = kept.filter(|listing| Arc::ptr_eq(&listing.catalog, catalog));
        let listing = kept.unwrap_or_else(|| {
            let tools = self.tools_to_list(catalog);
            Listing {
                catalog: catalog.clone(),
                names: Arc::new(tools.iter().map(|tool| tool.name.clone()).collect()),
                tools,
            }
        });
        self.listing.insert(listing)
    }

    /// What never changes comes first, so that a provider can reuse its cache of that prefix.
    fn tools_to_list(&self, catalog: &Catalog) -> Tools {
        if !self.hides_tools(catalog) {
            return catalog.whole_list();
        }
        let focused = match &self.focus {
            Focus::On(names) => names.as_slice(),
            Focus::None | Focus::Whole => &[],
        };
        let focused = focused.iter().filter_map(|name| catalog.get(name));
        let is_fixed = |tool: &&Tool| catalog.is_always_listed(tool);
        let fixed = catalog.tools().iter().filter(is_fixed).cloned();
        fixed
            .chain(catalog.own_names().definitions(catalog))
            .chain(focused.filter(|tool| !is_fixed(tool)).cloned())
            .collect()
    }

    pub(crate) fn is_listed(&mut self, catalog: &Arc<Catalog>, name: &str) -> bool {
        self.listing(catalog).names.contains(name)
    }

    pub(crate) fn has_shown(&self, name: &str) -> bool {
        let is_listed = |listing: &Listing| listing.names.contains(name);
        self.listing.as_ref().is_some_and(is_listed) || self.given.contains_key(name)
    }

    /// Whether a recent reply gave this very definition.
    pub(crate) fn is_in_sight(&self, tool: &Tool) -> bool {
        let given = self.given.get(&tool.name);
        given.is_some_and(|(given, at)| given == tool && self.calls - at < CALLS_IN_SIGHT)
    }

    pub(crate) fn record_given(&mut self, tool: &Tool) {
        let given = (tool.clone(), self.calls);
        self.given.insert(tool.name.clone(), given);
    }

    /// Notes that a reply gives this definition, unless the model has it in sight already.
    pub(crate) fn give(&mut self, catalog: &Arc<Catalog>, tool: &Tool) -> bool {
        let is_new = !self.is_listed(catalog, &tool.name) && !self.is_in_sight(tool);
        if is_new {
            self.record_given(tool);
        }
        is_new
    }

    /// Notes that the reply to `call` gives its tool's rules, unless the model has had them.
    pub(crate) fn show_rules(&mut self, catalog: &Arc<Catalog>, tool: &Tool, call: &Call) -> bool {
        if self.is_listed(catalog, &tool.name) {
            return false;
        }
        if !call.is_stateless() {
            let was_given = self
                .given
                .get(&tool.name)
                .is_some_and(|given| given.0 == *tool);
            return !was_given && self.give(catalog, tool);
        }
        // A stateless client is known only by sending the very same call again.
        let mut hasher = DefaultHasher::new();
        (call.caller(), &call.name, &call.arguments).hash(&mut hasher);
        let hash = hasher.finish();
        if let Some(at) = self.held_back.iter().position(|&held| held == hash) {
            self.held_back.remove(at);
            return false;
        }
        self.held_back.truncate(MOST_HELD_BACK - 1);
        self.held_back.push_front(hash);
        true
    }

    pub(crate) fn record_search(&mut self) {
        self.calls += 1;
    }

    pub(crate) fn record_call(&mut self, catalog: &Arc<Catalog>, name: &str) {
        self.calls += 1;
        if !self.is_listed(catalog, name) && !self.given.contains_key(name) {
            self.misses += 1;
        }
    }

    pub(crate) fn misses(&self) -> usize {
        self.misses
    }
}

/// Whether what would be hidden costs more than the way back to it.
fn is_worth_hiding(catalog: &Catalog, shown: &HashSet<String>) -> bool {
    let is_hidden = |tool: &&Tool| !shown.contains(&tool.name) && !catalog.is_always_listed(tool);
    let way_back = || definitions_json(&catalog.own_names().definitions(catalog)).len();
    catalog.hides_by_default() || exceeds(catalog.tools().iter().filter(is_hidden), way_back())
}
