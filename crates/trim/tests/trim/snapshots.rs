//! Browser snapshots.
