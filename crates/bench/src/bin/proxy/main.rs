//! What the proxy costs beside other proxies, and whether it holds up under load.

mod client;
mod cost;
mod echo;
mod load;
mod stall;

use anyhow::Result;
use clap::Parser;

/// Measure the proxy. With no part named, all of them run.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(clap::Subcommand)]
enum Part {
    /// Added latency, start-up and memory, beside mcp-compressor and fastmcp
    Cost,
    /// Many HTTP clients at once, and memory over many calls
    Load,
    /// How long a ping waits beside heavy work
    Stall,
    /// Be the server that the proxies stand in front of
    EchoServer,
    /// Be the server that gives the heavy work
    HeavyServer,
}

fn main() -> Result<()> {
    match Args::parse().part {
        Some(Part::Cost) => cost::run(),
        Some(Part::Load) => load::run(),
        Some(Part::EchoServer) => echo::serve(),
        Some(Part::Stall) => stall::run(),
        Some(Part::HeavyServer) => stall::serve(),
        None => [cost::run, load::run, stall::run]
            .iter()
            .try_for_each(|part| part()),
    }
}
