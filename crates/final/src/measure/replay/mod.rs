//! Recorded sessions, put through the real stack and charged for everything that it adds.

mod comparison;
mod setup;

use std::collections::HashSet;
use std::ops::Add;
use std::sync::{Arc, Mutex, PoisonError};

use tool_model::{
    Call, ClientProfile, Cost, Error, Event, Outcome, Toolbox, Tools, conversation_cost,
};

pub use comparison::{Comparison, SessionBill, ToolBill};
pub(super) use setup::Setup;

use super::client;
use super::player::{Detours, Player, Transcript};
use super::timeline::Entry;
use crate::{Billed, Session, Settings, Stack, Stage, Step};

/// Which servers a session is replayed with, both before and after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Connected {
    /// Every server in the catalog.
    All,
    /// Those that the session called.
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

impl Replayed {
    fn of(transcript: &Transcript) -> Self {
        Self {
            cost: conversation_cost(&transcript.events),
            billed: transcript.billed(),
            detours: transcript.detours,
        }
    }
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

/// Replays one `session` for an unknown client. [`Replay`] does so for any client, and many.
pub async fn replay(
    session: &Session,
    catalog: &Tools,
    connected: Connected,
    settings: &Settings,
    stages: &[Stage],
) -> Result<Replayed, Error> {
    let client = ClientProfile::default();
    Replay::new(catalog, connected, settings, stages, &client)
        .await?
        .session(session)
        .await
}

/// Replays sessions in one client, set up as `install` would set it up. With no stages, that is
/// the client by itself.
///
/// Only a hook gets the user's message. The model is scripted to repeat the recorded calls,
/// so batching is charged for its definitions and credited with nothing.
pub struct Replay {
    catalog: Tools,
    settings: Settings,
    stages: Vec<Stage>,
    client: ClientProfile,
    /// The set-up that every session has, if each is connected to all the servers.
    shared: Option<Arc<Setup>>,
}

/// A session's figures, and the share of each step's result in its bill.
struct Played {
    figures: Replayed,
    results: Vec<Billed>,
}

impl Replay {
    /// Prepares to replay sessions that used the tools of `catalog`.
    pub async fn new(
        catalog: &Tools,
        connected: Connected,
        settings: &Settings,
        stages: &[Stage],
        client: &ClientProfile,
    ) -> Result<Self, Error> {
        let shared = match connected {
            Connected::All => Some(Setup::new(catalog, settings, stages, client).await?.into()),
            Connected::Used => None,
        };
        Ok(Self {
            catalog: catalog.clone(),
            settings: settings.clone(),
            stages: stages.into(),
            client: *client,
            shared,
        })
    }

    /// What `session` costs. If the model never reaches a tool, the job has failed, and is also
    /// charged for being done again without the stages.
    pub async fn session(&self, session: &Session) -> Result<Replayed, Error> {
        Ok(self.play(session).await?.figures)
    }

    async fn play(&self, session: &Session) -> Result<Played, Error> {
        let tools = match self.shared {
            Some(_) => self.catalog.clone(),
            None => tools_of_used_servers(session, &self.catalog),
        };
        let set_up = async |stages| Setup::new(&tools, &self.settings, stages, &self.client).await;
        let setup = match &self.shared {
            Some(setup) => setup.clone(),
            None => set_up(&self.stages).await?.into(),
        };
        let mut played = Run::new(&setup).play(session).await?;
        if played.figures.detours.unreached > 0 {
            let again = Run::new(&set_up(&[]).await?).play(session).await?;
            played.figures = played.figures + again.figures;
        }
        Ok(played)
    }
}

fn tools_of_used_servers(session: &Session, catalog: &Tools) -> Tools {
    let called: HashSet<_> = session.steps.iter().map(|step| &step.tool).collect();
    let called = catalog.iter().filter(|tool| called.contains(&tool.name));
    let used: HashSet<_> = called.map(|tool| tool.server_name()).collect();
    let tools = catalog
        .iter()
        .filter(|tool| used.contains(&tool.server_name()));
    tools.cloned().collect()
}

/// One session in one set-up.
struct Run<'a> {
    setup: &'a Setup,
    /// One for each entry of the set-up.
    stacks: Vec<Arc<Stack>>,
    /// The recorded result that the next call to a server gets.
    tape: Tape,
    model: Player,
    /// Where each step's events begin and end.
    spans: Vec<(usize, usize)>,
}

type Tape = Arc<Mutex<Option<Outcome>>>;

impl<'a> Run<'a> {
    fn new(setup: &'a Setup) -> Self {
        let tape = Tape::default();
        let stacks = setup.stacks(|tools| Arc::new(Taped(tools, tape.clone())));
        let model = Player::in_client(
            stacks[0].clone(),
            setup.tokenizer(),
            &setup.client,
            setup.listed,
        );
        Self {
            setup,
            stacks,
            tape,
            model,
            spans: Vec::new(),
        }
    }

