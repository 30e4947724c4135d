//! A value that a request gives, but from which hpcshim cannot work out a fact.

use std::fmt::Display;
use std::rc::Rc;

use super::options::JobOption;
use crate::base::bytes::show;
use crate::base::error::Error;

/// An option whose value cannot be parsed, or whose meaning only the server knows.
///
/// The scheduler may well accept such a value, so it must not be taken for absent. A rule that
/// tests or sets the fact is a conflict.
#[derive(Clone, Debug)]
pub struct Unreadable {
    option: Rc<JobOption>,
    why: &'static str,
}

/// A fact of a job: its value, `None` if the request leaves it to the scheduler, or the option that
/// makes it unreadable.
pub type Parsed<T> = Result<Option<T>, Unreadable>;

impl Unreadable {
    /// `why` completes the sentence "Your OPTION ...", as "names a file that cannot be read" does.
    #[cold]
    pub fn because(option: &JobOption, why: &'static str) -> Self {
        Self { option: Rc::new(option.clone()), why }
    }

    pub fn spelling_of(option: &JobOption) -> Self {
        Self::because(option, "is not in a spelling that hpcshim knows")
    }

    /// Returns the conflict with a profile that needs the fact. `need` says what for, as in "the
    /// site's rules test time".
    #[cold]
    pub fn conflict(&self, need: impl Display) -> Error {
        let (yours, source) = (self.option.spelled(), &self.option.source);
        Error::new(format!("{need}, but your {} (from {source}) {}", show(&yours), self.why))
            .fix("correct it, or ask for the same in a plainer way")
    }
}

/// Parses the value of an option, if the option is there and its value is not empty.
pub fn parse_value<T>(
    option: Option<&JobOption>,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Parsed<T> {
    let Some(option) = option.filter(|option| !option.value.is_empty()) else { return Ok(None) };
    parse(&option.value).map(Some).ok_or_else(|| Unreadable::spelling_of(option))
}
