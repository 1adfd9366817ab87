//! The learner's proxy, which `just capstone` builds.

#![allow(dead_code, unused_imports, unused_variables, unreachable_pub)]

#[path = "../../../0-baseline/exercise.rs"]
mod step0;
#[path = "../../../1-compress/exercise.rs"]
mod step1;
#[path = "../../../2-filter/exercise.rs"]
mod step2;
#[path = "../../../3-trim/exercise.rs"]
mod step3;
#[path = "../../../4-batch/exercise.rs"]
mod step4;
#[path = "../../../5-final/exercise.rs"]
mod step5;
#[path = "../../../6-search/exercise.rs"]
mod step6;
#[path = "../../../7-logs/exercise.rs"]
mod step7;

use course::SECOND_PART;

fn main() -> std::process::ExitCode {
    let mut answers = capstone::answers!();
    // Steps 6 and 7 come after the capstone, so ours stand in until the learner has begun them.
    if !SECOND_PART[0].is_starter(include_str!("../../../6-search/exercise.rs")) {
        answers.bm25.weigh_occurrence = step6::weigh_occurrence;
        answers.bm25.score_word = step6::score_word;
    }
    if !SECOND_PART[1].is_starter(include_str!("../../../7-logs/exercise.rs")) {
        answers.score_line = step7::score_line;
    }
    capstone::main(answers)
}
