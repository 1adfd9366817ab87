//! What stands behind `just check` and the course's pages. A learner need not read it.
//!
//! A check takes the learner's functions as arguments. So the same check runs on their file (from
//! `runners/`), and in the tests on the starter, on the product's own code and on wrong answers.

pub mod checks;
pub mod pages;
mod report;
mod step;
mod trial;

use std::io::{self, Write};
use std::process::ExitCode;

pub use report::Report;
pub use step::{SECOND_PART, STEPS, Step};
pub use trial::{HUNG, supervise};

/// Runs a check on a learner's code, which may panic or never return, and prints its report.
pub fn run(check: impl Future<Output = Report>) -> ExitCode {
    supervise();
    let report = block_on(check);
    // The exit code still tells a reader that has gone.
    let _ = write!(io::stdout(), "{report}");
    ExitCode::from(u8::from(!report.is_done()))
}

/// Runs `work` to its end on this thread.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build();
    runtime
        .expect("a runtime with only a timer starts")
        .block_on(work)
}
