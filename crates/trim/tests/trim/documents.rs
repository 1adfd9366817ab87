//! Long documents, fetched pages and HTML.
