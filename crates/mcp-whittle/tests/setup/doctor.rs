//! `doctor` finds each way that an installation breaks, and says how to mend it.

use serde_json::{Value, json};

use crate::home::{Home, PROGRAM, toolkit};

#[test]
fn a_sound_installation_passes() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"ops": toolkit()}}),
    );
    assert!(home.run("doctor", 0).contains("mcp-whittle install cursor"));
    home.run("install cursor claude-code --yes", 0);
    let printed = home.run("doctor", 0);
    assert!(
        printed.contains("`ops` starts, and lists 12 tools"),
        "{printed}"
    );
    assert!(
        printed.contains("the hook is in place") && !printed.contains("note"),
        "{printed}"
    );
}

#[test]
fn each_fault_is_named() {
    let (settings, servers) = (".claude/settings.json", ".claude.json");
    let absent = json!({"command": "no-such-server", "args": ["hunter2"]});
    for (file, field, value, advice) in [
        (settings, "hooks", Value::Null, "the hook is missing"),
        (settings, "disableAllHooks", true.into(), "disableAllHooks"),
        (
            settings,
            "permissions",
            json!({"deny": ["mcp__whittle"]}),
            "permissions.deny",
        ),
        (servers, "mcpServers", json!({}), "`whittle` is missing"),
        (
            servers,
            "mcpServers",
            json!({ "db": absent }),
            "`no-such-server` was not found",
        ),
    ] {
        let home = Home::new();
        home.run("install claude-code --yes", 0);
        let mut config = home.json(file);
        config[field] = value;
        home.write(file, config);
        let printed = home.run("doctor", 1);
        assert!(printed.contains(advice), "{printed}");
    }
}

#[test]
fn installing_again_mends_a_program_that_has_moved() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"ops": toolkit()}}),
    );
    home.run("install cursor claude-code --yes", 0);
    for file in [".cursor/mcp.json", ".claude.json", ".claude/settings.json"] {
        home.write(
            file,
            home.read(file).replacen(PROGRAM, "/gone/mcp-whittle", 1),
        );
    }
    assert_eq!(home.run("doctor", 1).matches("has gone").count(), 3);
    home.run("install --yes", 0);
    home.run("doctor", 0);
    home.run("uninstall --yes", 0);
    assert_eq!(
        home.json(".cursor/mcp.json"),
        json!({"mcpServers": {"ops": toolkit()}})
    );
}

#[test]
fn a_server_that_will_not_stop_is_not_left_running() {
    let home = Home::new();
    let script = r#"trap '' TERM; echo $$ > pid; "$0" demo-server; exec sleep 60"#;
    let stubborn = json!({"command": "/bin/sh", "args": ["-c", script, PROGRAM]});
    home.write(".cursor/mcp.json", json!({"mcpServers": {"ops": stubborn}}));
    home.run("install --yes", 0);
    home.run("doctor", 0);
    let probe = format!("kill -0 {}", home.read("project/pid"));
    assert!(!home.start("/bin/sh", &["-c", &probe], "").status.success());
}
