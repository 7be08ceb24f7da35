//! Arguments that several commands share.

pub mod age;
mod offer;
pub mod paths;
pub mod subject;
pub mod time;

pub use offer::{Offer, offering};
