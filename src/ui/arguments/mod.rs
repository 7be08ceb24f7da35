//! Arguments that several commands share.

pub mod age;
pub mod paths;
pub mod subject;
pub mod time;
