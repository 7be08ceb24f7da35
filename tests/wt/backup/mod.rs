//! The encrypted copy on a remote or in a folder.

mod credentials;
mod failures;
mod push_and_pull;
mod untrusted;
