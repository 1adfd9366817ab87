//! The scripted model. It knows which calls its job takes, but it names a tool or a parameter only
//! once a request has shown it, and goes on only when it has seen the values that it needs.
//!
//! It reads nothing but the requests, and shares no code with the script of `replay`, which it checks.

use std::sync::Arc;

use anyhow::{Result, bail};
use regex::Regex;
use serde_json::{Value, json};
use tool_model::Call;

use crate::api::{Prompt, Reply};
use crate::jobs::{Job, Step};

/// A step that takes more requests than this has failed.
const MOST_TRIES: usize = 12;

pub(crate) struct Script {
    job: Arc<Job>,
    step: usize,
    tries: usize,
    /// How many texts the request before had. The rest are news.
    known: usize,
    /// What the answers to this step's call, and to reading back, have shown.
    seen: Option<String>,
    awaits_result: bool,
    ending: Option<Result<(), String>>,
}

impl Script {
    pub(crate) fn new(job: Arc<Job>) -> Self {
        Self {
            job,
            step: 0,
            tries: 0,
            known: 0,
            seen: None,
            awaits_result: false,
            ending: None,
        }
    }

    pub(crate) fn check_finished(&self) -> Result<()> {
        match &self.ending {
            Some(Ok(())) => Ok(()),
            Some(Err(why)) => bail!("step {}: {why}", self.step + 1),
            None => bail!("the client stopped at step {}", self.step + 1),
        }
    }

    pub(crate) fn reply(&mut self, prompt: &Prompt) -> Reply {
        let job = self.job.clone();
        let news = prompt
            .texts
            .get(self.known..)
            .unwrap_or_default()
            .join("\n");
        self.known = prompt.texts.len();
        if std::mem::take(&mut self.awaits_result) && !news.contains("was not run") {
            let seen = self.seen.get_or_insert_default();
            seen.push_str(&news);
            if job.steps[self.step]
                .needs
                .iter()
                .all(|value| seen.contains(value))
            {
                (self.step, self.tries, self.seen) = (self.step + 1, 0, None);
            }
        }
        let Some(step) = job.steps.get(self.step) else {
            self.ending = Some(Ok(()));
            return Reply::Text(job.answer());
        };
        self.tries += 1;
        let reply = match &self.seen {
            _ if self.tries > MOST_TRIES => None,
            None => self.reach(prompt, step),
            Some(seen) => read_back(seen)
                .and_then(|arguments| self.call_or_load(prompt, "", "read_more", &arguments)),
        };
        reply.unwrap_or_else(|| {
            let last: String = news.chars().take(600).collect();
            self.ending = Some(Err(format!("`{}` led nowhere after: {last}", step.tool)));
            Reply::Text("I cannot go on.".into())
        })
    }

    /// The step's call, or the request that comes closer to it.
    fn reach(&mut self, prompt: &Prompt, step: &Step) -> Option<Reply> {
        if let Some(reply) = self.call_or_load(prompt, step.server, step.tool, &step.arguments) {
            return Some(reply);
        }
        // An index in the description of one of these says which of them runs the tool.
        let relays =
            ["call_tool", "call_read_only"].map(|name| definition(prompt, step.server, name));
        let line = |relay: &Value| {
            entry(relay["description"].as_str()?, step.tool, r"(\([^)]*\))?").map(String::from)
        };
        let mut relays = relays.into_iter().flatten();
        let relay = relays
            .clone()
            .find(|relay| line(relay).is_some())
            .or(relays.next())?;
        let found = prompt
            .texts
            .iter()
            .filter_map(|text| entry(text, step.tool, r"(?s:.*)"));
        let entries: Vec<_> = found.map(String::from).chain(line(relay)).collect();
        let parameters = || {
            step.arguments
                .as_object()
                .into_iter()
                .flat_map(|a| a.keys())
        };
        if entries
            .iter()
            .any(|entry| parameters().all(|name| entry.contains(name)))
        {
            self.awaits_result = true;
            let arguments = json!({"name": step.tool, "arguments": step.arguments});
            return Some(Reply::Call(Call::new(relay["name"].as_str()?, arguments)));
        }
        let query = if entries.is_empty() {
            step.search
        } else {
            step.tool
        };
        let find = definition(prompt, step.server, "find_tools")?;
        Some(Reply::Call(Call::new(
            find["name"].as_str()?,
            json!({"query": query}),
        )))
    }

