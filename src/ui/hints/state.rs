//! Hints for the errors of wt's state and the vault.