    async fn play(mut self, session: &Session) -> Result<Played, Error> {
        match &session.timeline {
            Some(timeline) => self.follow(timeline, &session.steps).await?,
            None => self.repeat(session).await?,
        }
        let transcript = &self.model.transcript;
        Ok(Played {
            figures: Replayed::of(transcript),
            results: bills_of_results(&transcript.events, &self.spans),
        })
    }

    /// A recording has only the calls, so each is taken for one request.
    async fn repeat(&mut self, session: &Session) -> Result<(), Error> {
        self.model.hear(&session.task);
        if self.setup.client.defers_tools && !session.steps.is_empty() {
            let (mut tools, mut loaded) = (Vec::new(), HashSet::new());
            for step in session
                .steps
                .iter()
                .filter(|step| loaded.insert(&step.tool))
            {
                let call = self.turn_to(step);
                tools.extend(self.model.stack.describe(&call.name).await?);
            }
            self.model.load(&tools).await?;
        }
        for step in &session.steps {
            let call = self.turn_to(step);
            self.model.find(&call, &step.searches).await?;
            let start = self.model.transcript.events.len();
            self.call(call, step).await?;
            self.spans.push((start, self.model.transcript.events.len()));
        }
        self.model.answer(&session.answer).await
    }

    async fn call(&mut self, call: Call, step: &Step) -> Result<(), Error> {
        // Nothing is known of a tool that the catalog lacks, so it costs the same either way.
        if self.model.stack.describe(&call.name).await?.is_none() {
            return self.model.call_past(&call, &step.result).await;
        }
        let mut outcome = self.model.call(call.clone()).await?;
        if self.was_refused() && !step.result.failed() {
            self.model.transcript.detours.retries += 1;
            outcome = self.model.call(call).await?;
            self.model.transcript.detours.unreached += usize::from(self.was_refused());
        }
        self.model.recover(&outcome, &step.used).await
    }

    /// A log has every request, so only the results change.
    async fn follow(&mut self, timeline: &[Entry], steps: &[Step]) -> Result<(), Error> {
        for entry in timeline {
            match *entry {
                Entry::Input(tokens) => self.model.transcript.events.push(Event::Text(tokens)),
                Entry::Message(ref text) => self.model.hear(text),
                Entry::Request => self.model.transcript.events.push(Event::Request),
                Entry::Output(tokens) => self.model.wrote(tokens),
                Entry::Step(position) => {
                    let Some(step) = steps.get(position) else {
                        continue;
                    };
                    let (call, start) = (self.turn_to(step), self.model.transcript.events.len());
                    let outcomes = self.model.run(vec![call]).await;
                    // The log already holds whatever the model did about the client's own cut.
                    let shown = client::shows(&self.setup.client, &step.result);
                    let needed = Vec::from_iter(step.used.iter().filter(|v| shown.contains(*v)));
                    self.model.recover(&outcomes[0], &needed).await?;
                    self.spans.push((start, self.model.transcript.events.len()));
                }
            }
        }
        Ok(())
    }

    /// Points the model at the stack of the step's server, and loads the step's result.
    fn turn_to(&mut self, step: &Step) -> Call {
        let (entry, name) = self.setup.route(&step.tool);
        self.model.stack = self.stacks[entry].clone();
        *self.tape.lock().unwrap_or_else(PoisonError::into_inner) = Some(step.result.clone());
        Call::new(name, step.arguments.clone())
    }

    fn was_refused(&self) -> bool {
        self.tape
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_some()
    }
}

/// A result is written to the cache by the next request, and read by each one after that.
fn bills_of_results(events: &[Event], spans: &[(usize, usize)]) -> Vec<Billed> {
    let mut requests_after = vec![0; events.len() + 1];
    for (at, event) in events.iter().enumerate().rev() {
        requests_after[at] = requests_after[at + 1] + usize::from(*event == Event::Request);
    }
    let bill = |at: usize| match (events[at], requests_after[at]) {
        (Event::Result(tokens), requests @ 1..) => Billed {
            cache_write: tokens,
            cache_read: tokens * (requests - 1),
            ..Billed::default()
        },
        _ => Billed::default(),
    };
    let of_span =
        |&(start, end): &(usize, usize)| (start..end).map(bill).fold(Billed::default(), Add::add);
    spans.iter().map(of_span).collect()
}

/// Stands in for servers with these tools.
struct Taped(Tools, Tape);

#[async_trait::async_trait]
impl Toolbox for Taped {
    async fn list(&self) -> Result<Tools, Error> {
        Ok(self.0.clone())
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        let loaded = self.1.lock().unwrap_or_else(PoisonError::into_inner).take();
        loaded.ok_or(Error::UnknownTool(call.name))
    }
}
