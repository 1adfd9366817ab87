//! Step 9's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../9-loop/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(course::checks::step9(exercise::run_loop))
}
