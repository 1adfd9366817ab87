//! A tool's own entry in `whittle.toml`: the counts and markers around the two plain rules.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::budget::{Budget, estimate, largest};
use crate::json::{Document, Node, pointer_to, write};
use crate::log::{LogLine, clean};
use crate::marker::{Excerpt, Handle};
use crate::settings::{LogRule, Rule};
use crate::text::Shortened;
use crate::unusual::column_id;

/// The functions that entries run with.
#[derive(Clone, Copy)]
pub(crate) struct Functions {
    pub(crate) project: fn(&Value, &[&str]) -> Value,
    pub(crate) cut_log: fn(&[&str], usize, usize) -> Vec<usize>,
    pub(crate) score_line: fn(&LogLine) -> f32,
}

impl Default for Functions {
    fn default() -> Self {
        Self {
            project: crate::project,
            cut_log: crate::cut_log,
            score_line: crate::score_line,
        }
    }
}

/// The lines that `cut_log` chooses, and a marker for each run of the others.
pub(crate) fn log(text: &str, rule: LogRule, functions: Functions, handle: &Handle) -> Shortened {
    let cleaned: Vec<_> = text.lines().map(|line| clean(line).text).collect();
    let lines: Vec<&str> = cleaned.iter().map(|line| &**line).collect();
    let chosen = (functions.cut_log)(&lines, rule.context, rule.tail);
    let chosen: BTreeSet<_> = chosen.into_iter().filter(|&at| at < lines.len()).collect();
    if chosen.len() == lines.len() {
        return Shortened::Whole;
    }
    let mut excerpt = Excerpt::default();
    for &at in &chosen {
        excerpt.show(at + 1, at + 1, lines[at]);
    }
    let what = format!("{} of {} lines shown", chosen.len(), lines.len());
    Shortened::Omitted(excerpt.finish(lines.len(), &handle.closing(&what, "")))
}

/// JSON as an entry shows it: projected, and with its list in pages.
pub(crate) struct View<'a> {
    document: &'a Document<'a>,
    /// The pointer to the list, if there is one.
    pub(crate) list: Option<String>,
    fields: Vec<&'a str>,
    /// Whether the fields are those of the list's items, and not those of the whole.
    of_items: bool,
    page_size: usize,
    functions: Functions,
}

impl<'a> View<'a> {
    /// Nothing, if the entry does not speak of this JSON.
    pub(crate) fn new(
        document: &'a Document<'a>,
        rule: &'a Rule,
        functions: Functions,
    ) -> Option<Self> {
        let root = &document.root;
        let fields: Vec<_> = rule.fields.iter().map(String::as_str).collect();
        let matches = |record: &Node<'_>| {
            let has = |field: &str, key: &str| {
                field
                    .strip_prefix(key)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let keys = record.members();
            fields
                .iter()
                .filter(|field| keys.iter().any(|(key, _)| has(field, key)))
                .count()
        };
        let list = longest_list(root, "", 3).map(|(_, pointer)| pointer);
        let items = list
            .as_ref()
            .and_then(|list| root.at(list))
            .map_or(&[][..], Node::items);
        let in_items = items.iter().take(20).map(matches).max().unwrap_or(0);
        let (of_items, in_root) = (in_items > matches(root), matches(root) > 0);
        let fields = if of_items || in_root {
            fields
        } else {
            Vec::new()
        };
        let page_size = rule.page_size.map_or(usize::MAX, usize::from);
        let list = list.filter(|_| of_items || rule.page_size.is_some());
        (list.is_some() || !fields.is_empty()).then_some(Self {
            document,
            list,
            fields,
            of_items,
            page_size,
            functions,
        })
    }

