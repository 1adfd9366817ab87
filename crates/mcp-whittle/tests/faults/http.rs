//! Streamable HTTP on both sides: who may connect, who hears what, and remote servers' faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use reqwest::Method;
use serde_json::{Value, json};

use crate::caller::{Caller, listen, listen_on, status};
use crate::client::{Client, SESSION, STATELESS, Scene};
use crate::client::{eventually, hello, request, text, whittle};
use crate::relay::unusual_result;

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_before_any_server_starts() {
    let scene = Scene::new();
    let flags = [
        "--allow-host",
        "tools.test",
        "--allow-origin",
        "https://app.test:443",
    ];
    let server = listen(scene.relay(&[]), &flags);
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let caller = Caller::stateless(&server);
    for (header, value) in [
        ("host", "other.test"),
        ("origin", "https://other.test"),
        ("origin", "http://localhost:1"),
        ("origin", "null"),
    ] {
        assert_eq!(
            status(caller.greet().header(header, value)).await,
            403,
            "{value}"
        );
        let call = request(STATELESS, 1, "tools/call", json!({"name": "echo"}));
        let call = caller.build(Method::POST).json(&call).header(header, value);
        assert_eq!(
            status(call.header("mcp-protocol-version", STATELESS)).await,
            403
        );
    }
    assert_eq!(scene.count("started"), 0);
    for (header, value) in [("host", "tools.test:80"), ("origin", "https://app.test")] {
        assert_eq!(
            status(caller.greet().header(header, value)).await,
            200,
            "{value}"
        );
    }
}

#[tokio::test]
async fn a_token_is_required_once_it_is_set() {
    let scene = Scene::new();
    let mut command = scene.relay(&[]);
    command.env("MCP_WHITTLE_TOKEN", "open-sesame");
    let server = listen(command, &[]);
    let caller = Caller::stateless(&server);
    assert_eq!(status(caller.greet()).await, 401);
    assert_eq!(status(caller.greet().bearer_auth("open-sesam")).await, 401);

    let url = format!("{}?key=sk-secret", server.url);
    let remote = |flags: &[&str]| whittle(&[&["proxy", "--url", &url], flags].concat());
    let mut refused = Client::spawn(remote(&[]), SESSION);
    refused.request("initialize", hello(SESSION));
    let (_, log) = refused.ended();
    assert!(
        log.contains("--bearer-env") && log.contains("login --url"),
        "{log}"
    );
    assert!(!log.contains("sk-secret"), "{log}");

    let mut by_variable = remote(&["--bearer-env", "SHOP_TOKEN"]);
    by_variable.env("SHOP_TOKEN", "open-sesame\n");
    for command in [
        by_variable,
        remote(&["--header", "Authorization: Bearer open-sesame"]),
    ] {
        assert_eq!(Client::connect(command, SESSION).tools()[0], "echo");
    }
}

#[tokio::test]
async fn a_body_past_a_limit_is_refused_and_the_session_goes_on() {
    let scene = Scene::new();
    let server = listen(scene.relay(&[]), &[]);
    let caller = Caller::connect(&server).await;
    let post = || {
        caller
            .build(Method::POST)
            .header("content-type", "application/json")
    };
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let deep = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{deep}}}"#);
    assert_eq!(status(post().body(deep)).await, 400);
    // The length alone is enough, so the body is never sent.
    let never = futures::stream::pending::<std::io::Result<Vec<u8>>>();
    let huge = post().header("content-length", (64 << 20) + 1);
    assert_eq!(
        status(huge.body(reqwest::Body::wrap_stream(never))).await,
        413
    );
    assert_eq!(
        caller.call("echo", unusual_result()).await["result"],
        unusual_result()
    );
}

#[tokio::test]
async fn no_client_hears_of_anothers_work() {
    for flags in [[].as_slice(), &["--share"]] {
        let scene = Scene::new();
        let server = listen(scene.relay(&[]), flags);
        let (first, second) = (
            Caller::connect(&server).await,
            Caller::connect(&server).await,
        );
        let (mut firsts, mut seconds) = (first.unsolicited().await, second.unsolicited().await);
        for (caller, uri) in [(&first, "fixture://first"), (&second, "fixture://second")] {
            caller
                .start("resources/subscribe", json!({"uri": uri}))
                .await
                .next()
                .await;
        }
        // The second client has a call open, with the same id and token as the first's.
        let call = |name| json!({"name": name, "arguments": {"secret": "s"}, "_meta": {"progressToken": 1}});
        let _waiting = second.start("tools/call", call("wait")).await;
        scene.wait_for(1, "tools/call wait");
        let mut told = first.start("tools/call", call("tell")).await;
        for step in 1..=50 {
            assert_eq!(told.next().await["params"]["progress"], f64::from(step));
        }
        assert_eq!(text(&told.next().await), "done");
        first.call("touch", json!({"uri": "fixture://first"})).await;
        if flags.is_empty() {
            assert_eq!(firsts.next().await["params"]["data"], "s");
        } else {
            assert_eq!(firsts.next().await["params"]["uri"], "fixture://first");
            first.start("tasks/list", json!({})).await.next().await;
            assert_eq!(scene.count("tasks/list"), 0);
            assert!(text(&first.call("ask", json!({})).await).contains("no client can take"));
        }

        // Anything misdirected would have come before this.
        let touch = json!({"name": "touch", "arguments": {"uri": "fixture://second"}});
        let touch = second
            .build(Method::POST)
            .json(&request(SESSION, 2, "tools/call", touch));
        assert_eq!(status(touch).await, 200);
        assert_eq!(seconds.next().await["params"]["uri"], "fixture://second");
        assert_eq!(scene.count("started"), if flags.is_empty() { 2 } else { 1 });
    }
}

