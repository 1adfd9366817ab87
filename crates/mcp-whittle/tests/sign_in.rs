//! What `login` and `logout` refuse. `interop/sign-in.test.ts` has the sign-ins that succeed.

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;

/// Runs the command in an empty home folder, beside `config`. Gives its exit code and its stderr.
async fn run(arguments: &str, config: &Value) -> (i32, String) {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("mcp.json"), config.to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-whittle"));
    command.current_dir(&home).args(arguments.split(' '));
    // If a refusal ever fails, no real browser opens, and nothing comes back to be stored.
    command.env("BROWSER", env!("CARGO_BIN_EXE_mcp-whittle"));
    command.env("HOME", home.path());
    command.env("USERPROFILE", home.path());
    let output = command.output().await.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    (output.status.code().unwrap(), stderr)
}

/// The URL of a server that refuses everyone, and has these changes to its OAuth metadata.
async fn server(changes: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let mut metadata = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
    });
    for (key, value) in changes.as_object().unwrap() {
        metadata[key] = value.clone();
    }
    let metadata = get(async move || Json(metadata));
    let routes = Router::new()
        .route("/mcp", post(StatusCode::UNAUTHORIZED))
        .route("/.well-known/oauth-authorization-server", metadata);
    tokio::spawn(async { axum::serve(listener, routes).await });
    origin + "/mcp"
}

#[tokio::test]
async fn a_mistake_is_named_and_no_secret_is_quoted() {
    let url = server(json!({})).await;
    let config = json!({"mcpServers": {
        "local": {"command": "server"},
        "fixed": {"url": url, "headers": {"Authorization": "Bearer sk-secret"}},
        "shop": {"url": url},
    }});
    for (arguments, status, cause) in [
        ("login", 2, "--url"),
        ("logout --url sk-secret", 2, "must start with http"),
        ("login --config mcp.json local", 2, "fixed, shop"),
        ("login --config mcp.json --client-id a", 2, "give its NAME"),
        (
            "login --config mcp.json shop --client-id a --client-secret-env sk-secret",
            2,
            "name of a variable",
        ),
        ("login --config mcp.json fixed", 1, "`Authorization` header"),
        ("login --config mcp.json shop", 1, "--client-id"),
        (
            "login --config mcp.json shop --redirect-uri callback",
            1,
            "must be on this machine",
        ),
        (
            "login --config mcp.json shop --client-id a --no-keychain --timeout 0.1",
            1,
            "did not come back",
        ),
    ] {
        let (code, stderr) = run(arguments, &config).await;
        assert_eq!(code, status, "{arguments}: {stderr}");
        assert!(stderr.contains(cause), "{arguments}: {stderr}");
        assert!(!stderr.contains("sk-secret"), "{arguments}: {stderr}");
    }
}

#[tokio::test]
async fn an_unsafe_authorization_server_never_reaches_the_browser() {
    let another = server(json!({})).await;
    for (changes, cause) in [
        (json!({"authorization_endpoint": "about:blank"}), "https://"),
        (
            json!({"code_challenge_methods_supported": ["plain"]}),
            "PKCE",
        ),
        (json!({"issuer": another}), "issuer mismatch"),
    ] {
        let url = server(changes).await;
        let login = format!("login --url {url} --client-id a --no-keychain --timeout 1");
        let (code, stderr) = run(&login, &json!({})).await;
        assert!(code == 1 && stderr.contains(cause), "{stderr}");
    }
}
