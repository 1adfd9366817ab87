//! Gets one reply from a list of models: within the rate and the budget, with retries and fallback.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::ledger::{Hold, Ledger, Today};
use crate::limiter::Limiter;
use crate::model::{Model, Remedy, Reply, Request};
use crate::prices::{Nanos, dollars, nanos};
use crate::{Error, Price, Settings, Usage, backoff, provider};

pub(crate) use crate::metrics::SCRIPTED;

pub(crate) struct Roster {
    entries: Vec<Entry>,
    limiter: Arc<Limiter>,
    ledger: Ledger,
    budget: Option<Nanos>,
    retries: u32,
    /// After this long, a hold can only belong to a process that has died.
    hold_lifetime: Duration,
    /// Input tokens that the provider last reported, for each one that we had counted.
    drift: Mutex<f64>,
    /// Runs wait here in turn for held money, so that only one of them polls the ledger.
    queue: tokio::sync::Mutex<()>,
    /// New runs join the queues one at a time, so those under way go first. Otherwise a crowd
    /// could spend a whole budget on first requests, and nobody would get an answer.
    door: tokio::sync::Mutex<()>,
}

struct Entry {
    label: String,
    model: Arc<dyn Model>,
    price: Option<Price>,
}

/// What one run has been billed, and what it has learnt about the models.
#[derive(Default)]
pub(crate) struct Tab {
    pub(crate) usage: Usage,
    pub(crate) retries: usize,
    /// The model that replied last.
    pub(crate) model: Option<String>,
    cost: Nanos,
    unpriced: bool,
    /// Models that kept failing. The run does not go back to them, which also keeps its cache.
    given_up: Vec<String>,
}

impl Tab {
    /// The cost, unless some of it is unknown.
    pub(crate) fn usd(&self) -> Option<f64> {
        (!self.unpriced).then(|| dollars(self.cost))
    }

    /// Ends the dealings with one roster, and keeps the bill.
    pub(crate) fn change_roster(&mut self) {
        self.model = None;
        self.given_up.clear();
    }
}

/// A model that could take a request.
#[derive(Clone)]
struct Offer {
    label: String,
    at_most: Nanos,
}

