//! A mock of Anthropic's API with a fixed latency. It keeps its own books, to check ours against.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Router;
use serde_json::{Value, json};

pub(crate) const LATENCY: Duration = Duration::from_secs(1);
/// Requests in one run: two replies with calls, and the answer.
pub(crate) const REQUESTS: usize = 3;
/// Dollars per million tokens.
pub(crate) const INPUT_PRICE: u64 = 3;
pub(crate) const OUTPUT_PRICE: u64 = 15;
const OUTPUT_TOKENS: u64 = 60;
/// It counts in its own way, as a real provider does, so our estimates need correcting.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Billed {
    pub(crate) arrived: Instant,
    pub(crate) tokens: u64,
    pub(crate) microdollars: u64,
}

pub(crate) struct Provider {
    pub(crate) url: String,
    books: Arc<Mutex<Vec<Billed>>>,
}

impl Provider {
    pub(crate) async fn start() -> Result<Self> {
        let books = Arc::new(Mutex::new(Vec::new()));
        let kept = books.clone();
        let answer = move |body: String| async move {
            let (arrived, input) = (Instant::now(), (body.len() / BYTES_PER_TOKEN) as u64);
            kept.lock().expect("no panic under the lock").push(Billed {
                arrived,
                tokens: input + OUTPUT_TOKENS,
                microdollars: input * INPUT_PRICE + OUTPUT_TOKENS * OUTPUT_PRICE,
            });
            let (content, stop_reason) = reply(&serde_json::from_str(&body).unwrap_or_default());
            tokio::time::sleep_until((arrived + LATENCY).into()).await;
            let usage = json!({"input_tokens": input, "output_tokens": OUTPUT_TOKENS});
            let kind = [("content-type", "text/event-stream")];
            (kind, events(&content, stop_reason, &usage))
        };
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind("127.0.0.1:0".parse()?)?;
        // Every user connects at the same moment.
        let listener = socket.listen(1024)?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Ok(Self { url, books })
    }

    pub(crate) fn dollars(&self) -> f64 {
        dollars(&self.books())
    }

    /// Each request so far, in order of arrival.
    pub(crate) fn books(&self) -> Vec<Billed> {
        let mut books = self.books.lock().expect("no panic under the lock").clone();
        books.sort_by_key(|billed| billed.arrived);
        books
    }
}

pub(crate) fn dollars(books: &[Billed]) -> f64 {
    books.iter().map(|billed| billed.microdollars).sum::<u64>() as f64 / 1e6
}

/// A reply as a stream, with an event for each block.
fn events(content: &Value, stop_reason: &str, usage: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().enumerate();
    let blocks = blocks.map(|(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}));
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    let events = blocks.chain(end);
    events.map(|event| format!("data: {event}\n\n")).collect()
}

/// The answer repeats the task, so that a reply that went to the wrong user would show.
fn reply(request: &Value) -> (Value, &'static str) {
    let call =
        |name: &str, input| json!({"type": "tool_use", "id": name, "name": name, "input": input});
    let (messages, repo) = (&request["messages"], "acme/storefront");
    match messages.as_array().map_or(0, Vec::len) {
        1 => {
            let deployments = call("list_deployments", json!({"repo": repo}));
            (
                json!([deployments, call("list_issues", json!({"repo": repo}))]),
                "tool_use",
            )
        }
        3 => {
            let log = call(
                "get_deployment_logs",
                json!({"repo": repo, "deployment_id": 9008}),
            );
            (json!([log]), "tool_use")
        }
        _ => (
            json!([{"type": "text", "text": messages[0]["content"][0]["text"]}]),
            "end_turn",
        ),
    }
}