#[tokio::test]
async fn no_client_reads_anothers_stored_result() {
    let scene = Scene::new();
    let command = scene.command(
        &["proxy", "--max-tokens", "200"],
        json!({"one": scene.server(&[])}),
    );
    let server = listen(command, &[]);
    let store = async |caller: &Caller| {
        let mut reply = caller.call("big", json!({"lines": 5000})).await;
        reply["result"]["_meta"]["mcp-whittle/result-id"].take()
    };
    let can_read = async |caller: &Caller, id: &Value| {
        let reply = caller
            .call("read_more", json!({"id": id, "lines": "9-10"}))
            .await;
        reply["result"].is_object() && reply["result"]["isError"] != true
    };
    let (first, second) = (
        Caller::connect(&server).await,
        Caller::connect(&server).await,
    );
    let stateless = Caller::stateless(&server);
    let id = store(&first).await;
    assert!(can_read(&first, &id).await);
    assert!(!can_read(&second, &id).await && !can_read(&stateless, &id).await);

    // Stateless clients share a store, so the id that the same call got above must not open it.
    let secret = store(&stateless).await;
    assert!(can_read(&stateless, &secret).await && !can_read(&stateless, &id).await);
    assert!(secret.as_str().unwrap().len() >= 16, "{secret}");
}

#[tokio::test]
async fn a_session_that_ends_frees_its_seat_and_its_servers() {
    let scene = Scene::new();
    let server = listen(scene.relay(&[]), &["--max-clients", "1"]);
    let first = Caller::connect(&server).await;
    let refused = Caller::stateless(&server).greet().send().await.unwrap();
    assert!(refused.text().await.unwrap().contains("--max-clients"));
    assert!(status(first.build(Method::DELETE)).await < 300);
    eventually("the servers' end", || !scene.has_processes());
    let second = Caller::connect(&server).await;
    assert_eq!(
        text(&second.call("big", json!({"lines": 1})).await),
        "line\n"
    );
}

#[test]
fn a_remote_server_keeps_every_field_and_may_go_away_and_come_back() {
    for revision in [SESSION, STATELESS] {
        let scene = Scene::new();
        let server = listen(scene.relay(&[]), &[]);
        let address = server.url.split('/').nth(2).unwrap().to_owned();
        let command = whittle(&["proxy", "--passthrough", "--url", &server.url]);
        let mut client = Client::connect(command, revision);
        let echoed = client.call("echo", unusual_result());
        for (key, value) in unusual_result().as_object().unwrap() {
            assert_eq!(echoed["result"][key], *value);
        }
        assert_eq!(
            client.request("tools/list", json!({}))["result"]["tools"][0]["x-tier"],
            1
        );

        // Both the request and the reply are large enough to be parsed on another thread.
        let large = json!({"content": [{"type": "text", "text": "é".repeat(200_000)}]});
        assert!(text(&client.call("echo", large)) == "é".repeat(200_000));

        let waiting: Vec<_> = (0..20)
            .map(|_| client.send("tools/call", json!({"name": "wait"})))
            .collect();
        scene.wait_for(20, "tools/call wait");
        drop(server);
        for id in waiting {
            assert_eq!(client.next("id", id)["result"]["isError"], true);
        }
        let _server = listen_on(scene.relay(&[]), &address, &[]);
        eventually("an answer", || {
            text(&client.call("big", json!({"lines": 1}))) == "line\n"
        });
        assert_eq!(scene.count("tools/call wait"), 20);
    }
}

/// Replies in plain JSON, knows only its newest session, and lists a tool with an unknown field.
async fn forgetful_server(newest: Arc<AtomicUsize>) -> String {
    use axum::http::{HeaderMap, StatusCode};
    use axum::response::IntoResponse;

    let answer = async move |headers: HeaderMap, axum::Json(message): axum::Json<Value>| {
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                newest.fetch_add(1, SeqCst);
                let me = json!({"name": "forgetful", "version": "1"});
                json!({"protocolVersion": SESSION, "capabilities": {"tools": {}}, "serverInfo": me})
            }
            _ if headers["mcp-session-id"] != newest.load(SeqCst).to_string() => {
                return StatusCode::NOT_FOUND.into_response();
            }
            _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
            "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {}, "x-tier": 1}]}),
            _ => message["params"]["arguments"].clone(),
        };
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let session = [("mcp-session-id", newest.load(SeqCst).to_string())];
        (session, axum::Json(reply)).into_response()
    };
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", socket.local_addr().unwrap());
    let routes = axum::Router::new().route("/mcp", axum::routing::post(answer));
    tokio::spawn(axum::serve(socket, routes).into_future());
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forgotten_session_is_begun_again() {
    let newest = Arc::new(AtomicUsize::new(0));
    let url = forgetful_server(newest.clone()).await;
    let mut client = Client::connect(whittle(&["proxy", "--passthrough", "--url", &url]), SESSION);
    assert_eq!(
        client.request("tools/list", json!({}))["result"]["tools"][0]["x-tier"],
        1
    );
    newest.store(10, SeqCst);
    assert_eq!(
        client.call("echo", unusual_result())["result"],
        unusual_result()
    );
    assert_eq!(newest.load(SeqCst), 11);
}
