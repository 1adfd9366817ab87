//! Real clients against a scripted model, directly and after `install`: the requests and the bill,
//! and how close `replay` comes to them.

mod api;
mod home;
mod jobs;
mod provider;
mod script;
mod servers;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use stack::Transcript;
use tool_model::{Table, conversation_cost, grouped};

use home::Home;
use jobs::Job;
use provider::Provider;
use script::Script;

const CLIENTS: [&str; 4] = ["claude-code", "codex", "gemini", "opencode"];
/// The clients whose own logs `replay` reads.
const LOGGING: [&str; 2] = ["claude-code", "codex"];

#[derive(Parser)]
struct Args {
    /// Only this client
    #[arg(long, value_parser = CLIENTS)]
    client: Option<String>,
    /// Only this job
    #[arg(long, value_parser = ["small", "large", "awkward"])]
    job: Option<String>,
    /// Keep each run's home in this folder, with the last request in `request.json`
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Be one of the servers
    #[arg(long, hide = true)]
    serve: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(answers) = &args.serve {
        return servers::serve(answers).await;
    }
    let is_chosen = |only: &Option<String>, name| only.as_deref().is_none_or(|only| only == name);
    let jobs = jobs::all()?
        .into_iter()
        .filter(|job| is_chosen(&args.job, job.name));
    let jobs: Vec<_> = jobs.map(Arc::new).collect();
    let mut table = Table::new([
        "client",
        "job",
        "requests",
        "installed",
        "bill",
        "installed",
        "ratio",
        "replay",
        "from logs",
    ]);
    let mut failures = Vec::new();
    for client in CLIENTS
        .into_iter()
        .filter(|client| is_chosen(&args.client, client))
    {
        for job in &jobs {
            eprintln!("{client}, {} job", job.name);
            match compare(client, job, &args).await {
                Ok(figures) => {
                    table.row([client.into(), job.name.into()].into_iter().chain(figures))
                }
                Err(error) => failures.push(format!("{client}, {} job: {error:#}", job.name)),
            }
        }
    }
    println!(
        "Real clients with {} tools on {} servers, and a scripted model: directly, and after `install`\n\n{table}\n\
         The bill is in uncached input tokens of cl100k_base, with a cache read at 0.1, a write at 1.25 and output at 5.\n\
         `replay` estimates the ratio from the job's calls, and from the logs of the client's direct run.",
        catalog()?.len(),
        jobs::SERVERS.len()
    );
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

async fn compare(client: &'static str, job: &Arc<Job>, args: &Args) -> Result<Vec<String>> {
    let (home, direct) = run(client, job, false, args).await.context("directly")?;
    let (_, installed) = run(client, job, true, args).await.context("installed")?;
    let requests = |sent: &Transcript| conversation_cost(&sent.events).requests.to_string();
    let (before, after) = (direct.billed().units(), installed.billed().units());
    let mut figures = vec![
        requests(&direct),
        requests(&installed),
        grouped(before as usize),
        grouped(after as usize),
        format!("{:.3}", after / before),
    ];
    home.write("work/session.jsonl", job.session())?;
    home.write("work/tools.json", json!(catalog()?))?;
    figures.push(
        estimate(
            &home,
            &[
                "--client",
                client,
                "session.jsonl",
                "--catalog",
                "tools.json",
            ],
        )
        .await?,
    );
    if LOGGING.contains(&client) {
        figures.push(estimate(&home, &["--client", client]).await?);
    }
    Ok(figures)
}

async fn run(
    client: &'static str,
    job: &Arc<Job>,
    install: bool,
    args: &Args,
) -> Result<(Home, Transcript)> {
    // Paths are in the prompt, so those of the two runs have the same length.
    let folder = tempfile::Builder::new()
        .prefix(&format!("{client}-{}-{}-", job.name, u8::from(install)))
        .disable_cleanup(args.keep.is_some())
        .tempdir_in(args.keep.clone().unwrap_or_else(std::env::temp_dir))?;
    let copy = folder.path().join("request.json");
    let provider = Provider::start(Script::new(job.clone()), copy).await?;
    let home = Home::new(folder, client, &provider.url, job)?;
    if install {
        home.run(&bench::mcp_whittle()?, &["install", client, "--yes"])
            .await?;
    }
    home.ask(job.task).await?;
    Ok((home, provider.finish()?))
}

/// The ratio of the bills that `replay` gives.
async fn estimate(home: &Home, arguments: &[&str]) -> Result<String> {
    let arguments = [&["replay", "--json"], arguments].concat();
    let report: Value = serde_json::from_str(&home.run(&bench::mcp_whittle()?, &arguments).await?)?;
    let bill = |key| report[key].as_f64().context("`replay` gave no bill");
    Ok(format!("{:.3}", bill("bill_after")? / bill("bill_before")?))
}

/// The tools of all the servers, named as in a recorded session.
fn catalog() -> Result<Vec<tool_model::Tool>> {
    let mut catalog = Vec::new();
    for server in jobs::SERVERS {
        for mut tool in jobs::tools(server)? {
            tool.name = format!("{server}__{}", tool.name);
            catalog.push(tool);
        }
    }
    Ok(catalog)
}
