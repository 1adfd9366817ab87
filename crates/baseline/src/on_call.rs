//! `get_on_call`, the thirteenth tool, which the learner adds in step 0.

use serde_json::{Value, json};
use tool_model::{Outcome, Tool};

/// Each team, and the handle of whoever is on call for it.
pub const ON_CALL: &[(&str, &str)] = &[
    ("storefront", "frontend-dev"),
    ("payments", "payments-dev"),
    ("infra", "platform-dev"),
];

/// The definition of `get_on_call`, as `tools/list` gives it.
pub fn on_call_tool() -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {"team": {"type": "string"}},
        "required": ["team"]
    });
    Tool::new("get_on_call", "Get who is on call for a team.", schema).with_read_only(true)
}

/// Answers a `tools/call` of `get_on_call`.
pub fn on_call(arguments: &Value) -> Outcome {
    match ON_CALL.iter().find(|(team, _)| arguments["team"] == *team) {
        Some((_, handle)) => Outcome::success(*handle),
        None => {
            // A model reads a failure, so it says what would have worked.
            let teams: Vec<_> = ON_CALL.iter().map(|(team, _)| *team).collect();
            Outcome::failure(format!("`team` must be one of {}", teams.join(", ")))
        }
    }
}
