//! Recorded sessions, put through the real stack and charged for everything that it adds.

use std::collections::HashSet;
use std::ops::Add;
use std::sync::{Arc, Mutex, PoisonError};

use tool_model::{Call, Cost, Error, Outcome, Toolbox, Tools, conversation_cost};

use super::player::{Detours, Player, Transcript};
use crate::{Billed, Session, Settings, Stack, Stage};

/// Which servers a session is replayed with, both before and after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Connected {
    /// Every server in the catalog.
    All,
    /// Those that the session called, by the `server__` prefix of their tools.
    Used,
}

/// What one session or many cost with some of the stages on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replayed {
    /// Input tokens, by what they pay for.
    pub cost: Cost,
    /// The same tokens and the output, by their price.
    pub billed: Billed,
    /// The extra requests in the cost.
    pub detours: Detours,
}

impl Add for Replayed {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            billed: self.billed + other.billed,
            detours: self.detours + other.detours,
        }
    }
}

/// Replays `session` as a proxy would have seen it: the stages never get the user's message.
///
/// The model is scripted to repeat the recorded calls, one in each request, so batching is
/// charged for its definitions and credited with nothing.
pub async fn replay(
    session: &Session,
    catalog: &Tools,
    connected: Connected,
    settings: &Settings,
    stages: &[Stage],
) -> Result<Replayed, Error> {
    let tools = match connected {
        Connected::All => catalog.clone(),
        Connected::Used => tools_of_used_servers(session, catalog),
    };
    let transcript = play(session, tools, settings, stages).await?;
    Ok(Replayed {
        cost: conversation_cost(&transcript.events),
        billed: transcript.billed(),
        detours: transcript.detours,
    })
}

fn tools_of_used_servers(session: &Session, catalog: &Tools) -> Tools {
    fn server(tool: &str) -> Option<&str> {
        tool.split_once("__").map(|(server, _)| server)
    }
    let used: HashSet<_> = session
        .steps
        .iter()
        .map(|step| server(&step.tool))
        .collect();
    catalog
        .iter()
        .filter(|tool| used.contains(&server(&tool.name)))
        .cloned()
        .collect()
}

async fn play(
    session: &Session,
    tools: Tools,
    settings: &Settings,
    stages: &[Stage],
) -> Result<Transcript, Error> {
    let servers = Arc::new(Tape {
        tools: tools.clone(),
        next: Mutex::default(),
    });
    let stack = Stack::with_stages(servers.clone(), settings, stages);
    let mut model = Player::new(stack, tools, settings.tokenizer, "");
    model.hear(&session.task);
    for step in &session.steps {
        model.find(&step.tool, &step.searches).await?;
        servers.swap(Some(step.result.clone()));
        let call = Call::new(&step.tool, step.arguments.clone());
        let mut outcome = model.call(call.clone()).await?;
        let was_refused = servers.swap(None).is_some();
        if was_refused && !step.result.failed() {
            servers.swap(Some(step.result.clone()));
            outcome = model.retry(call).await?;
        }
        model.recover(&outcome, &step.used).await?;
    }
    model.answer(&session.answer).await?;
    Ok(model.transcript)
}

/// Stands in for the servers, and answers a call with the recorded result that is loaded.
struct Tape {
    tools: Tools,
    next: Mutex<Option<Outcome>>,
}

impl Tape {
    fn swap(&self, next: Option<Outcome>) -> Option<Outcome> {
        std::mem::replace(
            &mut self.next.lock().unwrap_or_else(PoisonError::into_inner),
            next,
        )
    }
}

#[async_trait::async_trait]
impl Toolbox for Tape {
    async fn list(&self) -> Result<Tools, Error> {
        Ok(self.tools.clone())
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        self.swap(None).ok_or(Error::UnknownTool(call.name))
    }
}
