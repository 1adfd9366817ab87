//! A scripted model. Its calls are given, and it pays for whatever the stages put in their way.

use std::ops::Add;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use tool_model::{Call, Error, Event, Outcome, Tokenizer, Toolbox, Tools, unused_name};

use crate::{Billed, Stack, bill};

/// What a conversation sent, and the detours that the stages caused.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// Everything that was sent, in order. [`tool_model::conversation_cost`] totals it.
    pub events: Vec<Event>,
    /// The tokens that the model wrote: its calls and its answers.
    pub output_tokens: usize,
    /// The extra requests among the events.
    pub detours: Detours,
}

impl Transcript {
    /// Its input and output, as a provider with a prompt cache would bill them.
    pub fn billed(&self) -> Billed {
        Billed {
            output: self.output_tokens,
            ..bill(&self.events)
        }
    }
}

/// What the stages made the model do that it would not have done without them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Detours {
    /// Searches for a tool.
    pub searches: usize,
    /// Further searches, by exact name, for a tool that the first ones did not show.
    pub misses: usize,
    /// Calls that were made again, because a stage refused what the server had accepted.
    pub retries: usize,
    /// Calls to `read_more` for a needed value that a result no longer showed.
    pub recoveries: usize,
    /// Needed values that even `read_more` did not show.
    pub lost: usize,
}

impl Add for Detours {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            searches: self.searches + other.searches,
            misses: self.misses + other.misses,
            retries: self.retries + other.retries,
            recoveries: self.recoveries + other.recoveries,
            lost: self.lost + other.lost,
        }
    }
}

pub(crate) struct Player {
    pub(crate) stack: Stack,
    pub(crate) transcript: Transcript,
    tokenizer: Tokenizer,
    /// The servers' own tools, whose names ours give way to.
    catalog: Tools,
    /// The list of the latest request.
    listed: Option<Tools>,
}

impl Player {
    pub(crate) fn new(stack: Stack, catalog: Tools, tokenizer: Tokenizer, system: &str) -> Self {
        let system: Vec<_> = [system].into_iter().chain(stack.hint()).collect();
        let events = vec![Event::Text(tokenizer.count(system.join("\n\n").trim()))];
        let transcript = Transcript {
            events,
            ..Transcript::default()
        };
        Self {
            stack,
            transcript,
            tokenizer,
            catalog,
            listed: None,
        }
    }

    /// The user speaks.
    pub(crate) fn hear(&mut self, message: &str) {
        self.transcript
            .events
            .push(Event::Text(self.tokenizer.count(message)));
    }

    /// One request, to which the model replies with its answer.
    pub(crate) async fn answer(&mut self, text: &str) -> Result<(), Error> {
        self.request().await?;
        self.write(text);
        Ok(())
    }

    /// One request, to which the model replies with these calls.
    pub(crate) async fn call_all(&mut self, calls: Vec<Call>) -> Result<Vec<Outcome>, Error> {
        let listed = self.request().await?;
        let call_tool = self.our_tool("call_tool", &listed);
        // A model can only name a listed tool. It reaches the others through `call_tool`.
        let routed = calls.into_iter().map(|call| match &call_tool {
            Some(call_tool) if listed.iter().all(|tool| tool.name != call.name) => Call::new(
                call_tool,
                json!({"name": call.name, "arguments": call.arguments}),
            ),
            _ => call,
        });
        Ok(self.run(routed.collect()).await)
    }

    pub(crate) async fn call(&mut self, call: Call) -> Result<Outcome, Error> {
        Ok(self.call_all(vec![call]).await?.pop().unwrap_or_default())
    }

    /// One more request, for a call that `call_tool` refused. The tool is named directly.
    pub(crate) async fn retry(&mut self, call: Call) -> Result<Outcome, Error> {
        self.transcript.detours.retries += 1;
        self.request().await?;
        Ok(self.run(vec![call]).await.pop().unwrap_or_default())
    }

    /// Makes each search, if tools are hidden, and then asks by name if `tool` is still unseen.
    pub(crate) async fn find(&mut self, tool: &str, searches: &[String]) -> Result<(), Error> {
        let Some(find_tools) = self.our_tool("find_tools", &self.stack.list().await?) else {
            return Ok(());
        };
        let search = |query: &str| Call::new(&find_tools, json!({"query": query}));
        for query in searches {
            self.transcript.detours.searches += 1;
            self.call(search(query)).await?;
        }
        // A recorded model sometimes made a name up, and no search could have shown that.
        if !self.stack.has_shown(tool) && self.stack.describe(tool).await?.is_some() {
            self.transcript.detours.misses += 1;
            self.call(search(tool)).await?;
        }
        Ok(())
    }

    /// Searches the original of `outcome` for each needed value that the model has not seen.
    pub(crate) async fn recover(
        &mut self,
        outcome: &Outcome,
        needed: &[impl AsRef<str>],
    ) -> Result<(), Error> {
        let id = outcome
            .other
            .get("_meta")
            .map(|meta| &meta["mcp-whittle/result-id"]);
        let read_more = self.our_tool("read_more", &self.stack.list().await?);
        let mut seen = outcome.text().into_owned();
        for value in needed.iter().map(AsRef::as_ref) {
            if seen.contains(value) {
                continue;
            }
            if let (Some(id), Some(read_more)) = (id, &read_more) {
                self.transcript.detours.recoveries += 1;
                let call = Call::new(read_more, json!({"id": id, "search": value}));
                let found = self.call(call).await?;
                // Only the lines that were found count, not a reply that quotes the search.
                if !found.failed() {
                    seen.push_str(&found.text());
                }
            }
            self.transcript.detours.lost += usize::from(!seen.contains(value));
        }
        Ok(())
    }

    /// The name under which a stage lists this tool of ours, if one does.
    fn our_tool(&self, name: &str, listed: &Tools) -> Option<String> {
        let name = unused_name(name, &self.catalog);
        listed.iter().any(|tool| tool.name == name).then_some(name)
    }

    async fn request(&mut self) -> Result<Tools, Error> {
        let tools = self.stack.list().await?;
        let is_same = |listed: &Tools| Arc::ptr_eq(listed, &tools) || *listed == tools;
        if !self.listed.as_ref().is_some_and(is_same) {
            let tokens = self.tokenizer.count_definitions(tools.iter());
            self.transcript.events.push(Event::Tools(tokens));
            self.listed = Some(tools.clone());
        }
        self.transcript.events.push(Event::Request);
        Ok(tools)
    }

    async fn run(&mut self, calls: Vec<Call>) -> Vec<Outcome> {
        calls.iter().for_each(|call| self.write(&call.text()));
        let outcomes = self.stack.call_all(calls).await;
        let results = outcomes
            .iter()
            .map(|outcome| self.tokenizer.count(&outcome.text()));
        self.transcript.events.extend(results.map(Event::Result));
        outcomes
    }

    fn write(&mut self, text: &str) {
        let tokens = self.tokenizer.count(text);
        self.transcript.output_tokens += tokens;
        self.transcript.events.push(Event::Text(tokens));
    }
}
