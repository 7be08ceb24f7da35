//! What git makes of a checkout's files: which it ignores, and which it converts.

pub mod convert;
pub mod ignore;
