//! Dependent calls, run with no model between them.
