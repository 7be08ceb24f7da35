//! Hints for the errors of an undo.
