//! The `sql` argument of `read_more`.
