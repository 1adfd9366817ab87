//! Servers that are absent, slow, noisy, or die, and messages past the limits.

use serde_json::json;

use crate::client::{Client, SESSION, Scene, hello, text, whittle};

const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[test]
fn a_slow_broken_or_absent_server_holds_up_no_other() {
    let scene = Scene::new();
    let servers = json!({
        "hung": scene.server(&["start=hang"]),
        "late": scene.server(&["start=gated"]),
        "broken": scene.server(&["start=crash"]),
        "absent": {"command": "no-such-mcp-server"},
        "good": scene.server(&[]),
    });
    let flags = [
        "proxy",
        "--passthrough",
        "--startup-grace",
        "0.1",
        "--startup-timeout",
        "600",
    ];
    let mut client = Client::connect(scene.command(&flags, servers), SESSION);
    assert_eq!(client.tools()[0], "good__echo");
    assert_eq!(
        text(&client.call("good__big", json!({"lines": 1}))),
        "line\n"
    );

    scene.write("gate", "");
    client.next("method", "notifications/tools/list_changed");
    assert_eq!(client.tools()[0], "late__echo");
    // A fifth start is the broken one's second, so its failure has been logged.
    crate::client::eventually("a restart", || scene.count("started") > 4);
    let (status, log) = client.close();
    assert!(status.success() && !scene.has_processes());
    assert!(log.contains("`no-such-mcp-server` was not found"), "{log}");
    assert!(
        log.contains("server `broken` did not start") && log.contains("was rejected"),
        "{log}"
    );
}

#[test]
fn a_server_that_dies_fails_its_calls_and_comes_back_without_repeating_them() {
    let scene = Scene::new();
    // The grandchild keeps the pipes open, so only the exit itself tells of the death.
    let mut client = Client::connect(scene.relay(&["grandchild=yes"]), SESSION);
    client.request("logging/setLevel", json!({"level": "error"}));
    client.request("resources/subscribe", json!({"uri": "fixture://a"}));
    let waiting = client.send("tools/call", json!({"name": "wait"}));
    scene.wait_for(1, "tools/call wait");
    for reply in [client.call("crash", json!({})), client.next("id", waiting)] {
        assert_eq!(reply["result"]["isError"], true);
        assert!(text(&reply).contains("was not repeated"), "{reply}");
    }
    assert_eq!(text(&client.call("big", json!({"lines": 1}))), "line\n");
    scene.wait_for(2, "logging/setLevel error");
    scene.wait_for(2, "resources/subscribe fixture://a");
    assert_eq!(
        (
            scene.count("tools/call crash"),
            scene.count("tools/call wait")
        ),
        (1, 1)
    );
    client.close();
    assert!(!scene.has_processes());
}

#[test]
fn a_server_that_keeps_dying_is_restarted_ever_more_slowly() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    let start = std::time::Instant::now();
    for _ in 0..4 {
        client.tools();
        assert!(text(&client.call("crash", json!({}))).contains("stopped"));
    }
    assert_eq!(scene.count("tools/call crash"), 4);
    assert!(start.elapsed().as_millis() >= 250 + 500 + 1000);
}

#[test]
fn a_slow_call_and_a_chatty_stderr_block_nothing() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    for _ in 0..100 {
        client.send("tools/call", json!({"name": "wait"}));
    }
    assert_eq!(text(&client.call("chatter", json!({}))), "done");
    scene.wait_for(100, "tools/call wait");
}

fn stubborn_family(scene: &Scene) -> Client {
    let client = Client::connect(scene.relay(&["grandchild=yes", "stubborn=yes"]), SESSION);
    scene.wait_for(2, "started");
    assert!(scene.has_processes());
    client
}

#[test]
fn no_process_is_left_when_stdin_closes() {
    let scene = Scene::new();
    assert!(stubborn_family(&scene).close().0.success());
    assert!(!scene.has_processes());
}

#[test]
fn no_process_is_left_when_stdin_closes_during_the_handshake() {
    let scene = Scene::new();
    let mut command = scene.relay(&["start=hang"]);
    command.args(["--startup-timeout", "600"]);
    let mut client = Client::spawn(command, SESSION);
    client.send("initialize", hello(SESSION));
    scene.wait_for(1, "started");
    client.close();
    assert!(!scene.has_processes());
}

#[cfg(unix)]
#[test]
fn no_process_is_left_after_a_signal() {
    for name in ["TERM", "INT", "HUP"] {
        let scene = Scene::new();
        let mut client = stubborn_family(&scene);
        client.signal(name);
        assert!(client.ended().0.success());
        assert!(!scene.has_processes(), "{name}");
    }
}

