//! Step 7's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../7-logs/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(course::checks::step7(exercise::score_line))
}