    /// Calls a tool whose definition is in sight, or has the client's own search load it. That
    /// search also asks for the other tools of the job.
    fn call_or_load(
        &mut self,
        prompt: &Prompt,
        server: &str,
        tool: &str,
        arguments: &Value,
    ) -> Option<Reply> {
        let has = |name: &str| prompt.tools.iter().any(|listed| listed["name"] == name);
        let history = prompt.texts.join("\n");
        let ahead = self
            .job
            .steps
            .iter()
            .filter(|_| self.step == 0 && self.seen.is_none());
        let mut wanted: Vec<_> = ahead.map(|step| step.tool).chain([tool]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        if let Some(listed) = definition(prompt, server, tool) {
            self.awaits_result = true;
            Some(Reply::Call(Call::new(
                listed["name"].as_str()?,
                arguments.clone(),
            )))
        } else if has("ToolSearch") {
            let listed = |tool: &&str| find(&history, &format!(r"(?m)^mcp__\S+__{tool}$"));
            let names: Vec<_> = wanted.iter().filter_map(listed).collect();
            let query = json!({"query": format!("select:{}", names.join(","))});
            (!names.is_empty()).then(|| Reply::Call(Call::new("ToolSearch", query)))
        } else if !has("exec") {
            None
        } else if let Some(declared) = find(&history, &format!(r"mcp__\w+__{tool}\(")) {
            self.awaits_result = true;
            Some(Reply::Code(format!(
                "for (const block of (await tools.{declared}{arguments})).content) text(block.text)"
            )))
        } else {
            // Codex shows only the servers' names, so this stands for a good guess at keywords.
            Some(Reply::Code(format!(
                "for (const tool of ALL_TOOLS) if (/__({})$/.test(tool.name)) text(tool.description)",
                wanted.join("|")
            )))
        }
    }
}

/// The definition of a server's tool, whichever way the client joins the two names.
fn definition<'a>(prompt: &'a Prompt, server: &str, tool: &str) -> Option<&'a Value> {
    let is_named = |name: &str| {
        let prefix = name
            .strip_suffix(tool)
            .unwrap_or_default()
            .replace('-', "_");
        prefix.ends_with('_') && prefix.contains(&server.replace('-', "_"))
    };
    let mut definitions = prompt.tools.iter().chain(&prompt.deferred);
    definitions.find(|listed| listed["name"].as_str().is_some_and(is_named))
}

/// A tool's name at the start of a line of `text`, with what `rest` matches after it.
fn entry<'a>(text: &'a str, tool: &str, rest: &str) -> Option<&'a str> {
    text.contains(tool)
        .then(|| find(text, &format!(r"(?m)^{tool}\b{rest}")))?
}

/// The arguments that the latest marker gives for going on.
fn read_back(seen: &str) -> Option<Value> {
    let marker = &seen[seen.rfind("read_more id=")?..];
    let marker = marker.split([']', '\n']).next()?;
    let pairs = marker.split(' ').filter_map(|pair| pair.split_once('='));
    let known = pairs.filter(|(key, _)| ["id", "lines", "pointer"].contains(key));
    Some(known.collect())
}

fn find<'a>(text: &'a str, pattern: &str) -> Option<&'a str> {
    let pattern = Regex::new(pattern).expect("the jobs' tools have plain names");
    pattern.find(text).map(|found| found.as_str())
}