#[cfg(unix)]
#[test]
fn no_process_is_left_when_an_audit_is_interrupted() {
    let scene = Scene::new();
    let servers = json!({"one": scene.server(&["start=hang", "grandchild=yes"])});
    let mut audit = Client::spawn(scene.command(&["audit"], servers), SESSION);
    scene.wait_for(2, "started");
    audit.signal("INT");
    let (status, log) = audit.ended();
    assert!(
        status.code() == Some(1) && log.contains("interrupted"),
        "{log}"
    );
    assert!(!scene.has_processes());
}

#[test]
fn a_failed_start_says_why_and_leaves_no_process() {
    for (start, timeout, cause) in [("crash", "60", "3)"), ("hang", "0.5", "no answer in 0.5 s")] {
        let scene = Scene::new();
        let mut command = scene.relay(&[&format!("start={start}"), "grandchild=yes"]);
        command
            .args(["--startup-timeout", timeout])
            .env("SHOP_API_KEY", "sk-very-secret");
        let mut client = Client::spawn(command, SESSION);
        let reply = client.request("initialize", hello(SESSION));
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
        let (status, log) = client.ended();
        assert_eq!(status.code(), Some(1));
        assert_eq!(
            log.contains("the key [hidden] was rejected"),
            start == "crash",
            "{log}"
        );
        assert!(
            !log.contains("very-secret") && !log.contains('\u{1b}'),
            "{log}"
        );
        assert!(!scene.has_processes());
    }
}

#[test]
fn a_budget_cannot_pass_on_a_partial_list() {
    let scene = Scene::new();
    let servers = json!({"good": scene.server(&[]), "broken": scene.server(&["start=crash"])});
    let output = scene
        .command(&["audit", "--budget", "99999"], servers)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("was rejected"));
}

#[test]
fn a_result_past_a_limit_fails_its_call_and_the_connection_goes_on() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    let too_many = json!({"lines": MAX_MESSAGE_BYTES / r"line\n".len()});
    for (tool, arguments, limit) in [
        ("deep", json!({}), "127 levels"),
        ("big", too_many, "64 MiB"),
    ] {
        let reply = client.call(tool, arguments);
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(limit),
            "{reply}"
        );
    }
    assert_eq!(text(&client.call("big", json!({"lines": 1}))), "line\n");
    assert_eq!(scene.count("started"), 1);
}

#[test]
fn a_request_past_a_limit_is_refused_and_the_connection_goes_on() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let long = format!("\"{}\"", "x".repeat(MAX_MESSAGE_BYTES));
    for (value, limit) in [(deep, "127 levels"), (long, "64 MiB")] {
        let params = format!(r#"{{"name":"echo","arguments":{{"x":{value}}}}}"#);
        client.write(format!(
            r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":"x"}}"#
        ));
        let reply = client.next("id", "x");
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(limit),
            "{reply}"
        );
    }
    client.write("not JSON");
    assert_eq!(client.next("id", ())["error"]["code"], -32700);
    // A byte-order mark, a blank line and CRLF are no faults.
    client.write("\r\n\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"y\",\"method\":\"ping\"}\r");
    assert_eq!(client.next("id", "y")["result"], json!({}));
    assert_eq!(
        (client.tools().len(), scene.count("tools/call echo")),
        (10, 0)
    );
    client.write(r#"{"jsonrpc":"2.0","id":"z","method":"ping",}"#);
    client.close();
    assert_eq!(client.next("id", ())["error"]["code"], -32700);
}

#[test]
fn bad_usage_is_named_and_quotes_no_secret() {
    let url = "http://127.0.0.1:1/mcp";
    for (arguments, advice) in [
        (["proxy"].as_slice(), "name the servers"),
        (&["proxy", "--url", "sk-secret@localhost"], "http://"),
        (
            &["proxy", "--url", url, "--header", "Bearer sk-secret"],
            "'Name: value'",
        ),
        (
            &["proxy", "--url", url, "--bearer-env", "sk-secret"],
            "not the token",
        ),
        (&["proxy", "--max-tokens", "5", "--", "x"], "at least 100"),
        (
            &["proxy", "--listen", "0.0.0.0:0", "--", "x"],
            "MCP_WHITTLE_TOKEN",
        ),
    ] {
        let output = whittle(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(
            message.contains(advice) && !message.contains("sk-secret"),
            "{message}"
        );
    }
}

#[test]
fn no_secret_that_a_server_prints_or_echoes_reaches_the_log() {
    let scene = Scene::new();
    let mut command = scene.relay(&["start=leak"]);
    command.env("PRIVATE_KEY", "first-secret\nsecond-secret");
    command.env("DATABASE_URL", "postgres://shop:third-secret@db/orders");
    command.env("SHOP_TOKEN", "fourth-secret");
    let mut client = Client::spawn(command, SESSION);
    let reply = client.request("initialize", hello(SESSION));
    let all = format!("{reply}\n{}", client.ended().1);
    assert!(
        all.contains("shop:[hidden]@db/orders") && all.contains("[hidden] is no good"),
        "{all}"
    );
    assert!(!all.contains("-secret"), "{all}");
}
