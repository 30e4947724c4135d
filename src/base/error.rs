//! hpcshim's own errors. Each has a cause, and where possible a place in the profile and a fix.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use crate::base::bytes::show_path;
use crate::base::place::Place;
use crate::sys::without_write_signals;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status of a wrapped call that did not reach the real program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Refused = 125,
    CannotExecute = 126,
    NotFound = 127,
    /// The remote host could not be reached. ssh exits with the same status in that case.
    NoConnection = 255,
}

/// What ended a call. `replay` must tell a policy's refusal from a fault, and does so by this kind.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    /// The profile refuses the call with `refuse`.
    Rule,
    /// A hook refused the call, or failed.
    Hook,
    /// A setting of the profile cannot be met together with the request.
    Conflict,
    /// Anything else went wrong, as when the profile is invalid or the program is missing.
    Fault,
}

/// An error or a refusal, as the user will read it.
///
/// The code that detects the problem gives the cause, and it or its callers add the place and the
/// fix. A link prints the error and exits with its status, and `doctor` collects errors as
/// findings. The details are boxed to keep every `Result` small.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub kind: ErrorKind,
    pub status: Status,
    pub place: Option<Place>,
    pub cause: String,
    pub fix: Option<String>,
    /// Whether the cause is that a value in the profile uses a variable that is not set. `install`
    /// and `doctor --offline` only warn of that, because real callers may have the variable.
    pub is_unset_variable: bool,
}

impl Error {
    #[cold]
    pub fn new(cause: impl Into<String>) -> Self {
        let (kind, cause) = (ErrorKind::Fault, cause.into());
        let (status, is_unset_variable) = (Status::Refused, false);
        Self(Box::new(Details { kind, status, place: None, cause, fix: None, is_unset_variable }))
    }

    /// Returns an error that the user's request has caused. A server refuses the job for it even
    /// under `--on-error accept`.
    pub fn conflict(cause: impl Into<String>) -> Self {
        Self::new(cause).kind(ErrorKind::Conflict)
    }

    /// Returns an error whose cause reads "cannot VERB PATH: REASON".
    #[cold]
    pub fn io(verb: &str, path: &Path, error: impl Into<io::Error>) -> Self {
        Self::new(format!("cannot {verb} {}: {}", show_path(path), describe(&error.into())))
    }

    /// Sets the place in the profile, unless the error has one already. The first place is kept
    /// because the code nearest to the fault knows the place most precisely.
    #[cold]
    pub fn at(mut self, place: impl Into<Place>) -> Self {
        self.0.place.get_or_insert_with(|| place.into());
        self
    }

    /// Replaces the text by which the message names its place, if it has a place.
    #[cold]
    pub fn relabel(mut self, label: impl FnOnce(&str) -> String) -> Self {
        if let Some(place) = &mut self.0.place {
            place.label = label(&place.label);
        }
        self
    }

    pub fn at_if_known(self, place: Option<impl Into<Place>>) -> Self {
        match place {
            Some(place) => self.at(place),
            None => self,
        }
    }

    #[cold]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    pub fn kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn status(mut self, status: Status) -> Self {
        self.0.status = status;
        self
    }

    pub fn caused_by_unset_variable(mut self) -> Self {
        self.0.is_unset_variable = true;
        self
    }

    pub fn details(&self) -> &Details {
        &self.0
    }

    /// Prints the message in one write, and returns the exit status of a wrapped call.
    #[cold]
    pub fn report(&self) -> u8 {
        // If standard error is closed, the exit status alone has to report the error.
        let _ = Stderr.write_all(format!("hpcshim: {self}\n").as_bytes());
        self.0.status as u8
    }
}

/// A writer for standard error. A write to it may fail, but never kills the process with a signal
/// such as SIGPIPE.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        without_write_signals(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(out, "{}: ", place.label)?;
        }
        out.write_str(&self.0.cause)?;
        if let Some(fix) = &self.0.fix {
            write!(out, ". Fix: {fix}")?;
        }
        Ok(())
    }
}

/// Returns the text of a system error without its number. Unlike the text of `io::Error`, it is the
/// same under every C library.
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