    /// The page that starts at item `start`. It has fewer items if the budget asks for that.
    pub(crate) fn page(&self, start: usize, budget: Budget, handle: &Handle) -> Option<Shortened> {
        let root = &self.document.root;
        let list = self
            .list
            .as_deref()
            .and_then(|list| Some((list, root.at(list)?.items())));
        let left = list.map_or(0, |(_, items)| items.len().saturating_sub(start));
        let draft = |count: usize| {
            let mut hidden = HashSet::new();
            let paged = list.map(|(pointer, items)| {
                let page = items.iter().enumerate().skip(start).take(count);
                let page = page.map(|(at, item)| match self.of_items {
                    true => (at, self.projected(item, &mut hidden)),
                    false => (at, item.clone()),
                });
                let page = Node::with_gaps(page, items.len());
                root.replaced(pointer, Node::List(page, hidden.len() as u32))
            });
            let mut shown = Cow::Borrowed(paged.as_ref().unwrap_or(root));
            if !self.of_items && !self.fields.is_empty() {
                shown = Cow::Owned(self.projected(&shown, &mut hidden));
                if let Node::Record(_, count) = shown.to_mut() {
                    *count = hidden.len() as u32;
                }
            }
            let text = write::document(self.document, &shown, self.document.after);
            match list {
                Some((pointer, _)) if count < left => {
                    let next = handle.at(&format!("{pointer}/{}-", start + count));
                    Shortened::Omitted(format!("{text}\n{}", next.closing("More items follow", "")))
                }
                _ if hidden.is_empty() && start == 0 => Shortened::Reencoded(text),
                _ => Shortened::Omitted(format!("{text}\n{}", handle.closing("Shortened", ""))),
            }
        };
        let most = left.min(self.page_size).min(budget.tokens);
        let full = draft(most);
        if full.text().is_some_and(|text| budget.holds(text)) {
            return Some(full);
        }
        let fewer = |count| draft(count).text().map(str::to_owned);
        let most = most.checked_sub(1).filter(|&most| most > 0)?;
        let page = budget.fill(|allowance| {
            largest(1..=most, |count| {
                fewer(count).filter(|text| estimate(text) <= allowance)
            })
        });
        page.map(Shortened::Omitted)
    }

    fn projected<'n>(&self, record: &Node<'n>, hidden: &mut HashSet<u64>) -> Node<'n> {
        let kept = (self.functions.project)(&record.to_value(), &self.fields);
        masked(record, &kept, 0, hidden)
    }
}

/// The parts of `node` that are also in `kept`. Values come from `node`, so no digit is lost.
fn masked<'n>(node: &Node<'n>, kept: &Value, column: u64, hidden: &mut HashSet<u64>) -> Node<'n> {
    match node {
        Node::Embedded(embedded) => Node::embedding(masked(&embedded.1, kept, column, hidden)),
        Node::List(items, _) => {
            let items = items.iter().enumerate();
            Node::List(
                items
                    .map(|(at, item)| masked(item, &kept[at], column, hidden))
                    .collect(),
                0,
            )
        }
        Node::Record(members, _) => {
            let members = members.iter().filter_map(|(key, value)| {
                let column = column_id(column, key);
                let Some(kept) = kept.get(&**key) else {
                    hidden.insert(column);
                    return None;
                };
                Some((key.clone(), masked(value, kept, column, hidden)))
            });
            Node::Record(members.collect(), 0)
        }
        other => other.clone(),
    }
}

/// The length of the longest list within `depth` records, and its pointer.
fn longest_list(node: &Node<'_>, pointer: &str, depth: usize) -> Option<(usize, String)> {
    if let Node::List(items, _) = node.opened() {
        // Records come before a longer list of, say, tags.
        let has_records = items.first().is_some_and(|item| !item.members().is_empty());
        return Some((
            items.len() + if has_records { usize::MAX / 2 } else { 0 },
            pointer.to_owned(),
        ));
    }
    let depth = depth.checked_sub(1)?;
    let members = node.members().iter();
    members
        .filter_map(|(key, value)| longest_list(value, &pointer_to(pointer, key), depth))
        .max()
}
