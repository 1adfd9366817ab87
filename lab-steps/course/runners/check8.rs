//! Step 8's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../8-cache/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(course::checks::step8(
        exercise::bill,
        exercise::SMALLEST_CUT_THAT_PAYS,
    ))
}
