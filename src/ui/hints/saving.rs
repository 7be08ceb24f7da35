//! Hints for the errors of snapshots and their history.
