//! A whole outcome: its text blocks, its structured content, and the originals of both.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};
use tool_model::{Block, Outcome, Tokenizer};

use crate::budget::{Budget, is_smaller};
use crate::marker::Handle;
use crate::rule::Functions;
use crate::settings::{MIN_TOKENS, Rule, Settings};
use crate::store::Store;
use crate::text::{Job, SMALL, Shortened};
use crate::{RESULT_ID, read_more};

/// What a call tells about its result.
#[derive(Default)]
pub(crate) struct Origin {
    /// The tool, if it has an entry.
    pub(crate) tool: Option<String>,
    pub(crate) source_file: bool,
}

/// The part of the stage that does not wait, and so can work on another thread.
#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) max_tokens: Option<usize>,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) rules: BTreeMap<String, Rule>,
    pub(crate) functions: Functions,
    pub(crate) store: Arc<Store>,
    /// What `read_more` is called in the latest list of tools.
    reader: Arc<Mutex<String>>,
}

impl Engine {
    pub(crate) fn new(settings: Settings, tokenizer: Tokenizer) -> Self {
        let capacity = settings.store_mib.saturating_mul(1 << 20);
        Self {
            max_tokens: settings.max_tokens.map(|tokens| tokens.max(MIN_TOKENS)),
            tokenizer,
            rules: settings.tools,
            functions: Functions {
                score_line: settings.score_line,
                ..Functions::default()
            },
            store: Arc::new(Store::new(capacity, settings.secret_ids)),
            reader: Arc::new(Mutex::new(read_more::NAME.into())),
        }
    }

