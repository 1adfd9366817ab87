//! One person's answers to the exercises, as values that can be handed to the stages.

use std::future::ready;

use baseline::Toolkit;
use course::{Report, Step, checks};
use futures::future::BoxFuture;
use serde_json::Value;
use stack::{Functions, Settings};
use tool_model::{Cost, Event, Message, Outcome, Tokenizer, Tool};

/// The functions that a proxy is built from. [`answers!`](crate::answers!) gathers them.
pub struct Answers {
    /// Whether they are the product's.
    pub are_ours: bool,
    /// From step 0.
    pub request_cost: fn(Tokenizer, &str, &[Tool], &[Message]) -> Cost,
    /// From step 0.
    pub on_call_tool: fn() -> Tool,
    /// From step 0.
    pub on_call: fn(&Value) -> Outcome,
    /// From step 1: tools' names, each with its new description.
    pub descriptions: Vec<(String, String)>,
    /// From steps 1 to 4.
    pub functions: Functions,
    /// From step 5.
    pub conversation_cost: fn(&[Event]) -> Cost,
    /// From step 6.
    pub bm25: filter::Bm25,
    /// From step 7.
    pub score_line: fn(&trim::LogLine) -> f32,
}

/// The [`Answers`] in the modules `step0` to `step5`. Those of the second part are left as ours.
#[macro_export]
macro_rules! answers {
    () => {{
        let mut answers = $crate::Answers::ours();
        answers.are_ours = false;
        answers.request_cost = step0::request_cost;
        answers.on_call_tool = step0::on_call_tool;
        answers.on_call = step0::on_call;
        answers.descriptions = (step1::DESCRIPTIONS.iter())
            .filter(|(_, text)| !text.trim().is_empty())
            .map(|&(name, text)| (name.into(), text.into()))
            .collect();
        answers.functions.is_filler = Some(step1::is_filler);
        answers.functions.choose_groups = step2::choose_groups;
        answers.functions.project = step3::project;
        answers.functions.cut_log = step3::cut_log;
        answers.functions.run_batch = |jobs, limit| $crate::in_place(step4::run_batch(jobs, limit));
        answers.conversation_cost = step5::conversation_cost;
        answers
    }};
}

/// Runs `batch` on this thread. A stage needs a future that is `Send`, and step 4 asks for no such thing.
pub fn in_place(batch: impl Future<Output = Vec<Outcome>>) -> BoxFuture<'static, Vec<Outcome>> {
    let runtime = tokio::runtime::Handle::current();
    Box::pin(ready(tokio::task::block_in_place(|| {
        runtime.block_on(batch)
    })))
}

impl Answers {
    /// The product's own functions.
    pub fn ours() -> Self {
        let settings = stack::toolkit_settings();
        Self {
            are_ours: true,
            request_cost: tool_model::request_cost,
            on_call_tool: baseline::on_call_tool,
            on_call: baseline::on_call,
            descriptions: settings.compress.overrides.into_iter().collect(),
            functions: settings.functions,
            conversation_cost: tool_model::conversation_cost,
            bm25: settings.filter.bm25,
            score_line: settings.trim.score_line,
        }
    }

    /// DevOps Toolkit, with the tool of step 0.
    pub(crate) fn toolkit(&self) -> Toolkit {
        Toolkit::default().with_tool((self.on_call_tool)(), self.on_call)
    }

    /// The toolkit's groups and projections, with these descriptions.
    pub(crate) fn toolkit_settings(&self) -> Settings {
        let mut settings = stack::toolkit_settings();
        settings.compress.overrides = self.descriptions.iter().cloned().collect();
        settings
    }

    /// `settings`, with these functions in the place of the product's.
    pub(crate) fn put_into(&self, mut settings: Settings) -> Settings {
        settings.functions = self.functions;
        settings.filter.bm25 = self.bm25;
        settings.trim.score_line = self.score_line;
        settings
    }

    /// What `just check` makes of a step of the first part.
    pub(crate) async fn check(&self, step: &Step) -> Report {
        let functions = self.functions;
        match step.number {
            0 => {
                let report = checks::step0(self.request_cost).await;
                checks::added_tool(report, self.on_call_tool, self.on_call).await
            }
            1 => {
                let descriptions = self.descriptions.iter();
                let descriptions: Vec<_> = descriptions
                    .map(|(name, text)| (&**name, &**text))
                    .collect();
                checks::step1(
                    &descriptions,
                    functions.is_filler.unwrap_or(compress::is_filler),
                )
                .await
            }
            2 => checks::step2(functions.choose_groups).await,
            3 => checks::step3(functions.project, functions.cut_log).await,
            4 => {
                checks::step4(async |jobs: Vec<batch::Job<'_>>, limit| {
                    (functions.run_batch)(jobs, limit).await
                })
                .await
            }
            _ => checks::step5(self.conversation_cost).await,
        }
    }
}
