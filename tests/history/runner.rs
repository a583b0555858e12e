//! Trimming during a run.
