//! Hints for the errors of removing and restoring a tree.
