//! Step 0: count what a request costs. Check your work with `just check 0`.

use baseline::ON_CALL;
use serde_json::{Value, json};
use tool_model::{Cost, Message, Outcome, Tokenizer, Tool};

/// What one model request costs. A model remembers nothing, so each request carries everything.
///
/// `tokenizer.count(text)` counts a text, and `tokenizer.count_definitions(tools)` a tool list.
/// A `Message` is `User(text)`, `Assistant(text)`, `Call(call)` or `Result(text)`, and
/// `call.text()` is a call as the model wrote it.
pub fn request_cost(
    tokenizer: Tokenizer,
    system: &str,
    tools: &[Tool],
    history: &[Message],
) -> Cost {
    // TODO (part 1): replace each 0.
    Cost {
        requests: 1,
        // The tool list.
        definitions: 0,
        // What the tools have answered so far.
        results: 0,
        // The system prompt, and every other message.
        rest: 0,
    }
}

/// The definition of `get_on_call`, as `tools/list` gives it.
///
/// The tool takes one argument, `team`, which is a string and is required. It changes nothing.
pub fn on_call_tool() -> Tool {
    // TODO (part 2): describe the tool, finish its schema, and mark it as one that only reads.
    let schema = json!({"type": "object"});
    Tool::new("get_on_call", "", schema)
}

/// Answers a `tools/call` of `get_on_call`.
///
/// `ON_CALL` is a list of `(team, handle)` pairs, and `arguments["team"] == "infra"` compares an
/// argument with a text. Give `Outcome::success(text)`, or `Outcome::failure(text)` for a wrong call.
pub fn on_call(arguments: &Value) -> Outcome {
    // TODO (part 2): look the team up.
    Outcome::failure("this tool is not written yet")
}
