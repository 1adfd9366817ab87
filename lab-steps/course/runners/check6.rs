//! Step 6's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../6-search/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(course::checks::step6(
        exercise::weigh_occurrence,
        exercise::score_word,
    ))
}
