//! Three replicas on one Valkey behind nginx: whether they hold up, and what sharing costs.
//!
//! It needs `valkey-server` and `nginx` on the path. All traffic stays on loopback.

mod cluster;
mod cost;
mod failover;
mod tools;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

/// Measure replicas. With no part named, both run.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(clap::Subcommand)]
enum Part {
    /// Many clients, while one replica is killed and another restarted, and then Valkey stopped
    Failover,
    /// What the shared store adds to a call, and how busy one replica keeps it
    Cost,
    /// Be the server that the replicas stand in front of
    Server { journal: PathBuf },
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    match Args::parse().part {
        Some(Part::Server { journal }) => tools::serve(&journal),
        Some(Part::Failover) => runtime.block_on(failover::run()),
        Some(Part::Cost) => runtime.block_on(cost::run()),
        None => runtime
            .block_on(failover::run())
            .and_then(|()| runtime.block_on(cost::run())),
    }
}
