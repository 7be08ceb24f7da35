//! Errors that name their cause and the next step.

use std::fmt::{self, Display};

/// Starts another line of a hint, below the first.
pub const OR: &str = "\n      ";

/// An error that knows what the user should do about it.
#[derive(Debug)]
struct Problem {
    cause: String,
    hint: String,
    is_refusal: bool,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}

fn problem(cause: impl Display, hint: impl Display, is_refusal: bool) -> anyhow::Error {
    anyhow::Error::new(Problem {
        cause: cause.to_string(),
        hint: hint.to_string(),
        is_refusal,
    })
}

/// wt could go on, and will not: exit 1.
pub fn refusal(cause: impl Display, hint: impl Display) -> anyhow::Error {
    problem(cause, hint, true)
}

/// Bad input, or something broke: exit 2.
pub fn failure(cause: impl Display, hint: impl Display) -> anyhow::Error {
    problem(cause, hint, false)
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<Problem>()
        .is_some_and(|problem| problem.is_refusal)
}

pub fn hint_of(error: &anyhow::Error) -> Option<&str> {
    error
        .downcast_ref::<Problem>()
        .map(|problem| problem.hint.as_str())
}

pub trait Hint<T> {
    /// Adds the next step to an error that has none yet.
    fn hint(self, hint: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Display) -> anyhow::Result<T> {
        self.map_err(Into::into)
            .map_err(|error| match hint_of(&error) {
                Some(_) => error,
                None => failure(format!("{error:#}"), hint),
            })
    }
}

pub trait OrLog<T> {
    /// For a step that may fail without harm. The error goes to the log.
    fn or_log(self, what_follows: &str) -> Option<T>;
}

impl<T, E: Into<anyhow::Error>> OrLog<T> for Result<T, E> {
    fn or_log(self, what_follows: &str) -> Option<T> {
        self.map_err(|error| log::info!("{what_follows}: {:#}", error.into()))
            .ok()
    }
}

/// For work that a running `git gc` can spoil at random. The last error is the one returned.
pub fn retry<T>(mut attempt: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    const RETRIES: usize = 5;
    (0..RETRIES).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))
}
