//! An empty home folder in which one real client is set up as its user would have it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::jobs::{Job, SERVERS};
use crate::servers;

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub(crate) struct Home {
    folder: TempDir,
    /// The client, as `install` names it.
    client: &'static str,
    /// The scripted model's address.
    url: String,
}

impl Home {
    pub(crate) fn new(folder: TempDir, client: &'static str, url: &str, job: &Job) -> Result<Self> {
        let home = Self {
            folder,
            client,
            url: url.into(),
        };
        std::fs::create_dir(home.path("work"))?;
        let program = std::env::current_exe()?;
        let mut entries = Map::new();
        for server in SERVERS {
            let answers = servers::prepare(server, job, home.folder.path())?;
            let entry = if client == "opencode" {
                json!({"type": "local", "command": [program, "--serve", answers]})
            } else {
                json!({"command": program, "args": ["--serve", answers]})
            };
            entries.insert(server.into(), entry);
        }
        home.configure(entries)?;
        Ok(home)
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, text: impl ToString) -> Result<()> {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(std::fs::write(path, text.to_string())?)
    }

    fn configure(&self, mut servers: Map<String, Value>) -> Result<()> {
        let api = format!("{}/v1", self.url);
        match self.client {
            "claude-code" => {
                let allowed = SERVERS.map(|server| format!("mcp__{server}"));
                self.write(
                    ".claude/settings.json",
                    json!({"permissions": {"allow": allowed}}),
                )?;
                self.write(".claude.json", json!({"mcpServers": servers}))
            }
            "codex" => {
                for server in servers.values_mut() {
                    server["default_tools_approval_mode"] = "approve".into();
                }
                let provider =
                    json!({"name": "scripted", "base_url": api, "wire_api": "responses"});
                let config = json!({
                    "model_provider": "scripted",
                    "approval_policy": "never",
                    "model_providers": {"scripted": provider},
                    "mcp_servers": servers,
                });
                self.write(".codex/config.toml", toml::to_string(&config)?)
            }
            "gemini" => {
                let auth = json!({"selectedType": "gemini-api-key"});
                let settings = json!({
                    "security": {"auth": auth, "folderTrust": {"enabled": false}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false},
                    "mcpServers": servers,
                });
                self.write(".gemini/settings.json", settings)
            }
            _ => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": api, "apiKey": "dummy"},
                    "models": {"model": {}},
                });
                let config = json!({"model": "scripted/model", "provider": {"scripted": provider}, "mcp": servers});
                self.write(".config/opencode/opencode.json", config)
            }
        }
    }

    /// Gives the client a task, and waits until it has answered.
    pub(crate) async fn ask(&self, task: &str) -> Result<String> {
        let (program, arguments): (_, &[_]) = match self.client {
            "claude-code" => ("claude", &["-p"]),
            "codex" => ("codex", &["exec", "--skip-git-repo-check"]),
            "gemini" => ("gemini", &["-m", "gemini-2.5-pro", "--yolo", "-p"]),
            _ => ("opencode", &["run"]),
        };
        self.run(
            &bench::real_clients()?.join(program),
            &[arguments, &[task]].concat(),
        )
        .await
    }

    /// Runs a program that sees this home, dummy keys, and nothing else of the user's.
    pub(crate) async fn run(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path("work"))
            .env_clear()
            .env("PATH", search_path()?)
            .env("HOME", self.folder.path())
            .envs(["ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|key| (key, "dummy")))
            .envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|key| (key, &self.url)))
            // Whatever a client would send to its maker comes to our port, and is refused.
            .env("HTTPS_PROXY", &self.url)
            .env("NO_PROXY", "127.0.0.1")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let name = program.display();
        let Ok(output) = tokio::time::timeout(TIME_LIMIT, command.output()).await else {
            bail!("{name} did not end in time");
        };
        let output = output.with_context(|| format!("cannot run {name}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{name} failed: {errors}");
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn search_path() -> Result<OsString> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = [bench::real_clients()?].into_iter();
    Ok(std::env::join_paths(
        folders.chain(std::env::split_paths(&inherited)),
    )?)
}
