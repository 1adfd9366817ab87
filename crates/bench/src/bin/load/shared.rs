//! Three agent processes on one Valkey, each with a ledger of its own.

use std::io::{Write, stdout};
use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::crowd::{Crowd, Done, Load};
use crate::provider::Provider;
use crate::{BUDGET, check_budget, check_rate, default_rate};

const PROCESSES: usize = 3;
const OUTAGE: Duration = Duration::from_secs(5);
/// A request that was granted just before an outage may take this long to arrive.
const TRANSIT: Duration = Duration::from_secs(1);

pub(crate) async fn measure() -> Result<()> {
    let mut out = stdout();
    writeln!(
        out,
        "{PROCESSES} processes on one Valkey. This takes about four minutes."
    )?;
    let budgeted = Crowd {
        users: 67,
        runs: 1,
        tokens_per_minute: u32::MAX,
        budget: Some(BUDGET),
    };
    check_budget("budget", &load(&budgeted, false).await?)?;
    let name = "budget, with Valkey killed halfway and restarted empty";
    check_budget(name, &load(&budgeted, true).await?)?;
    let limited = Crowd {
        users: 40,
        runs: 1,
        tokens_per_minute: default_rate(),
        budget: None,
    };
    check_rate(&load(&limited, false).await?)
}

async fn load(crowd: &Crowd, with_outage: bool) -> Result<Load> {
    let provider = Provider::start().await?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut valkey = start_valkey(port).await?;
    let started = Instant::now();
    let processes = try_join_all((0..PROCESSES).map(|_| process(crowd, &provider.url, port)));
    let outage = async {
        if !with_outage {
            return Ok(None);
        }
        while provider.dollars() < BUDGET / 2.0 {
            sleep(Duration::from_millis(5)).await;
        }
        valkey.kill().await?;
        let since = Instant::now() + TRANSIT;
        sleep(OUTAGE).await;
        let away = since..Instant::now();
        valkey = start_valkey(port).await?;
        anyhow::Ok(Some(away))
    };
    let (done, away) = tokio::try_join!(processes, outage)?;
    let load = Load::of(&done, provider.books(), started.elapsed())?;
    if let Some(away) = away {
        let mut arrivals = load.books.iter().map(|billed| billed.arrived);
        ensure!(
            !arrivals.clone().any(|at| away.contains(&at)),
            "a request was sent while Valkey was away"
        );
        ensure!(
            arrivals.any(|at| at > away.end),
            "service did not come back"
        );
    }
    Ok(load)
}

async fn process(crowd: &Crowd, provider: &str, port: u16) -> Result<Done> {
    let (crowd, state) = (
        serde_json::to_string(crowd)?,
        format!("redis://127.0.0.1:{port}"),
    );
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["process", &crowd, provider, &state]);
    let child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "an agent process failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// It saves nothing, so a restart loses all that it held.
async fn start_valkey(port: u16) -> Result<Child> {
    let mut valkey = Command::new("valkey-server")
        .args(["--bind", "127.0.0.1", "--save", ""])
        .args(["--port", &port.to_string()])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .context("cannot start valkey-server: put it on the path")?;
    while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        ensure!(valkey.try_wait()?.is_none(), "valkey-server did not start");
        sleep(Duration::from_millis(10)).await;
    }
    Ok(valkey)
}
