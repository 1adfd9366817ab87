//! The thread that counts tokens, and its bounded queue.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use tool_model::{TokenCounter, Tokenizer, Tools};

use super::{ProxyMetrics, Summary};
use crate::JsonLines;

/// Past this much waiting text, replies go uncounted: neither they nor memory may give way.
const MAX_WAITING_BYTES: usize = 32 << 20;

/// Clients kill a server that takes long to exit.
const LAST_COUNTS: Duration = Duration::from_millis(1500);

/// A call's reply, before and after the stages.
pub(super) struct Reply {
    pub(super) tool: String,
    /// One text for each server call behind it: none for our own tools, many for a plan.
    pub(super) before: Vec<String>,
    pub(super) after: String,
    pub(super) latency: Duration,
    pub(super) failed: bool,
}

impl Reply {
    fn is_changed(&self) -> bool {
        !matches!(&self.before[..], [only] if *only == self.after)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.after.len() + self.before.iter().map(String::len).sum::<usize>()
    }
}

enum Job {
    List(Tools, Tools, Duration),
    Reply(Reply),
    Report(mpsc::Sender<()>),
}

pub(super) struct Counter {
    /// Dropping it ends the thread.
    queue: mpsc::Sender<Job>,
    shared: Arc<Shared>,
    latest_list: Mutex<Option<(Tools, Tools)>>,
}

struct Shared {
    tokenizer: Tokenizer,
    metrics: Option<JsonLines>,
    summary: Mutex<Summary>,
    waiting_bytes: AtomicUsize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Counter {
    pub(super) fn start(tokenizer: Tokenizer, metrics: Option<JsonLines>) -> io::Result<Arc<Self>> {
        let summary = Mutex::new(Summary {
            tokenizer,
            ..Summary::default()
        });
        let shared = Arc::new(Shared {
            tokenizer,
            metrics,
            summary,
            waiting_bytes: 0.into(),
        });
        let (queue, jobs) = mpsc::channel();
        let worker = shared.clone();
        std::thread::Builder::new()
            .name("meter".into())
            .spawn(move || {
                let mut tokens = TokenCounter::new(tokenizer);
                jobs.into_iter()
                    .for_each(|job| worker.work(job, &mut tokens));
            })?;
        Ok(Arc::new(Self {
            queue,
            shared,
            latest_list: Mutex::default(),
        }))
    }

    /// Without a metrics file a list is counted at exit, so the tokenizer need not load before.
    pub(super) fn listed(&self, before: Tools, after: Tools, latency: Duration) {
        let is_same = |(_, latest): &(Tools, Tools)| Arc::ptr_eq(latest, &after);
        let earlier = lock(&self.latest_list).replace((before.clone(), after.clone()));
        if self.shared.metrics.is_some() && !earlier.as_ref().is_some_and(is_same) {
            self.send(Job::List(before, after, latency));
        }
    }

    pub(super) fn replied(&self, reply: Reply) {
        let changed = reply.is_changed();
        let mut summary = lock(&self.shared.summary);
        summary.calls += 1;
        summary.changed += usize::from(changed);
        drop(summary);
        if !changed && self.shared.metrics.is_none() {
            return;
        }
        if self.shared.waiting_bytes.load(Relaxed) < MAX_WAITING_BYTES {
            self.shared.waiting_bytes.fetch_add(reply.bytes(), Relaxed);
            self.send(Job::Reply(reply));
        } else if self.shared.metrics.is_some() {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| {
                tracing::warn!(
                    "results come faster than they can be counted, so the metrics lack some"
                )
            });
        }
    }

    pub(super) fn finish(&self) -> Summary {
        let (done, wait) = mpsc::channel();
        self.send(Job::Report(done));
        let list = lock(&self.latest_list).take();
        let changed_list = list.filter(|(before, after)| !Arc::ptr_eq(before, after));
        let definitions =
            changed_list.map(|(before, after)| self.shared.count_lists(&before, &after));
        // If time runs out, the summary says how many replies it lacks.
        let _ = wait.recv_timeout(LAST_COUNTS);
        Summary {
            definitions,
            ..lock(&self.shared.summary).clone()
        }
    }

    fn send(&self, job: Job) {
        // Were the thread gone, its replies would be reported as not counted.
        let _ = self.queue.send(job);
    }
}

impl Shared {
    fn work(&self, job: Job, tokens: &mut TokenCounter) {
        match job {
            Job::List(before, after, latency) => {
                self.write(None, self.count_lists(&before, &after), latency, false);
            }
            Job::Reply(reply) => self.count_reply(reply, tokens),
            Job::Report(done) => drop(done),
        }
    }

    fn count_lists(&self, before: &Tools, after: &Tools) -> (usize, usize) {
        let count = |tools: &Tools| self.tokenizer.count_definitions(tools.iter());
        (count(before), count(after))
    }

    fn count_reply(&self, reply: Reply, tokens: &mut TokenCounter) {
        let after = tokens.count(&reply.after);
        let mut before = after;
        if reply.is_changed() {
            before = reply.before.iter().map(|text| tokens.count(text)).sum();
            let mut summary = lock(&self.summary);
            summary.counted += 1;
            summary.before += before;
            summary.after += after;
        }
        self.waiting_bytes.fetch_sub(reply.bytes(), Relaxed);
        self.write(
            Some(reply.tool),
            (before, after),
            reply.latency,
            reply.failed,
        );
    }

    fn write(&self, tool: Option<String>, tokens: (usize, usize), latency: Duration, failed: bool) {
        let Some(metrics) = &self.metrics else { return };
        let line = ProxyMetrics {
            tool,
            failed,
            ..ProxyMetrics::list(tokens.0, tokens.1, latency)
        };
        if let Err(error) = metrics.append(&line) {
            tracing::warn!("cannot write the metrics: {error}");
        }
    }
}
