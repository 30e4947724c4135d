//! hpcshim's own errors: a cause, where in the profile it lies, and the fix.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use crate::bytes::show_path;
use crate::profile::Origin;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status of a wrapped call that did not reach the real program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Refused = 125,
    CannotExecute = 126,
    NotFound = 127,
}

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
pub struct Details {
    pub status: Status,
    /// `FILE:LINE`.
    pub place: Option<String>,
    /// The same place, in bytes from the start of the profile.
    pub offset: Option<usize>,
    pub cause: String,
    pub fix: Option<String>,
}

impl Error {
    #[cold]
    pub fn new(cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self(Box::new(Details {
            status: Status::Refused,
            place: None,
            offset: None,
            cause,
            fix: None,
        }))
    }

    /// "cannot VERB PATH: why".
    #[cold]
    pub fn io(verb: &str, path: &Path, error: impl Into<io::Error>) -> Self {
        Self::new(format!("cannot {verb} {}: {}", show_path(path), describe(&error.into())))
    }

    #[cold]
    pub fn at(mut self, origin: Origin) -> Self {
        self.0.place.get_or_insert_with(|| origin.to_string());
        self.0.offset.get_or_insert(origin.offset());
        self
    }

    #[cold]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    pub fn status(mut self, status: Status) -> Self {
        self.0.status = status;
        self
    }

    pub fn details(&self) -> &Details {
        &self.0
    }

    /// Prints the message in one write, and returns the exit status of a wrapped call.
    #[cold]
    pub fn report(&self) -> u8 {
        // With stderr gone, the status is all that can be said.
        let _ = io::stderr().write_all(format!("hpcshim: {self}\n").as_bytes());
        self.0.status as u8
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(out, "{place}: ")?;
        }
        out.write_str(&self.0.cause)?;
        self.0.fix.iter().try_for_each(|fix| write!(out, ". Fix: {fix}"))
    }
}

/// The system's words for an error, the same under every C library and without its number.
pub fn describe(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(number) => nix::errno::Errno::from_raw(number).desc().to_owned(),
        None => error.to_string(),
    }
}

/// Whether the error means that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
