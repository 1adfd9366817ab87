//! A client that writes raw lines to the proxy, and the folder in which servers leave their traces.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const SESSION: &str = "2025-11-25";
pub(crate) const STATELESS: &str = "2026-07-28";

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn whittle(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-whittle"));
    command.args(arguments).env_remove("MCP_WHITTLE_TOKEN");
    command.env_remove("MCP_WHITTLE_STATE");
    command.env("WHITTLE_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command.env("NO_PROXY", "127.0.0.1");
    command
}

pub(crate) struct Scene(pub(crate) TempDir);

impl Scene {
    pub(crate) fn new() -> Self {
        let scene = Self(TempDir::new().unwrap());
        scene.write("alive", "");
        scene.write("journal", "");
        scene
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// A config's entry for the test server with these options.
    pub(crate) fn server(&self, options: &[&str]) -> Value {
        let folder = format!("folder={}", self.0.path().display());
        let args = [
            &crate::server::ARGUMENTS,
            [folder.as_str()].as_slice(),
            options,
        ]
        .concat();
        json!({"command": std::env::current_exe().unwrap(), "args": args})
    }

    pub(crate) fn command(&self, arguments: &[&str], servers: Value) -> Command {
        let config = self.write("servers.json", &json!({"mcpServers": servers}).to_string());
        let mut command = whittle(&[arguments, &["--config", &config]].concat());
        command.env("WHITTLE_CACHE", self.0.path());
        command.env("HOME", self.0.path());
        command
    }

    /// `proxy --passthrough` in front of one server.
    pub(crate) fn relay(&self, options: &[&str]) -> Command {
        self.command(
            &["proxy", "--passthrough"],
            json!({"one": self.server(options)}),
        )
    }

    /// How many times the servers wrote `entry` in their journal.
    pub(crate) fn count(&self, entry: &str) -> usize {
        let journal = fs::read_to_string(self.0.path().join("journal")).unwrap();
        journal.lines().filter(|line| *line == entry).count()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, times: usize, entry: &str) {
        eventually(entry, || self.count(entry) >= times);
        assert_eq!(self.count(entry), times, "too often: {entry}");
    }

    pub(crate) fn has_processes(&self) -> bool {
        let alive = File::open(self.0.path().join("alive")).unwrap();
        alive.try_lock().is_err()
    }
}

pub(crate) fn hello(revision: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": revision, "capabilities": {"elicitation": {}, "roots": {}}, "clientInfo": client})
}

pub(crate) fn request(revision: &str, id: u64, method: &str, mut params: Value) -> Value {
    if revision == STATELESS {
        for (key, value) in hello(revision).as_object().unwrap() {
            let key = key.replace("capabilities", "clientCapabilities");
            params["_meta"][format!("io.modelcontextprotocol/{key}")] = value.clone();
        }
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub(crate) fn text(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {reply}"))
}

/// Nothing reads the proxy's stderr until it has ended, as with a careless client.
pub(crate) struct Client {
    pub(crate) process: Child,
    lines: Receiver<String>,
    revision: &'static str,
    last_id: u64,
    /// What came while it waited for something else.
    pub(crate) heard: Vec<Value>,
}

impl Client {
    pub(crate) fn spawn(mut command: Command, revision: &'static str) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (process.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self {
            process,
            lines,
            revision,
            last_id: 0,
            heard: Vec::new(),
        }
    }

    pub(crate) fn connect(command: Command, revision: &'static str) -> Self {
        let mut client = Self::spawn(command, revision);
        if revision != STATELESS {
            let reply = client.request("initialize", hello(revision));
            assert_eq!(reply["result"]["protocolVersion"], revision, "{reply}");
            client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        client
    }

    pub(crate) fn write(&mut self, line: impl ToString) {
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin
            .write_all((line.to_string() + "\n").as_bytes())
            .unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(request(self.revision, self.last_id, method, params));
        self.last_id
    }

    #[track_caller]
    pub(crate) fn next(&mut self, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        // A request from the proxy has an id of its own series.
        let fits =
            |message: &Value| message[key] == value && (key != "id" || message["method"].is_null());
        if let Some(at) = self.heard.iter().position(fits) {
            return self.heard.remove(at);
        }
        loop {
            let line = self.lines.recv_timeout(PATIENCE);
            let line = line.unwrap_or_else(|_| panic!("no {key} {value} in {:?}", self.heard));
            match serde_json::from_str(&line).unwrap() {
                message if fits(&message) => return message,
                message => self.heard.push(message),
            }
        }
    }

    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.next("id", id)
    }

    #[track_caller]
    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    pub(crate) fn tools(&mut self) -> Vec<String> {
        let reply = self.request("tools/list", json!({}));
        let tools = reply["result"]["tools"].as_array();
        let tools = tools.unwrap_or_else(|| panic!("{reply}")).iter();
        tools
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Waits for the proxy to end by itself, and gives its log.
    pub(crate) fn ended(&mut self) -> (ExitStatus, String) {
        eventually("the proxy's end", || {
            self.process.try_wait().unwrap().is_some()
        });
        let mut log = String::new();
        self.process
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut log)
            .unwrap();
        (self.process.wait().unwrap(), log)
    }

    pub(crate) fn close(&mut self) -> (ExitStatus, String) {
        self.process.stdin.take();
        self.ended()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
