pub mod error;
pub mod git;
pub mod os;
pub mod text;
