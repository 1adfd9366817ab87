//! A client that speaks Streamable HTTP to the proxy.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::process::Command;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::client::{Client, PATIENCE, SESSION, STATELESS, hello, request};

pub(crate) struct Listening {
    pub(crate) proxy: Client,
    pub(crate) url: String,
}

pub(crate) fn listen_on(mut command: Command, address: &str, flags: &[&str]) -> Listening {
    command.args(["--listen", address]).args(flags);
    let mut proxy = Client::spawn(command, SESSION);
    let mut line = String::new();
    BufReader::new(proxy.process.stderr.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    let (_, url) = line.trim().split_once("listening on ").expect(&line);
    let url = url.to_owned();
    Listening { proxy, url }
}

pub(crate) fn listen(command: Command, flags: &[&str]) -> Listening {
    listen_on(command, "0", flags)
}

#[derive(Clone)]
pub(crate) struct Caller {
    http: reqwest::Client,
    pub(crate) url: String,
    pub(crate) session: Option<String>,
    pub(crate) token: Option<&'static str>,
}

impl Caller {
    pub(crate) fn stateless(server: &Listening) -> Self {
        Self::at(&server.url)
    }

    pub(crate) fn at(url: &str) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE);
        Self {
            http: http.build().unwrap(),
            url: url.to_owned(),
            session: None,
            token: None,
        }
    }

    pub(crate) async fn connect(server: &Listening) -> Self {
        Self::stateless(server).with_session().await
    }

    pub(crate) async fn with_session(self) -> Self {
        let mut caller = self;
        let response = caller.greet().send().await.unwrap();
        caller.session = Some(
            response.headers()["mcp-session-id"]
                .to_str()
                .unwrap()
                .into(),
        );
        assert_eq!(
            Messages::new(response).next().await["result"]["protocolVersion"],
            SESSION
        );
        caller
    }

    pub(crate) fn build(&self, method: Method) -> RequestBuilder {
        let request = self.http.request(method, &self.url);
        let mut request = request.header("accept", "application/json, text/event-stream");
        if let Some(token) = self.token {
            request = request.bearer_auth(token);
        }
        match &self.session {
            Some(session) => request.header("mcp-session-id", session),
            None => request,
        }
    }

    pub(crate) fn greet(&self) -> RequestBuilder {
        self.build(Method::POST)
            .json(&request(SESSION, 0, "initialize", hello(SESSION)))
    }

    /// Every caller uses the same id, as real clients do.
    pub(crate) async fn start(&self, method: &str, params: Value) -> Messages {
        let (mut post, mut revision) = (self.build(Method::POST), SESSION);
        if self.session.is_none() {
            revision = STATELESS;
            post = post
                .header("mcp-protocol-version", STATELESS)
                .header("mcp-method", method);
            post = post.header("mcp-name", params["name"].as_str().unwrap());
        }
        Messages::new(
            post.json(&request(revision, 1, method, params))
                .send()
                .await
                .unwrap(),
        )
    }

    pub(crate) async fn call(&self, name: &str, arguments: Value) -> Value {
        let params = json!({"name": name, "arguments": arguments});
        self.start("tools/call", params).await.next().await
    }

    pub(crate) async fn unsolicited(&self) -> Messages {
        Messages::new(self.build(Method::GET).send().await.unwrap())
    }
}

/// The messages of a response, whether it is JSON or a stream of events.
pub(crate) struct Messages {
    response: Response,
    unread: VecDeque<u8>,
}

impl Messages {
    pub(crate) fn new(response: Response) -> Self {
        let unread = VecDeque::new();
        Self { response, unread }
    }

    pub(crate) async fn next(&mut self) -> Value {
        loop {
            while !self.unread.contains(&b'\n') {
                match self.response.chunk().await.unwrap() {
                    Some(chunk) => self.unread.extend(chunk),
                    None if self.unread.is_empty() => panic!("no more messages"),
                    None => self.unread.push_back(b'\n'),
                }
            }
            let mut line = String::new();
            self.unread.read_line(&mut line).unwrap();
            if let Ok(message) = serde_json::from_str(line.trim_start_matches("data:")) {
                return message;
            }
        }
    }
}

pub(crate) async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}
