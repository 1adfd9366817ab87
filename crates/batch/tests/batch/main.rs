//! The stage as its callers see it. Time is paused, so durations are exact.

mod batches;
#[cfg(feature = "plans")]
mod checking;
#[cfg(feature = "plans")]
mod replying;
#[cfg(feature = "plans")]
mod resuming;
#[cfg(feature = "plans")]
mod running;
mod server;
#[cfg(feature = "plans")]
mod sharing;
