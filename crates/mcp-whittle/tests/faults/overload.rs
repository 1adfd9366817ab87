//! Clients that do not read, or ask for too much at once.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};

use crate::caller::{Caller, Messages, listen};
use crate::client::{Client, SESSION, Scene, hello, request, text};

/// 40 MiB of progress, which is far more than a queue and a socket hold between them.
const FLOOD: usize = 160;

fn flood() -> Value {
    json!({"name": "flood", "arguments": {"count": FLOOD}, "_meta": {"progressToken": 1}})
}

#[cfg(unix)]
#[test]
fn an_unread_stderr_stops_nothing() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    client.tools();
    let words = format!("{}\n", "x".repeat(1900)).repeat(12);
    for _ in 0..3 {
        assert_eq!(
            client.call("crash", json!({"words": words}))["result"]["isError"],
            true
        );
    }
    assert_eq!(text(&client.call("big", json!({"lines": 1}))), "line\n");
    client.signal("TERM");
    assert!(client.ended().0.success());
}

#[test]
fn a_client_that_does_not_read_is_kept_only_so_many_bytes_of_notifications() {
    let scene = Scene::new();
    let mut command = scene.relay(&[]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut proxy = command.stderr(Stdio::null()).spawn().unwrap();
    let mut input = proxy.stdin.take().unwrap();
    writeln!(
        input,
        "{}",
        request(SESSION, 1, "initialize", hello(SESSION))
    )
    .unwrap();
    writeln!(input, "{}", request(SESSION, 2, "tools/call", flood())).unwrap();
    scene.wait_for(1, "flooded");
    let lines = BufReader::new(proxy.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let kept = lines.take_while(|line| !line.contains("done")).count();
    assert!((10..FLOOD / 2).contains(&kept), "{kept}");
    drop(input);
    assert!(proxy.wait().unwrap().success());
}

#[test]
fn a_request_past_the_most_that_may_be_open_is_refused_unrun() {
    let scene = Scene::new();
    let mut client = Client::connect(scene.relay(&[]), SESSION);
    let first = client.send("tools/call", json!({"name": "wait"}));
    for _ in 1..1024 {
        client.send("tools/call", json!({"name": "wait"}));
    }
    scene.wait_for(1024, "tools/call wait");
    let refused = client.call("echo", json!({}));
    assert!(
        refused["error"].to_string().contains("--max-requests"),
        "{refused}"
    );
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));

    let method = "notifications/cancelled";
    client.write(json!({"jsonrpc": "2.0", "method": method, "params": {"requestId": first}}));
    scene.wait_for(1, method);
    assert_eq!(text(&client.call("big", json!({"lines": 1}))), "line\n");
    assert_eq!(scene.count("tools/call echo"), 0);
}

#[tokio::test]
async fn an_unread_stream_blocks_no_other_call_of_its_session() {
    let scene = Scene::new();
    let server = listen(scene.relay(&[]), &[]);
    let caller = Caller::connect(&server).await;
    let flood = request(SESSION, 2, "tools/call", flood());
    let unread = caller
        .build(Method::POST)
        .json(&flood)
        .send()
        .await
        .unwrap();
    scene.wait_for(1, "flooded");
    assert_eq!(
        text(&caller.call("big", json!({"lines": 1})).await),
        "line\n"
    );
    // Progress may be lost, but never the result.
    let mut unread = Messages::new(unread);
    while unread.next().await["id"] != 2 {}
}
