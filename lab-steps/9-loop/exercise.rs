//! Step 9: write the agent's loop. Check your work with `just check 9`.

use agent_core::{Conversation, Reply, ToolResult, wrap_up};
use tool_model::Outcome;

/// Asks the model, runs its calls, and asks again, at most `budget` times.
///
/// It gives the conversation's ending, or `None` if the budget ran out first.
///
/// - `conversation.ask().await` is the model's next reply.
/// - Each of a reply's calls has an `id`, and a `call` that is `Ok(call)` or `Err(why)`.
/// - `conversation.run(calls).await` runs a `Vec` of calls, and gives their outcomes in order.
/// - `conversation.respond(results, note)` takes a `ToolResult { id, outcome }` for each id.
/// - `wrap_up(used, budget)` is the note for a model that has used so many replies, if it needs one.
pub async fn run_loop<C: Conversation>(conversation: &mut C, budget: usize) -> Option<C::Ending> {
    // TODO: this asks once, and runs nothing.
    match conversation.ask().await {
        Reply::Ends(ending) => Some(ending),
        Reply::Calls(uses) => None,
    }
}
