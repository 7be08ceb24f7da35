//! Hints for the errors of backups.
