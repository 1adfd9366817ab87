//! Browser snapshots: the accessibility tree of a page.

use crate::text::{Job, Shortened};

/// Returns `None` if `text` is not a snapshot, or if the limit has no room for a marker.
pub(crate) fn shorten(_text: &str, _job: &Job<'_>) -> Option<Shortened> {
    None
}
