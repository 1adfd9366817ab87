//! One module for each command: its arguments, and what it prints.

mod audit;
mod chain;
mod compress;
mod demo_server;
mod eval;
mod generate;
mod prices;
mod proxy;
mod replay;
mod report;
mod run;
mod select;
pub(crate) mod setup;
mod sign_in;
mod trim;

use anyhow::Result;
use clap::Subcommand;

use crate::settings::Settings;

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Setup(setup::Command),
    Audit(Box<audit::Args>),
    Compress(Box<compress::Args>),
    Select(Box<select::Args>),
    Trim(Box<trim::Args>),
    Proxy(Box<proxy::Args>),
    #[command(flatten)]
    SignIn(sign_in::Command),
    Chain(Box<chain::Args>),
    Run(Box<run::Args>),
    Replay(Box<replay::Args>),
    Eval(Box<eval::Args>),
    Report(Box<report::Args>),
    DemoServer(Box<demo_server::Args>),
    Generate(generate::Args),
}

impl Command {
    pub(crate) fn is_hook(&self) -> bool {
        matches!(self, Self::Setup(setup::Command::Hook(_)))
    }

    pub(crate) async fn run(self, settings: Settings) -> Result<()> {
        match self {
            Self::Setup(command) => setup::run(command, settings).await,
            Self::Audit(args) => audit::run(*args, settings).await,
            Self::Compress(args) => compress::run(*args, settings).await,
            Self::Select(args) => select::run(*args, settings).await,
            Self::Trim(args) => trim::run(*args, settings).await,
            Self::Proxy(args) => proxy::run(*args, settings).await,
            Self::SignIn(command) => sign_in::run(command, settings).await,
            Self::Chain(args) => chain::run(*args, settings).await,
            Self::Run(args) => run::run(*args, settings).await,
            Self::Replay(args) => replay::run(*args, settings).await,
            Self::Eval(args) => eval::run(*args, settings).await,
            Self::Report(args) => report::run(*args, settings).await,
            Self::DemoServer(args) => demo_server::run(*args, settings).await,
            Self::Generate(args) => generate::run(args),
        }
    }
}
