//! The source itself.

mod layout;
