//! The `read_more` tool: an original by lines, by search or by pointer.

use std::borrow::Cow;

use originals::Original;
use serde_json::{Value, json};
use tool_model::{Call, Outcome, Role, Tool};

use crate::budget::{Budget, estimate, largest};
use crate::engine::{Engine, with_id};
use crate::json::{Document, Node, write};
use crate::marker::{Handle, counted};
use crate::page::{Lines, line_count, page};
use crate::rule::View;
use crate::search::{pattern, search};

pub(crate) const NAME: &str = "read_more";

/// The budget when the user gives none. The model asked for this text, and each page is a request.
const PAGE_TOKENS: usize = 4_000;

const LONGEST_SEARCH: usize = 1_000;

const GONE: &str = "No stored result has this id: it is mistyped, or was evicted for newer ones. \
    If the tool only reads, call it again.";
const NO_ROOM: &str =
    "The reply does not fit the budget. Use a shorter search or pointer, or lines.";

/// Every token here is paid on every request. Markers show the rest of its use.
pub(crate) fn definition(name: &str) -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "lines": {"type": "string", "description": "like 120-180"},
            "search": {"type": "string"},
            "pointer": {"type": "string", "description": "JSON Pointer"},
        },
        "required": ["id"],
    });
    let tool = Tool::new(name, "Read what a result left out.", schema);
    tool.with_read_only(true).with_role(Role::ReadMore)
}

pub(crate) fn id(arguments: &Value) -> Option<String> {
    Some(arguments["id"].as_str()?.trim().to_owned())
}

pub(crate) fn answer(engine: &Engine, original: Option<&Original>, call: &Call) -> Outcome {
    let arguments = &call.arguments;
    // Models send numbers for lines, and fill unused arguments with null or nothing.
    let argument = |name: &str| match &arguments[name] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    };
    let Some(id) = argument("id").map(|id| id.trim().to_owned()) else {
        return Outcome::failure("Give the id from a result's last line.");
    };
    let Some(original) = original else {
        return Outcome::failure(GONE);
    };
    let reader = Reader {
        engine,
        original,
        budget: Budget::new(engine.max_tokens.unwrap_or(PAGE_TOKENS), engine.tokenizer),
        handle: engine
            .handle(&id)
            .at(&argument("pointer").unwrap_or_default()),
    };
    match reader.read(argument("lines"), argument("search")) {
        Ok(text) => with_id(Outcome::success(text), &id),
        Err(message) => Outcome::failure(message),
    }
}

struct Reader<'a> {
    engine: &'a Engine,
    original: &'a Original,
    budget: Budget,
    handle: Handle,
}

impl Reader<'_> {
    /// The pointer chooses a text, the lines a part of that, and the search looks in the part.
    fn read(&self, lines: Option<String>, needle: Option<String>) -> Result<String, String> {
        let pointer = &*self.handle.pointer;
        if pointer.is_empty() {
            return self.within(&self.original.text, lines, needle);
        }
        let document = Document::read(&self.original.text)
            .ok_or("This result is not JSON, or is too large or deep. Use lines or search.")?;
        let Some(node) = document
            .root
            .at(pointer)
            .filter(|_| pointer.starts_with('/'))
        else {
            return self.range(&document, pointer).unwrap_or_else(|| {
                Err(
                    "Nothing is at this pointer. It looks like /items/0/name, or /items/20-39 \
                    for a range; items count from 0."
                        .into(),
                )
            });
        };
        let text = text_of(node);
        if lines.is_none()
            && needle.is_none()
            && node.text().is_none()
            && !node.items().is_empty()
            && !self.budget.holds(&text)
        {
            return self.items(node.items(), pointer, 0, None);
        }
        self.within(&text, lines, needle)
    }

    fn within(
        &self,
        text: &str,
        lines: Option<String>,
        needle: Option<String>,
    ) -> Result<String, String> {
        let lines = match lines {
            Some(lines) => {
                Lines::parse(&lines).ok_or("Give lines like 120-180, or 120- for the rest.")?
            }
            None => Lines::ALL,
        };
        if lines.bytes(text).is_none() {
            return Err(format!(
                "That is past the end: it has {}.",
                counted(line_count(text), "line")
            ));
        }
        let reply = match needle {
            Some(needle) => {
                let pattern = (needle.len() <= LONGEST_SEARCH)
                    .then(|| pattern(&needle))
                    .flatten();
                search(
                    text,
                    &pattern.ok_or("Search for a shorter text.")?,
                    lines,
                    self.budget,
                    &self.handle,
                )
            }
            None => page(text, lines, self.budget, &self.handle),
        };
        reply.ok_or(NO_ROOM.into())
    }

    /// A pointer that ends in a range of items, such as `/items/20-`, which is a list's cursor.
    fn range(&self, document: &Document<'_>, pointer: &str) -> Option<Result<String, String>> {
        let (list, range) = pointer.strip_prefix('/').and(pointer.rsplit_once('/'))?;
        let items = document.root.at(list)?.items();
        let (start, last) = range.split_once('-')?;
        let start = start.parse().ok().filter(|&start| start < items.len())?;
        if !last.is_empty() {
            let last = last.parse().ok().filter(|&last| last >= start)?;
            return Some(self.items(items, list, start, Some(last)));
        }
        let rule = self
            .original
            .tool
            .as_ref()
            .and_then(|tool| self.engine.rules.get(tool));
        let view = rule.and_then(|rule| View::new(document, rule, self.engine.functions));
        let page = view
            .filter(|view| view.list.as_deref() == Some(list))
            .and_then(|view| view.page(start, self.budget, &self.handle.at("")));
        Some(match page.as_ref().and_then(|page| page.text()) {
            Some(page) => Ok(page.to_owned()),
            None => self.items(items, list, start, None),
        })
    }

    /// As many whole items as fit.
    fn items(
        &self,
        items: &[Node<'_>],
        list: &str,
        start: usize,
        last: Option<usize>,
    ) -> Result<String, String> {
        let wanted = &items[start..=last.unwrap_or(usize::MAX).min(items.len() - 1)];
        let reply = self.budget.fill(|allowance| {
            largest(1..=wanted.len().min(allowance), |count| {
                let shown =
                    Node::with_gaps((start..).zip(wanted[..count].iter().cloned()), items.len());
                let mut text = String::new();
                write::value(&Node::List(shown, 0), false, &mut text);
                if count < wanted.len() {
                    let last = last.map(|last| last.to_string()).unwrap_or_default();
                    let next = self.handle.at(&format!("{list}/{}-{last}", start + count));
                    text.extend(["\n", &next.closing("More items follow", "")]);
                }
                (estimate(&text) <= allowance).then_some(text)
            })
        });
        reply.ok_or_else(|| {
            format!(
                "The item at index {start} is too large for a page of items. Read it alone, \
                with a pointer that ends in /{start}; the list has {}.",
                items.len()
            )
        })
    }
}

/// A string's own text, so that its lines can be read, and any other value as compact JSON.
fn text_of<'a>(node: &'a Node<'_>) -> Cow<'a, str> {
    match node.text() {
        Some("") | None => {
            let mut json = String::new();
            node.write_json(&mut json);
            json.into()
        }
        Some(text) => text.into(),
    }
}
