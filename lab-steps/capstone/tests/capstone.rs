//! The capstone's programs, run as processes.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_starter-proxy");

/// The exit code, and all that was printed.
fn run(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(PROGRAM)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

/// The figures of a row of the day's table: without a proxy, with the learner's, and with ours.
fn row(report: &str, label: &str) -> [f64; 3] {
    let line = report.lines().find_map(|line| line.strip_prefix(label));
    let line = line.unwrap_or_else(|| panic!("no `{label}` in:\n{report}"));
    let figures = line
        .split_whitespace()
        .map(|cell| cell.replace([',', '%'], "").parse().unwrap());
    figures.collect::<Vec<_>>().try_into().unwrap()
}

/// What `just wire` would show of a call to the program.
fn exchange(arguments: &[&str], tool: &str, call: Value) -> String {
    let mut shown = Vec::new();
    capstone::wire::show(
        &mut shown,
        Command::new(PROGRAM).args(arguments),
        tool,
        call,
    )
    .unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn the_starters_fail_and_save_less() {
    let (code, report) = run(&["--play"]);
    assert_eq!(code, 1, "{report}");
    assert!(
        report.contains("Still missing: steps 0, 1, 2, 3, 4 and 5."),
        "{report}"
    );
    assert!(!report.contains("claude mcp add"), "{report}");
    let [_, yours, ours] = row(&report, "input tokens");
    assert!(yours > 1.1 * ours, "{report}");
}

#[test]
fn the_solutions_pass_and_lose_no_fact() {
    let (code, report) = run(&["--ours", "--play"]);
    assert_eq!(code, 0, "{report}");
    assert_eq!(row(&report, "facts that were lost"), [0.0; 3]);
    let [direct, yours, ours] = row(&report, "input tokens");
    assert!(yours == ours && ours < direct / 2.0, "{report}");
    let (figures, advice) = report.split_once("Your proxy is done.").unwrap();
    assert!(advice.contains("claude mcp add my-proxy -- ") && advice.contains("starter-proxy"));
    insta::assert_snapshot!("day", figures.trim_end());
}

#[test]
fn the_wire_shows_a_greeting_a_list_and_a_call() {
    let shown = exchange(
        &["--toolkit"],
        "get_repository",
        json!({"repo": "acme/storefront"}),
    );
    insta::assert_snapshot!("wire", shown.trim_end());
}

#[test]
fn a_task_hides_tools_by_the_learners_choice() {
    let lists_logs = |flags: &[&str]| {
        let flags = [flags, &["--task", "triage the bugs"]].concat();
        exchange(&flags, "get_deployment_logs", json!({})).contains("inputSchema")
    };
    assert!(lists_logs(&[]), "the starter chooses no group");
    assert!(!lists_logs(&["--ours"]));
}

#[test]
fn another_server_gets_its_own_settings_and_not_the_toolkits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("whittle.toml");
    let (file, server) = (path.to_str().unwrap(), ["--", PROGRAM, "--toolkit"]);
    let listed = |flags: &[&str]| {
        exchange(
            &[&["--ours"], flags, &server].concat(),
            "search_code",
            json!({}),
        )
    };
    assert!(!listed(&[]).contains("Search the default branch's code"));

    fs::write(
        &path,
        "\u{feff}[compress.overrides]\r\nsearch_code = \"Grep it.\"\r\n",
    )
    .unwrap();
    assert!(listed(&["--settings", file]).contains("Grep it."));
    fs::write(&path, "wrties = []").unwrap();
    let (code, error) = run(&["--settings", file]);
    assert!(
        code == 2 && error.contains("unknown field `wrties`"),
        "{error}"
    );
}
