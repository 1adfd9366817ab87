//! Step 7: score a line of a log. Check your work with `just check 7`.

use trim::LogLine;

/// How strongly a line suggests that it tells why a run failed. The weights are yours to choose.
///
/// The stage has already read the line. These fields of it are `true` or `false`:
/// - `failure`: it has a word such as "error", "failed" or "panic";
/// - `headline`: that word is a label, as in "error: no such file", and not said in passing;
/// - `symptom`: it has a word such as "expected", "refused" or "timeout";
/// - `location`: it names a file and a line;
/// - `warning`, `success`: it is marked as a warning, or as something that passed.
///
/// And these are of type `f32`:
/// - `alike`: how many lines differ from it only in their numbers, itself included;
/// - `distance`: how many different lines come after it.
pub fn score_line(line: &LogLine) -> f32 {
    // TODO: this is the test of step 3, to which every "error" is as good as any other.
    if line.failure { 1.0 } else { 0.0 }
}
