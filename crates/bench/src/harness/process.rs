//! A program that a benchmark runs.

use std::process::{Child, Command};

use anyhow::{Context, Result};

/// A program that is stopped when this is dropped. Its servers then see their input end.
pub struct Process(pub Child);

impl Process {
    /// Starts it.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        let program = command.get_program().display();
        Ok(Self(
            child.with_context(|| format!("cannot start {program}"))?,
        ))
    }

    /// Its resident memory in MB, which leaves out the servers that it started.
    pub fn megabytes(&self) -> Result<f64> {
        let ps = Command::new("ps")
            .args(["-o", "rss=", "-p", &self.0.id().to_string()])
            .output()
            .context("memory is read with `ps`, which could not be run")?;
        let kibibytes: f64 = String::from_utf8(ps.stdout)?.trim().parse()?;
        Ok(kibibytes * 1024.0 / 1e6)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the program has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
