//! Errors that name their cause and the next step.
//!
//! The core's errors are enums that say what is wrong. `ui/hints/` has the next step for each.

use std::error::Error;
use std::fmt::{self, Display};

/// Starts another line of a hint, below the first.
pub const OR: &str = "\n      ";

/// An error for which wt knows what the user should do.
pub trait Explained: Error + Send + Sync + Sized + 'static {
    fn hint(&self) -> String;

    /// wt could go on, and will not: exit 1.
    fn refused(self) -> anyhow::Error {
        Problem::of(self, true)
    }

    /// Bad input, or something broke: exit 2.
    fn failed(self) -> anyhow::Error {
        Problem::of(self, false)
    }
}

#[derive(Debug)]
struct Problem {
    error: Box<dyn Error + Send + Sync>,
    hint: String,
    is_refusal: bool,
}

impl Problem {
    fn of(error: impl Explained, is_refusal: bool) -> anyhow::Error {
        anyhow::Error::new(Self {
            hint: error.hint(),
            error: Box::new(error),
            is_refusal,
        })
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error)
    }
}

impl Error for Problem {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    let problem = error.downcast_ref::<Problem>();
    problem.is_some_and(|problem| problem.is_refusal)
}

pub fn hint_of(error: &anyhow::Error) -> Option<&str> {
    let problem = error.downcast_ref::<Problem>()?;
    Some(&problem.hint)
}

/// The typed error that this is, if it is of that type.
pub fn find<E: Explained>(error: &anyhow::Error) -> Option<&E> {
    error.downcast_ref::<Problem>()?.error.downcast_ref()
}

/// For the code above the core, which has the words at hand.
#[derive(Debug, thiserror::Error)]
enum Worded {
    #[error("{cause}")]
    New { cause: String, hint: String },
    #[error("{cause:#}")]
    Around { cause: anyhow::Error, hint: String },
}

impl Explained for Worded {
    fn hint(&self) -> String {
        let (Self::New { hint, .. } | Self::Around { hint, .. }) = self;
        hint.clone()
    }
}

fn worded(cause: impl Display, hint: impl Display) -> Worded {
    Worded::New {
        cause: cause.to_string(),
        hint: hint.to_string(),
    }
}

/// Not for the core.
pub fn refusal(cause: impl Display, hint: impl Display) -> anyhow::Error {
    worded(cause, hint).refused()
}

/// Not for the core.
pub fn failure(cause: impl Display, hint: impl Display) -> anyhow::Error {
    worded(cause, hint).failed()
}

pub trait Hint<T>: Sized {
    /// Makes a typed failure of an error that has no next step yet.
    fn or_explain<E: Explained>(self, wrap: impl FnOnce(anyhow::Error) -> E) -> anyhow::Result<T>;

    /// The same in words. Not for the core.
    fn hint(self, hint: impl Display) -> anyhow::Result<T> {
        self.or_explain(|cause| Worded::Around {
            cause,
            hint: hint.to_string(),
        })
    }
}

impl<T, F: Into<anyhow::Error>> Hint<T> for Result<T, F> {
    fn or_explain<E: Explained>(self, wrap: impl FnOnce(anyhow::Error) -> E) -> anyhow::Result<T> {
        self.map_err(Into::into)
            .map_err(|error| match hint_of(&error) {
                Some(_) => error,
                None => wrap(error).failed(),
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