impl Roster {
    pub(crate) fn new(settings: &Settings, labels: &[String]) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for label in labels {
            let model = provider::connect(settings, label)?;
            let price = settings.price(label);
            if price.is_none() && settings.daily_budget.is_some() {
                return Err(Error::Settings(format!(
                    "a daily budget needs a price for {label}: under [agent.prices], add \"{label}\" = {{ input = …, output = … }} in dollars per million tokens"
                )));
            }
            let label = label.clone();
            entries.push(Entry {
                label,
                model,
                price,
            });
        }
        let ledger = Ledger::open(&settings.ledger_path()?)?;
        if let (Some(_), unpriced @ 1..) =
            (settings.daily_budget, ledger.today()?.unpriced_requests)
        {
            tracing::warn!(
                "the budget cannot count {unpriced} of today's requests: they had no price"
            );
        }
        Ok(Self {
            budget: settings.daily_budget.map(nanos),
            retries: settings.retries,
            hold_lifetime: Duration::from_secs(u64::from(settings.request_timeout_seconds) + 5),
            ..Self::of(entries, Limiter::shared(settings.tokens_per_minute), ledger)
        })
    }

    /// A model that runs in this process, and so uses up no rate and no money.
    pub(crate) fn scripted(model: Arc<dyn Model>) -> Result<Self, Error> {
        let (label, price) = (SCRIPTED.to_owned(), None);
        Ok(Self::of(
            vec![Entry {
                label,
                model,
                price,
            }],
            Arc::new(Limiter::new(u64::MAX / 2)),
            Ledger::open(Path::new(":memory:"))?,
        ))
    }

    fn of(entries: Vec<Entry>, limiter: Arc<Limiter>, ledger: Ledger) -> Self {
        Self {
            entries,
            limiter,
            ledger,
            budget: None,
            retries: 0,
            hold_lifetime: Duration::ZERO,
            drift: Mutex::new(1.0),
            queue: Default::default(),
            door: Default::default(),
        }
    }

    /// The preferred model.
    pub(crate) fn first(&self) -> &str {
        &self.entries[0].label
    }

    /// The next reply. `counted` is our count of the request's input, and `count` counts a reply
    /// whose provider reports no usage.
    pub(crate) async fn ask(
        &self,
        request: Request<'_>,
        counted: u64,
        count: impl Fn(&Reply) -> u64,
        tab: &mut Tab,
    ) -> Result<Reply, Error> {
        let output = u64::from(request.max_output_tokens);
        let mut failures = 0;
        loop {
            let input = (counted as f64 * *self.drift()).ceil() as u64;
            let needed = counted + output;
            self.limiter.check(needed)?;
            let newcomer = match request.turns.is_empty() {
                true => Some(self.door.lock().await),
                false => None,
            };
            let mut slot = self.limiter.reserve(needed, input - counted).await?;
            let newcomer = newcomer.filter(|_| self.budget.is_some());
            let (entry, mut hold) = self.admit(input, output, tab).await?;
            drop(newcomer);
            slot.send(input);
            hold.set_billable(true);
            let failure = match entry.model.reply(request).await {
                Ok(reply) => {
                    let usage = reply.usage.unwrap_or_else(|| Usage {
                        input,
                        output: count(&reply),
                        ..Usage::default()
                    });
                    slot.spend(usage.all_input(), usage.output);
                    drop(slot);
                    *self.drift() =
                        (usage.all_input() as f64 / counted.max(1) as f64).clamp(1.0, 2.0);
                    book(entry, usage, hold, tab).await;
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if !failure.maybe_billed {
                slot.spend(0, 0);
                hold.set_billable(false);
            }
            drop(slot);
            off_the_runtime(move || drop(hold)).await;

            failures += 1;
            let error = failure.error;
            if let Some(wait) = backoff::wait(&failure.remedy, failures, self.retries) {
                tracing::warn!("{error}; trying again in {:.1} s", wait.as_secs_f64());
                tokio::time::sleep(wait).await;
            } else {
                tab.given_up.push(entry.label.clone());
                if failure.remedy == Remedy::None || self.remaining(tab).next().is_none() {
                    return Err(error);
                }
                tracing::warn!("{error}; falling back to the next model");
                failures = 0;
            }
            tab.retries += 1;
        }
    }

    fn drift(&self) -> std::sync::MutexGuard<'_, f64> {
        self.drift.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remaining<'a>(&'a self, tab: &Tab) -> impl Iterator<Item = &'a Entry> {
        let in_play = |entry: &&Entry| !tab.given_up.contains(&entry.label);
        self.entries.iter().filter(in_play)
    }

    /// Chooses the model that today's spend allows, and holds the most that it can cost.
    async fn admit(&self, input: u64, output: u64, tab: &Tab) -> Result<(&Entry, Hold), Error> {
        let offer = |entry: &Entry| Offer {
            label: entry.label.clone(),
            at_most: entry.price.map_or(0, |price| price.at_most(input, output)),
        };
        let offers: Arc<[Offer]> = self.remaining(tab).map(offer).collect();
        let preferred = offer(&self.entries[0]).at_most;
        let (budget, lifetime) = (self.budget, self.hold_lifetime);
        // Without a budget nobody has to wait for money, and a line would only slow the ledger.
        let _first_in_line = match budget {
            Some(_) => Some(self.queue.lock().await),
            None => None,
        };
        loop {
            let (ledger, choices) = (self.ledger.clone(), offers.clone());
            let decide = move |today: Today| {
                let offer = choose(&choices, preferred, today.spent, budget)?;
                let all = today.spent + today.held + offer.at_most;
                let fits = budget.is_none_or(|budget| all <= budget);
                fits.then(|| (offer.label.clone(), offer.at_most))
            };
            match off_the_runtime(move || ledger.hold(lifetime, decide)).await? {
                Ok((label, hold)) => {
                    if label != offers[0].label && tab.model.as_ref() != Some(&label) {
                        tracing::warn!("the daily budget is running low: stepping down to {label}");
                    }
                    let entry = self.entries.iter().find(|entry| entry.label == label);
                    return Ok((entry.expect("each offer is an entry's"), hold));
                }
                Err(today) if choose(&offers, preferred, today.spent, budget).is_none() => {
                    return Err(Error::DailyBudget {
                        spent: dollars(today.spent),
                        budget: dollars(budget.unwrap_or_default()),
                    });
                }
                // Only holds are in the way, and requests cost far less than is held for them.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }
}

/// The first offer that the budget has room for. From 70% of the budget, those cheaper than the
/// `preferred` model come first; from 90%, the cheapest.
fn choose(
    offers: &[Offer],
    preferred: Nanos,
    spent: Nanos,
    budget: Option<Nanos>,
) -> Option<&Offer> {
    let Some(budget) = budget else {
        return offers.first();
    };
    let has_spent = |percent: i128| i128::from(spent) * 100 >= i128::from(budget) * percent;
    let affordable = offers
        .iter()
        .filter(|offer| offer.at_most <= budget - spent);
    affordable.min_by_key(|offer| match (has_spent(90), has_spent(70)) {
        (true, _) => offer.at_most,
        (_, true) => (offer.at_most >= preferred).into(),
        _ => 0,
    })
}

async fn book(entry: &Entry, usage: Usage, hold: Hold, tab: &mut Tab) {
    let cost = entry.price.map(|price| price.of(usage));
    tab.usage += usage;
    tab.cost = tab.cost.saturating_add(cost.unwrap_or(0));
    tab.unpriced |= cost.is_none();
    tab.model = Some(entry.label.clone());
    // The reply is paid for, so it is used even if the ledger fails. The hold then stands for it.
    if let Err(error) = off_the_runtime(move || hold.settle(usage, cost)).await {
        tracing::warn!("{error}");
    }
}

/// SQLite may wait for another process.
async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
