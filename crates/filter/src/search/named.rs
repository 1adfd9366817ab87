//! The tools that a query names, however a model spells and separates their names.

use tool_model::Tool;

use crate::catalog::Catalog;
use crate::words::{is_filler, split_identifier};

/// More names than this in one query are not looked up.
const MOST_WORDS: usize = 200;

#[derive(Default)]
pub(super) struct Named<'a> {
    pub(super) tools: Vec<&'a Tool>,
    /// The other words, if any of them could be searched for.
    pub(super) rest: String,
    /// Those of the other words that look like a tool's name.
    pub(super) unknown: Vec<&'a str>,
}

pub(super) fn named<'a>(catalog: &'a Catalog, query: &'a str) -> Named<'a> {
    let whole = catalog.offered().find(|tool| tool.name == query);
    let words = query.split(|c: char| c.is_whitespace() || ",;|".contains(c));
    let words = words.map(|word| word.trim_matches(|c: char| "`'\"()[].:".contains(c)));
    let words = words.filter(|word| !word.is_empty()).take(MOST_WORDS);
    let words: Vec<_> = match whole {
        Some(tool) => vec![(query, vec![tool])],
        None => words
            .map(|word| (word, tools_named(catalog, word)))
            .collect(),
    };
    // In a sentence, "search" or "fetch" is only a word, though a tool may be called that.
    let is_list =
        (words.iter()).all(|(word, tools)| !tools.is_empty() || is_name(word) || *word == "and");
    let mut named = Named::default();
    for (word, tools) in words {
        if !tools.is_empty() && (is_list || is_name(word)) {
            for tool in tools {
                if !named.tools.iter().any(|known| known.name == tool.name) {
                    named.tools.push(tool);
                }
            }
        } else if !is_filler(&word.to_lowercase()) {
            named
                .unknown
                .extend((is_list && is_name(word)).then_some(word));
            named.rest.extend([word, " "]);
        }
    }
    named
}

fn is_name(word: &str) -> bool {
    split_identifier(word).nth(1).is_some() && word.is_ascii()
}

/// The tool that is listed under `word`, or else those whose own name ends it, as in
/// `mcp__git__git_log` and `git.git_log`.
fn tools_named<'a>(catalog: &'a Catalog, word: &str) -> Vec<&'a Tool> {
    let ends_with = |name: &str| {
        let split = word
            .len()
            .checked_sub(name.len())
            .and_then(|at| word.split_at_checked(at));
        split.is_some_and(|(prefix, end)| {
            let is_whole = prefix.is_empty() || prefix.ends_with("__");
            end.eq_ignore_ascii_case(name) && (is_whole || prefix.ends_with(['.', ':', '/']))
        })
    };
    let by =
        |name: fn(&Tool) -> &str| Vec::from_iter(catalog.offered().filter(|t| ends_with(name(t))));
    let listed = by(|tool| &tool.name);
    if listed.is_empty() {
        by(Tool::own_name)
    } else {
        listed
    }
}
