//! `just wire`, with the tool of the learner's step 0.

#![allow(dead_code, unused_imports, unused_variables, unreachable_pub)]

#[path = "../../../0-baseline/exercise.rs"]
mod step0;

fn main() -> std::process::ExitCode {
    capstone::wire::main(step0::on_call_tool, step0::on_call)
}
