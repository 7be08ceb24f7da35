//! Tries the built `wt` from outside, with real git, real shells and real terminals.

#[macro_use]
mod lab;

mod new;
