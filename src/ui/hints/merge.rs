//! Hints for the errors of a merge.
