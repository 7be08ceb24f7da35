//! Hints for the errors of git and the system.
