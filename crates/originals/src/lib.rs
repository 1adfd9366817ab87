//! Stored results: in memory, on disk or in Valkey.
