//! The two toolboxes, one above a stack and one beneath it, that see a reply before and after.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tool_model::{Call, Error, Outcome, Tool, Toolbox, Tools};

use super::counter::{Counter, Reply};
use crate::{JsonLines, Recording, Settings, Stack, Stage};

/// A client that stays for days is recorded as several sessions of about this size.
const MAX_SESSION_BYTES: usize = 8 << 20;

/// Rides down the stack as a call's context, and collects what the servers answer.
struct Receipt {
    wire_context: Option<Arc<dyn Any + Send + Sync>>,
    /// The tool and the text of each answer.
    answers: Mutex<Vec<(String, String)>>,
}

/// One client's session, and the file that it goes to.
pub(super) struct Recorder {
    recording: Arc<Recording>,
    file: Arc<JsonLines>,
    /// The proxy's exit waits here for a session that a leaving client is still writing.
    writing: Mutex<()>,
}

impl Recorder {
    pub(super) fn write_session(&self) {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let session = self.recording.take_session("", "");
        if !session.steps.is_empty()
            && let Err(error) = self.file.append(&session)
        {
            tracing::warn!("cannot write the recorded session: {error}");
        }
    }
}

pub(super) struct Above {
    stack: Stack,
    servers: Arc<dyn Toolbox>,
    counter: Arc<Counter>,
    pub(super) recorder: Option<Arc<Recorder>>,
}

impl Above {
    pub(super) fn new(
        servers: Arc<dyn Toolbox>,
        settings: &Settings,
        stages: &[Stage],
        counter: Arc<Counter>,
        sessions: Option<Arc<JsonLines>>,
    ) -> Self {
        let recorder = sessions.map(|file| {
            Arc::new(Recorder {
                recording: Recording::new(servers.clone()),
                file,
                writing: Mutex::default(),
            })
        });
        let beneath = match &recorder {
            Some(recorder) => Beneath(recorder.recording.clone()),
            None => Beneath(servers.clone()),
        };
        let stack = Stack::with_stages(Arc::new(beneath), settings, stages);
        Self {
            stack,
            servers,
            counter,
            recorder,
        }
    }
}

impl Drop for Above {
    fn drop(&mut self) {
        if let Some(recorder) = &self.recorder {
            recorder.write_session();
        }
    }
}

fn text_of(answer: &Result<Outcome, Error>) -> String {
    match answer {
        Ok(outcome) => outcome.text().into_owned(),
        Err(error) => error.to_string(),
    }
}

#[async_trait::async_trait]
impl Toolbox for Above {
    async fn list(&self) -> Result<Tools, Error> {
        let started = Instant::now();
        let after = self.stack.list().await?;
        let before = self.servers.list().await?;
        self.counter
            .listed(before, after.clone(), started.elapsed());
        Ok(after)
    }

    async fn call(&self, mut call: Call) -> Result<Outcome, Error> {
        let (started, mut tool) = (Instant::now(), call.name.clone());
        if let Some(recorder) = &self.recorder {
            if recorder.recording.bytes() > MAX_SESSION_BYTES {
                recorder.write_session();
            }
            recorder.recording.note_search(&call);
        }
        let receipt = Arc::new(Receipt {
            wire_context: call.context.take(),
            answers: Mutex::default(),
        });
        call.context = Some(receipt.clone());
        let answer = self.stack.call(call).await;

        let mut answers = receipt
            .answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // `call_tool` is reported under the name of the tool that it ran.
        if let [(only, _)] = &mut answers[..] {
            tool = std::mem::take(only);
        }
        self.counter.replied(Reply {
            tool,
            before: answers.drain(..).map(|(_, text)| text).collect(),
            after: text_of(&answer),
            latency: started.elapsed(),
            failed: answer.as_ref().map_or(true, Outcome::failed),
        });
        answer
    }

    async fn describe(&self, name: &str) -> Result<Option<Tool>, Error> {
        self.stack.describe(name).await
    }
}

struct Beneath(Arc<dyn Toolbox>);

#[async_trait::async_trait]
impl Toolbox for Beneath {
    async fn list(&self) -> Result<Tools, Error> {
        self.0.list().await
    }

    async fn call(&self, mut call: Call) -> Result<Outcome, Error> {
        let Some(Ok(receipt)) = call.context.clone().map(Arc::downcast::<Receipt>) else {
            return self.0.call(call).await;
        };
        call.context = receipt.wire_context.clone();
        let tool = call.name.clone();
        let answer = self.0.call(call).await;
        let mut answers = receipt
            .answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        answers.push((tool, text_of(&answer)));
        answer
    }

    async fn describe(&self, name: &str) -> Result<Option<Tool>, Error> {
        self.0.describe(name).await
    }
}
