//! Step 10: keep to a rate and a budget. Check your work with `just check 10`.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use agent_core::Window;

/// Takes `tokens` from a `limit` of tokens a minute, or says when to look again.
///
/// `window.used` counts the tokens of the last minute, and those of requests under way.
/// `window.leaving` is a heap of `Reverse((when, tokens))`, whose `peek()` is the lot that leaves
/// the window first. The caller adds to it, once it knows what a request really used.
///
/// Look again when the next lot leaves, or in a minute if there is none.
pub fn reserve(window: &mut Window, now: Instant, tokens: u64, limit: u64) -> Result<(), Instant> {
    // TODO (part 1): this lets everything through.
    Ok(())
}

/// The position of the model that gets the next request, or `None` if the budget allows none.
///
/// `prices` has the most that the request can cost on each model, in the user's order, and
/// `preferred` is that price on the user's first choice. This step's page has the table to follow.
pub fn choose_model(prices: &[i64], preferred: i64, spent: i64, budget: i64) -> Option<usize> {
    // TODO (part 2): this spends without end.
    Some(0)
}
