//! `login` and `logout`.

use anyhow::Result;

use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) async fn run(command: Command, _settings: Settings) -> Result<()> {
    match command {}
}
