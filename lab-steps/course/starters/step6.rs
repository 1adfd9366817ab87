//! Step 6: score a tool for a query. Check your work with `just check 6`.

use filter::bm25::{LENGTH_PENALTY, SATURATION};

/// What one occurrence of a word in a field adds to that word's count in a tool.
///
/// A field is a part of a definition, such as its name. This one has `length` words, and the same
/// field has `mean_length` on average over all the tools. The formula is on this step's page.
pub fn weigh_occurrence(field_weight: f32, length: f32, mean_length: f32) -> f32 {
    // TODO (part 1): this treats every field alike.
    1.0
}

/// What a word of the query adds to the score of a tool that has it.
///
/// `count` is the sum of its weighed occurrences in that tool. Of all the `tools`,
/// `tools_with_word` have it. For the natural logarithm, `f32` has `ln()`.
pub fn score_word(count: f32, tools_with_word: usize, tools: usize) -> f32 {
    // TODO (part 2): this only counts.
    count
}
