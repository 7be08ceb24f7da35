//! Checks of the source itself.

mod layout;
