//! Step 10's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../10-limits/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(course::checks::step10(
        exercise::reserve,
        exercise::choose_model,
    ))
}
