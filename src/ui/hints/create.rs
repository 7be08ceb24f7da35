//! Hints for the errors of making, finding and renaming a tree.
