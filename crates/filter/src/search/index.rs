//! The index: a line for each hidden tool, so that the model can call one without a search.
//!
//! ```text
//! create_issue(repo, title) Always confirm with the user first.
//! ```

use std::collections::HashSet;

use tool_model::Tool;

use crate::rules::rules_of;

/// A longer rule costs more on every request than the one request that would show it when needed.
const LONGEST_RULE: usize = 320;

/// How much each line says, from the most to the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Rules,
    Parameters,
    Names,
}

#[derive(Default)]
pub(crate) struct Index {
    /// The lines of the tools that only read, which `call_read_only` lists.
    pub(super) reads: String,
    /// The lines of the others, which `call_tool` lists.
    pub(super) writes: String,
    /// Whether the lines give the required parameters.
    pub(super) has_parameters: bool,
    with_rules: HashSet<String>,
}

impl Index {
    /// The fullest index of `tools` that fits in `max_bytes`, if their names alone do.
    pub(crate) fn new(tools: &[&Tool], max_bytes: usize) -> Option<Self> {
        let details = [Detail::Rules, Detail::Parameters, Detail::Names];
        (details.into_iter()).find_map(|detail| Self::within(tools, detail, max_bytes))
    }

    fn within(tools: &[&Tool], detail: Detail, max_bytes: usize) -> Option<Self> {
        let mut index = Self {
            has_parameters: detail <= Detail::Parameters,
            ..Self::default()
        };
        for tool in tools {
            let mut line = tool.name.clone();
            if index.has_parameters {
                let required = tool.input_schema["required"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let required: Vec<_> = required.filter_map(|name| name.as_str()).collect();
                line += &format!("({})", required.join(", "));
            }
            if detail == Detail::Rules
                && let Some(rules) = rules_of(tool).filter(|rules| rules.len() <= LONGEST_RULE)
            {
                line += &format!(" {rules}");
                index.with_rules.insert(tool.name.clone());
            }
            let lines = if tool.is_read_only() {
                &mut index.reads
            } else {
                &mut index.writes
            };
            // A line break in a name must not pass for another tool's line.
            lines.extend(["\n", &line.replace(['\n', '\r'], " ")]);
            if index.reads.len() + index.writes.len() > max_bytes {
                return None;
            }
        }
        Some(index)
    }

    /// Whether this tool's line gives its rules.
    pub(crate) fn shows_rules_of(&self, name: &str) -> bool {
        self.with_rules.contains(name)
    }
}
