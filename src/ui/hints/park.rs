//! Hints for the errors of parking and resuming.
