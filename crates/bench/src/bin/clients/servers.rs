//! Stand-ins for the servers. A client starts this same program for each, with a file of answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tool_model::{FixedToolbox, Outcome, Tool};

use crate::jobs::{self, Job};

#[derive(Serialize, Deserialize)]
struct StandIn {
    name: String,
    tools: Vec<Tool>,
    /// A tool, its arguments, and the answer.
    answers: Vec<(String, Value, Outcome)>,
}

/// Writes what `server` answers during `job` to a file in `folder`.
pub(crate) fn prepare(server: &str, job: &Job, folder: &Path) -> Result<PathBuf> {
    let steps = job.steps.iter().filter(|step| step.server == server);
    let answers = steps.map(|step| {
        (
            step.tool.into(),
            step.arguments.clone(),
            step.result.clone(),
        )
    });
    let stand_in = StandIn {
        name: server.into(),
        tools: jobs::tools(server)?,
        answers: answers.collect(),
    };
    let path = folder.join(format!("{server}.json"));
    std::fs::write(&path, serde_json::to_vec(&stand_in)?)?;
    Ok(path)
}

pub(crate) async fn serve(file: &Path) -> Result<()> {
    let StandIn {
        name,
        tools,
        answers,
    } = serde_json::from_str(&bench::read(file)?)?;
    let toolbox = FixedToolbox::new(tools, move |call| {
        let mut known = answers.iter();
        match known.find(|(tool, arguments, _)| *tool == call.name && *arguments == call.arguments)
        {
            Some((.., outcome)) => outcome.clone(),
            None => Outcome::failure("the job has no such call"),
        }
    });
    Ok(bridge::serve_stdio(&name, Arc::new(toolbox)).await?)
}
