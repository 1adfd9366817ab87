//! One text: see what kind it is, re-encode what can be, and omit the least that meets the budget.

use std::borrow::Cow;

use tool_model::Tokenizer;

use crate::budget::{Budget, is_smaller};
use crate::focus::Focus;
use crate::json::{Document, Node, write};
use crate::kind::Kind;
use crate::marker::Handle;
use crate::page::{Lines, page};
use crate::rule::{self, Functions, View};
use crate::settings::Rule;
use crate::table::Table;
use crate::{document, log, snapshot};

/// A text of no more bytes passes untouched, and the tokenizer is not even loaded.
pub(crate) const SMALL: usize = 1_024;

/// The budgets when the user gives none.
const JSON_TOKENS: usize = 1_000;
const TEXT_TOKENS: usize = 1_200;
/// Where only facts are left to cut: the rows of a table, or the fields of one wide record.
const DENSE_TOKENS: usize = 1_800;
const SOURCE_TOKENS: usize = 10_000;
/// A tool's own entry decides what is shown. This only stops one that lets a flood through.
pub(crate) const ENTRY_TOKENS: usize = 25_000;

/// What became of a text.
pub(crate) enum Shortened {
    Whole,
    /// Nothing is left out.
    Reencoded(String),
    /// Something is, so the original has to be stored.
    Omitted(String),
}

impl Shortened {
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Whole => None,
            Self::Reencoded(text) | Self::Omitted(text) => Some(text),
        }
    }

    fn after(self, opening: &str, whole: &str) -> Self {
        match self {
            Self::Whole => Self::Reencoded(format!("{opening}\n{whole}")),
            Self::Reencoded(text) => Self::Reencoded(format!("{opening}\n{text}")),
            Self::Omitted(text) => Self::Omitted(format!("{opening}\n{text}")),
        }
    }
}

/// A budget has no room for the marker that says what was left out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a budget of {0} tokens has no room for a marker: give a larger one")]
#[non_exhaustive]
pub struct BudgetTooSmall(usize);

/// What a model would be given for `text`, in at most `max_tokens` or else its kind's budget.
///
/// Nothing is stored, so the markers only say what is left out.
pub fn trim_text(
    text: &str,
    max_tokens: Option<usize>,
    tokenizer: Tokenizer,
) -> Result<Cow<'_, str>, BudgetTooSmall> {
    let job = Job {
        max_tokens,
        tokenizer,
        ..Job::default()
    };
    match job
        .run(text)
        .ok_or(BudgetTooSmall(max_tokens.unwrap_or_default()))?
    {
        Shortened::Whole => Ok(text.into()),
        Shortened::Reencoded(text) | Shortened::Omitted(text) => Ok(text.into()),
    }
}

/// `text` with its JSON re-encoded and nothing left out, or as it is if that saves nothing.
pub fn lossless(text: &str, tokenizer: Tokenizer) -> Cow<'_, str> {
    let reencoded = Document::read(text).map(|document| document.reencoded());
    let smaller = reencoded.filter(|reencoded| is_smaller(reencoded, text, tokenizer));
    smaller.map_or(text.into(), Cow::Owned)
}

/// All that is known about a text, apart from the text.
#[derive(Clone, Default)]
pub(crate) struct Job<'a> {
    /// The user's limit, which is also the size to aim for.
    pub(crate) max_tokens: Option<usize>,
    /// A limit that comes from the client, or from sharing a reply.
    pub(crate) ceiling: Option<usize>,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) handle: Handle,
    pub(crate) rule: Option<&'a Rule>,
    pub(crate) functions: Functions,
    /// It is an error's message.
    pub(crate) failed: bool,
    /// It was read from a file that people edit.
    pub(crate) source_file: bool,
    pub(crate) focus: Focus,
}