    pub(crate) fn reader(&self) -> std::sync::MutexGuard<'_, String> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn handle(&self, id: &str) -> Handle {
        Handle {
            stored: Some((self.reader().clone(), id.to_owned())),
            pointer: String::new(),
        }
    }

    /// Whether its size in bytes alone shows that there is nothing to do.
    pub(crate) fn is_small(&self, outcome: &Outcome) -> bool {
        // A token has at least one byte.
        let small = self.max_tokens.map_or(SMALL, |tokens| tokens.min(SMALL));
        let texts = outcome.content.iter().filter_map(Block::text);
        let fits = |value| serde_json::to_writer(&mut [0; SMALL][..small], value).is_ok();
        texts.map(|text| text.len() + 1).sum::<usize>() <= small + 1
            && outcome.structured_content.as_ref().is_none_or(fits)
    }

    /// If anything goes wrong, the original goes through.
    pub(crate) fn shorten(&self, outcome: Outcome, origin: &Origin) -> Outcome {
        match catch_unwind(AssertUnwindSafe(|| self.shortened(&outcome, origin))) {
            Ok(shortened) => shortened.unwrap_or(outcome),
            Err(_) => {
                tracing::warn!("trimming a result failed, so it passes whole");
                outcome
            }
        }
    }

    fn shortened(&self, outcome: &Outcome, origin: &Origin) -> Option<Outcome> {
        let texts: Vec<_> = outcome.content.iter().filter_map(Block::text).collect();
        let structured = outcome.structured_content.as_ref();
        let text: Cow<'_, str> = match texts[..] {
            [] => structured?.to_string().into(),
            [only] => only.into(),
            _ => texts.join("\n").into(),
        };
        let job = Job {
            max_tokens: self.max_tokens,
            tokenizer: self.tokenizer,
            handle: Handle::default(),
            rule: origin.tool.as_ref().and_then(|tool| self.rules.get(tool)),
            functions: self.functions,
            failed: outcome.failed(),
            source_file: origin.source_file,
            ..Job::default()
        };
        let new_text = self.run(&job, &text, origin);

        // A client shows the text when there is no structured content, so a copy can simply go.
        let new_structured =
            structured.and_then(|value| match texts.is_empty() || repeats(value, &text) {
                true => (new_text.is_some() || !self.holds(value)).then_some(None),
                false => self.structured(value, &job, origin).map(Some),
            });
        if new_text.is_none() && new_structured.is_none() {
            return None;
        }

        let mut shortened = Outcome::default();
        (shortened.is_error, shortened.other) = (outcome.is_error, outcome.other.clone());
        let mut id = None;
        shortened.structured_content = match new_structured {
            None => structured.cloned(),
            Some(new) => new.map(|(value, its_id)| {
                id = its_id;
                value
            }),
        };
        shortened.content = match new_text {
            None => outcome.content.clone(),
            Some((text, its_id)) => {
                id = its_id.or(id);
                with_text(&outcome.content, text)
            }
        };
        Some(match id {
            Some(id) => with_id(shortened, &id),
            None => shortened,
        })
    }

    /// The shorter text, and the id of its original if it leaves something out.
    fn run(&self, job: &Job<'_>, text: &str, origin: &Origin) -> Option<(String, Option<String>)> {
        let tool = origin.tool.as_deref();
        let id = self.store.id(text, tool);
        let job = Job {
            handle: self.handle(&id),
            ..job.clone()
        };
        match job.run(text) {
            Some(Shortened::Whole) => None,
            Some(Shortened::Reencoded(shorter)) => Some((shorter, None)),
            Some(Shortened::Omitted(shorter)) if self.store.put(&id, text, tool) => {
                Some((shorter, Some(id)))
            }
            Some(Shortened::Omitted(_)) => {
                let bytes = text.len();
                tracing::warn!(
                    "a result of {bytes} bytes cannot be stored, so it passes whole: raise `store_mib`"
                );
                None
            }
            None => {
                tracing::warn!("the budget has no room for a marker, so a result passes whole");
                None
            }
        }
    }

    /// Structured content that says something of its own, as `{"text": …}`.
    fn structured(
        &self,
        value: &Value,
        job: &Job<'_>,
        origin: &Origin,
    ) -> Option<(Value, Option<String>)> {
        let json = value.to_string();
        // Inside a JSON string the text needs escapes, which count too.
        for percent in [100, 90, 75, 55] {
            let max_tokens = self.max_tokens.map(|tokens| tokens / 100 * percent);
            let (text, id) = self.run(
                &Job {
                    max_tokens,
                    ..job.clone()
                },
                &json,
                origin,
            )?;
            let wrapped = json!({"text": text});
            if self.holds(&wrapped) {
                return is_smaller(&wrapped.to_string(), &json, self.tokenizer)
                    .then_some((wrapped, id));
            }
        }
        None
    }

    /// Whether it is within the user's budget, if there is one.
    fn holds(&self, value: &Value) -> bool {
        let holds = |tokens| Budget::new(tokens, self.tokenizer).holds(&value.to_string());
        self.max_tokens.is_none_or(holds)
    }
}

/// Whether structured content says what the text says, as such or as its only field.
fn repeats(structured: &Value, text: &str) -> bool {
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    let inner = only_field
        .and_then(|fields| fields.values().next())
        .unwrap_or(structured);
    if inner == text {
        return true;
    }
    let values = serde_json::Deserializer::from_str(text).into_iter();
    match values.collect::<Result<Vec<Value>, _>>().as_deref() {
        Ok([only]) if only == structured || only == inner => true,
        // Some servers give each item of a list a block of its own.
        Ok(several) => inner.as_array().is_some_and(|items| items == several),
        Err(_) => false,
    }
}

/// The blocks with `text` in place of all their text, where the first text was.
fn with_text(blocks: &[Block], text: String) -> Vec<Block> {
    let mut text = Some(text);
    let mut kept = Vec::new();
    for block in blocks {
        if block.text().is_none() {
            kept.push(block.clone());
        } else if let Some(text) = text.take() {
            let mut new = Block::from_text(text);
            let others = block.0.iter().filter(|(key, _)| *key != "text");
            new.0
                .extend(others.map(|(key, value)| (key.clone(), value.clone())));
            kept.push(new);
        }
    }
    kept.extend(text.map(Block::from_text));
    kept
}

pub(crate) fn with_id(mut outcome: Outcome, id: &str) -> Outcome {
    let meta = outcome.other.entry("_meta").or_insert(Value::Null);
    if meta.is_object() || meta.is_null() {
        meta[RESULT_ID] = id.into();
    }
    outcome
}
