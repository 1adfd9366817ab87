//! A server that replays texts, and a client that fetches them through a proxy.
//!
//! Both are bare JSON-RPC over stdio, so that the time measured is the proxy's.

use std::io::{BufRead, BufReader, Read, Write, stdin, stdout};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tool_model::Outcome;

/// Texts in a file, where the server and the peers can read them.
pub(crate) struct Texts {
    pub(crate) texts: Vec<String>,
    pub(crate) folder: TempDir,
}

impl Texts {
    pub(crate) fn new(texts: Vec<String>) -> Result<Self> {
        let this = Self {
            texts,
            folder: tempfile::tempdir()?,
        };
        std::fs::write(this.file(), serde_json::to_vec(&this.texts)?)?;
        Ok(this)
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.path().join("texts.json")
    }
}

/// Answers the tool `get` with the text at its `index`.
pub(crate) fn serve(file: &Path) -> Result<()> {
    let texts: Vec<String> = serde_json::from_str(&bench::read(file)?)?;
    let results = texts
        .into_iter()
        .map(|text| serde_json::to_string(&Outcome::success(text)));
    let results = results.collect::<Result<Vec<_>, _>>()?;
    for line in stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (Some(id), params) = (request.get("id"), &request["params"]) else {
            continue;
        };
        let (member, body) = match request["method"].as_str() {
            Some("initialize") => {
                let server = json!({"name": "texts", "version": "1"});
                let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server});
                ("result", &hello.to_string())
            }
            Some("tools/list") => {
                let schema =
                    json!({"type": "object", "properties": {"index": {"type": "integer"}}});
                let tool =
                    json!({"name": "get", "description": "Gives a text.", "inputSchema": schema});
                ("result", &json!({"tools": [tool]}).to_string())
            }
            Some("tools/call") => {
                let index = params["arguments"]["index"].as_u64().context("no index")?;
                (
                    "result",
                    results.get(index as usize).context("no such text")?,
                )
            }
            _ => (
                "error",
                &json!({"code": -32601, "message": "no such method"}).to_string(),
            ),
        };
        let reply = format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"{member}\":{body}}}\n");
        stdout().write_all(reply.as_bytes())?;
    }
    Ok(())
}

/// A proxy in front of that server.
pub(crate) struct Proxy {
    child: Child,
    replies: BufReader<ChildStdout>,
    requests: u64,
    /// The tool that mcp-compressor lists in place of the server's own.
    wrapper: Option<String>,
}

impl Proxy {
    pub(crate) fn start(mut command: Command, texts: &Texts) -> Result<Self> {
        let folder = texts.folder.path();
        command
            .arg("--")
            .arg(std::env::current_exe()?)
            .arg("--serve")
            .arg(texts.file());
        // Both proxies keep originals in files.
        command
            .current_dir(folder)
            .env("TMPDIR", folder)
            .env("WHITTLE_CACHE", folder);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let replies = BufReader::new(child.stdout.take().context("no stdout")?);
        let mut proxy = Self {
            child,
            replies,
            requests: 0,
            wrapper: None,
        };

        let client = json!({"name": "bench", "version": "1"});
        proxy.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        )?;
        proxy.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        let listed = proxy.request("tools/list", json!({}))?;
        let mut names = listed["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|tool| tool["name"].as_str());
        proxy.wrapper = names
            .find(|name| name.ends_with("invoke_tool"))
            .map(str::to_owned);
        Ok(proxy)
    }

    pub(crate) fn get(&mut self, index: usize) -> Result<Outcome> {
        let arguments = json!({"index": index});
        match self.wrapper.clone() {
            Some(wrapper) => self.call(
                &wrapper,
                json!({"tool_name": "get", "tool_input": arguments}),
            ),
            None => self.call("get", arguments),
        }
    }

    /// A protocol error is a failed outcome, which is how a model would be given it.
    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> Result<Outcome> {
        let mut reply =
            self.exchange("tools/call", json!({"name": name, "arguments": arguments}))?;
        match reply["error"]["message"].as_str() {
            Some(message) => Ok(Outcome::failure(message)),
            None => Ok(serde_json::from_value(reply["result"].take())?),
        }
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let input = self.child.stdin.as_mut().context("no stdin")?;
        Ok(input.write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut reply = self.exchange(method, params)?;
        ensure!(reply["error"].is_null(), "{method}: {}", reply["error"]);
        Ok(reply["result"].take())
    }

    fn exchange(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        )?;
        for line in self.replies.by_ref().lines() {
            let reply: Value = serde_json::from_str(&line?)?;
            if reply["id"] == self.requests {
                return Ok(reply);
            }
        }
        bail!("the proxy ended before it answered {method}")
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The server ends by itself when its input closes.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
