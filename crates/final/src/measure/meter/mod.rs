//! What a running proxy saves: a summary at exit, a metrics file, and recorded sessions.

mod counter;
mod metrics;
mod taps;

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tool_model::{Tokenizer, Toolbox, grouped, saved_percent};

use crate::{JsonLines, Settings, Stage};
use counter::Counter;
pub use metrics::ProxyMetrics;
use taps::{Above, Recorder};

/// Watches the stacks of a proxy's clients. Tokens are counted on a thread of its own, so no
/// reply waits for them.
#[derive(Clone)]
pub struct Meter {
    counter: Arc<Counter>,
    sessions: Option<Arc<JsonLines>>,
    /// The clients whose session is still to be written, unless they leave first.
    recorded: Arc<Mutex<Vec<Weak<Recorder>>>>,
}

impl Meter {
    /// Opens the files, if any: `metrics` for [`ProxyMetrics`] lines, and `record` for sessions.
    pub fn start(
        tokenizer: Tokenizer,
        metrics: Option<&Path>,
        record: Option<&Path>,
    ) -> io::Result<Self> {
        let metrics = metrics.map(JsonLines::open).transpose()?;
        let sessions = record.map(JsonLines::open).transpose()?.map(Arc::new);
        let counter = Counter::start(tokenizer, metrics)?;
        Ok(Self {
            counter,
            sessions,
            recorded: Arc::default(),
        })
    }

    /// One client's stack, metered. Its session is written when it is dropped.
    pub fn stack(
        &self,
        servers: Arc<dyn Toolbox>,
        settings: &Settings,
        stages: &[Stage],
    ) -> Arc<dyn Toolbox> {
        let (counter, sessions) = (self.counter.clone(), self.sessions.clone());
        let client = Arc::new(Above::new(servers, settings, stages, counter, sessions));
        if let Some(recorder) = &client.recorder {
            let mut recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
            recorded.retain(|recorder| recorder.strong_count() > 0);
            recorded.push(Arc::downgrade(recorder));
        }
        client
    }

    /// Writes the open sessions, and waits a moment for the last counts.
    pub fn finish(&self) -> Summary {
        let recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        for recorder in recorded.iter().filter_map(Weak::upgrade) {
            recorder.write_session();
        }
        self.counter.finish()
    }
}

/// What a proxy saved, for a person to read.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    tokenizer: Tokenizer,
    /// Before and after, for the latest list.
    definitions: Option<(usize, usize)>,
    calls: usize,
    changed: usize,
    /// How many of the changed replies are in the two sums.
    counted: usize,
    before: usize,
    after: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = |before, after| {
            let percent = saved_percent(before, after);
            let direction = if percent < 0.0 { "more" } else { "less" };
            let tokens = format!("{} -> {} tokens", grouped(before), grouped(after));
            match before {
                0 => tokens,
                _ => format!("{tokens} ({:.0}% {direction})", percent.abs()),
            }
        };
        if let Some((before, after)) = self.definitions {
            write!(
                f,
                "definitions: {} on every request; ",
                change(before, after)
            )?;
        }
        let unchanged = grouped(self.calls - self.changed);
        write!(
            f,
            "results: {unchanged} of {} unchanged",
            grouped(self.calls)
        )?;
        if self.counted > 0 {
            write!(f, ", the others {}", change(self.before, self.after))?;
        }
        if self.counted < self.changed {
            let uncounted = grouped(self.changed - self.counted);
            write!(f, ", without {uncounted} that came too fast to count")?;
        }
        if self.definitions.is_some() || self.counted > 0 {
            write!(f, "; counted in {}", self.tokenizer)?;
        }
        Ok(())
    }
}
