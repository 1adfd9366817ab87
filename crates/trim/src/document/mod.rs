//! Long documents, fetched pages and HTML: an outline beside the first page.

use crate::text::{Job, Shortened};

/// Returns `None` if `text` is not a document, or if the limit has no room for a marker.
pub(crate) fn shorten(_text: &str, _job: &Job<'_>) -> Option<Shortened> {
    None
}
