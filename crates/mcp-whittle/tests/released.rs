//! Files of every stored format, as the first release wrote or read them, open whole.
//!
//! The files in `released/` are never regenerated: they stand for what users have on their disks.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// What the command prints, in a copy of the released files.
fn output_of(arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    for file in released.read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_mcp-whittle"))
        .args(arguments)
        .current_dir(&folder)
        .env("WHITTLE_CACHE", folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn json_of(arguments: &[&str]) -> Value {
    serde_json::from_str(&output_of(&[arguments, &["--json"]].concat())).unwrap()
}

#[test]
fn settings_still_apply() {
    let audit = json_of(&["audit", "--settings", "whittle.toml"]);
    assert_eq!(audit["all_stages"]["hidden"], 1, "one tool is denied");
}

#[test]
fn the_ledger_keeps_its_spend() {
    let report = output_of(&["report", "--spend", "--settings", "whittle.toml"]);
    let row: Vec<_> = report.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..4], ["2026-12-26", "local/m", "2", "1,000"]);
    assert_eq!(row.last(), Some(&"$0.0200"));
}

#[test]
fn a_stopped_plan_resumes_with_its_inputs_and_results() {
    let report = json_of(&["chain", "plan.toml", "--resume", "--accept", "security"]);
    assert_eq!(report["done"], true);
    assert_eq!(report["steps"].as_array().unwrap().len(), 7);
}

#[test]
fn metrics_of_a_run_and_of_the_proxy_are_reported() {
    let report = output_of(&["report", "metrics.jsonl"]);
    for figure in ["76a121b1", "get_ci_status", "1,064", "446"] {
        assert!(report.contains(figure), "{figure} is not in\n{report}");
    }
}

#[test]
fn sessions_of_a_run_and_of_the_proxy_replay() {
    let server = env!("CARGO_BIN_EXE_mcp-whittle");
    let replayed = output_of(&[
        "replay",
        "sessions.jsonl",
        "--json",
        "--",
        server,
        "demo-server",
    ]);
    let replayed: Value = serde_json::from_str(&replayed).unwrap();
    assert_eq!(replayed["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(replayed["requests_before"], 4);
}

#[test]
fn a_suite_passes() {
    let report = output_of(&["eval", "suite.toml"]);
    assert!(
        report.contains("why-it-failed") && !report.contains("FAIL"),
        "{report}"
    );
}