impl Job<'_> {
    /// Nothing, if the budget has no room for a marker.
    pub(crate) fn run(&self, text: &str) -> Option<Shortened> {
        if let Some(shortened) = self.rule.and_then(|rule| self.by_entry(text, rule)) {
            return Some(shortened);
        }
        let is_spared = text.len() <= SMALL || self.source_file;
        if is_spared && self.budget(SOURCE_TOKENS).holds(text) {
            return Some(Shortened::Whole);
        }
        match Document::read(text) {
            Some(document) => self.json(&document, text),
            None => self.plain(text),
        }
    }

    /// The room for a text that would like `aim` tokens. The user's own limit replaces the aim.
    pub(crate) fn budget(&self, aim: usize) -> Budget {
        let tokens = self
            .max_tokens
            .unwrap_or(aim)
            .min(self.ceiling.unwrap_or(usize::MAX));
        Budget::new(tokens, self.tokenizer)
    }

    /// Whether showing `shorter` is expected to cost less than showing `original`, if the model
    /// reads the original back with a chance of `risk`. An original over the limit has to be cut.
    #[allow(dead_code)]
    pub(crate) fn pays(&self, original: &str, shorter: &str, risk: f64) -> bool {
        let shown = self.tokenizer.count(shorter) as f64;
        let even = ((shown + risk * 1_500.0) / (1.0 - risk)) as usize;
        let even = even.min(self.budget(usize::MAX).tokens);
        !Budget::new(even, self.tokenizer).holds(original)
    }

    /// The text as it is, if it fits and `shortened` is no smaller.
    fn never_worse(&self, shortened: Shortened, original: &str) -> Shortened {
        match shortened.text() {
            Some(text) if is_smaller(text, original, self.tokenizer) => shortened,
            _ => Shortened::Whole,
        }
    }

    /// Nothing, if the entry does not speak of this text or cannot meet the budget.
    fn by_entry(&self, text: &str, rule: &Rule) -> Option<Shortened> {
        let budget = self.budget(ENTRY_TOKENS);
        let cut = |log: &str, handle: &Handle| {
            // An error's message is no log, unless it looks like one.
            let rule = rule
                .log
                .filter(|_| !self.failed || Kind::of(log) == Kind::Log)?;
            Some(rule::log(log, rule, self.functions, handle))
        };
        let shortened = match Document::read(text) {
            None => cut(text, &self.handle)?,
            Some(document) => match document
                .main_text(text.len())
                .filter(|_| rule.log.is_some())
            {
                Some((pointer, log)) => {
                    cut(log, &self.handle.at(&pointer))?.after(&envelope(&document, &pointer), log)
                }
                None if document.several && rule.log.is_some() => cut(text, &self.handle)?,
                None if self.failed => return None,
                None => {
                    View::new(&document, rule, self.functions)?.page(0, budget, &self.handle)?
                }
            },
        };
        budget
            .holds(shortened.text().unwrap_or(text))
            .then(|| self.never_worse(shortened, text))
    }

    fn json(&self, document: &Document<'_>, text: &str) -> Option<Shortened> {
        let is_source = self.max_tokens.is_none() && document.holds_source(text.len());
        let budget = self.budget(if is_source {
            SOURCE_TOKENS
        } else {
            JSON_TOKENS
        });
        if let Some(reencoded) = document.reencoded_within(budget) {
            return Some(self.never_worse(Shortened::Reencoded(reencoded), text));
        }
        if budget.holds(text) {
            return Some(Shortened::Whole);
        }
        self.text_in_json(document, text, budget).or_else(|| {
            let last_resort = self.budget(budget.tokens.max(DENSE_TOKENS));
            document
                .shorten(budget, last_resort, &self.handle)
                .or_else(|| page(text, Lines::ALL, budget, &self.handle))
                .map(Shortened::Omitted)
        })
    }

    /// JSON that only wraps a log or a file: the wrapping, and then that text by its own kind.
    fn text_in_json(
        &self,
        document: &Document<'_>,
        text: &str,
        budget: Budget,
    ) -> Option<Shortened> {
        let (pointer, inner) = document.main_text(text.len())?;
        let envelope = envelope(document, &pointer);
        Budget::new(budget.tokens / 3, self.tokenizer)
            .holds(&envelope)
            .then_some(())?;
        let job = Job {
            max_tokens: budget
                .tokens
                .checked_sub(self.tokenizer.count(&envelope) + 2),
            handle: self.handle.at(&pointer),
            ..self.clone()
        };
        let shortened = job.plain(inner)?.after(&envelope, inner);
        budget.holds(shortened.text()?).then_some(shortened)
    }

    fn plain(&self, text: &str) -> Option<Shortened> {
        if let Some(shortened) = snapshot::shorten(text, self) {
            return Some(shortened);
        }
        let kind = if self.source_file {
            Kind::Source
        } else {
            Kind::of(text)
        };
        let table = (kind != Kind::Source).then(|| Table::read(text)).flatten();
        if kind != Kind::Log
            && table.is_none()
            && !self.source_file
            && let Some(shortened) = document::shorten(text, self)
        {
            return Some(shortened);
        }
        let budget = self.budget(match (kind, &table) {
            (Kind::Source, _) => SOURCE_TOKENS,
            (_, Some(_)) => DENSE_TOKENS,
            _ => TEXT_TOKENS,
        });
        // Reading on costs a request, which the last few lines are not worth.
        if self.budget(budget.tokens + budget.tokens / 8).holds(text) {
            return Some(match kind == Kind::Log && text.contains('\x1b') {
                true => self.never_worse(Shortened::Omitted(log::tidy(text, &self.handle)), text),
                false => Shortened::Whole,
            });
        }
        let thinned = match (kind, table) {
            (_, Some(table)) => table.shorten(budget, &self.handle),
            (Kind::Log, _) => log::shorten(text, budget, self),
            _ => None,
        };
        thinned
            .or_else(|| page(text, Lines::ALL, budget, &self.handle))
            .map(Shortened::Omitted)
    }
}

/// The document without the string at `pointer`.
fn envelope(document: &Document<'_>, pointer: &str) -> String {
    write::document(
        document,
        &document.root.replaced(pointer, Node::Below),
        document.after,
    )
}
