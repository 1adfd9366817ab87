//! The capstone as the tests run it: made of the starters, or with `--ours` of the solutions.

#![allow(unused_imports, unused_variables, unreachable_pub)]

#[path = "../../../course/starters/step0.rs"]
mod step0;
#[path = "../../../course/starters/step1.rs"]
mod step1;
#[path = "../../../course/starters/step2.rs"]
mod step2;
#[path = "../../../course/starters/step3.rs"]
mod step3;
#[path = "../../../course/starters/step4.rs"]
mod step4;
#[path = "../../../course/starters/step5.rs"]
mod step5;

fn main() -> std::process::ExitCode {
    capstone::main(capstone::answers!())
}
