//! Step 0's check, on the learner's file.

#[allow(unused_imports, unused_variables, unreachable_pub)]
#[path = "../../0-baseline/exercise.rs"]
mod exercise;

fn main() -> std::process::ExitCode {
    course::run(async {
        let report = course::checks::step0(exercise::request_cost).await;
        course::checks::added_tool(report, exercise::on_call_tool, exercise::on_call).await
    })
}
