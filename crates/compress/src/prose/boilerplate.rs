//! The rule for boilerplate: prose that was stamped on many tools, and says nothing about one.
//!
//! A model may be shown one tool alone, so a rule or a format stays in every tool that states it.

use std::collections::{HashMap, HashSet};

use tool_model::Tool;

use super::english::{Vocabulary, is_english, may_state_rule, stems};
use super::sentences;
use crate::schema::{Parameter, walk};

/// A sentence is boilerplate once this many tools have it.
const MANY_TOOLS: usize = 3;

/// What a sentence about the product or its makers talks of.
static BRANDING: Vocabulary = Vocabulary::new(
    "part powered provided built maintained developed brought made belongs suite toolkit platform
     documentation docs visit website feedback enjoy thank welcome seamless powerful",
);

/// The sentences that many tools share.
pub(crate) struct Repeated(HashSet<String>);

impl Repeated {
    pub(crate) fn find(tools: &mut [Tool]) -> Self {
        let mut counts: HashMap<String, usize> = HashMap::new();
        for tool in tools.iter_mut().filter(|tool| !tool.is_ours()) {
            let mut own = HashSet::new();
            let mut note = |text: &str| {
                own.extend(sentences::split(text).iter().map(|s| s.text.to_owned()));
            };
            note(tool.description.as_deref().unwrap_or_default());
            walk(&mut tool.input_schema, &mut |schema, _| {
                note(
                    schema
                        .get("description")
                        .and_then(|d| d.as_str())
                        .unwrap_or_default(),
                );
            });
            for sentence in own {
                *counts.entry(sentence).or_default() += 1;
            }
        }
        counts.retain(|sentence, tools| *tools >= MANY_TOOLS && !may_state_rule(sentence));
        Self(counts.into_keys().collect())
    }

    /// Whether `sentence` is a shared remark about the product.
    pub(crate) fn is_branding(&self, sentence: &str) -> bool {
        self.0.contains(sentence) && is_english(sentence) && BRANDING.occurs_in(sentence)
    }

    /// Whether `sentence` is a shared label with an aside that many other tools do without.
    pub(crate) fn is_padded_label(&self, sentence: &str, parameter: Parameter) -> bool {
        let label = sentence.split_once(" (").map(|parts| parts.0);
        self.0.contains(sentence)
            && sentence.ends_with(')')
            && label.is_some_and(|label| self.0.contains(label))
            && stems(parameter.name).all(|word| stems(sentence).any(|s| s == word))
    }
}

/// Whether `line` gives an HTTP status its standard meaning, as generators from OpenAPI do.
pub(crate) fn is_stock_status(line: &str) -> bool {
    const STATUSES: &[(&str, &str)] = &[
        ("200", "ok"),
        ("200", "success"),
        ("200", "successful response"),
        ("400", "bad request"),
        ("401", "unauthorized"),
        ("403", "forbidden"),
        ("404", "not found"),
        ("422", "validation error"),
        ("500", "internal server error"),
    ];
    sentences::field(line).is_some_and(|(code, meaning)| {
        let meaning = meaning.trim_end_matches('.').to_lowercase();
        (STATUSES.iter()).any(|status| status.0 == code && (status.1 == meaning || code == meaning))
    })
}
