//! The reasons why the command that runs differs from the call. `explain` and `HPCSHIM_LOG=debug`
//! print them.

use std::fmt::{self, Display};

use super::options::ValueSource;
use crate::base::bytes::show;
use crate::base::source::Origin;

/// One line of explanation, such as `site.toml:3: LD_LIBRARY_PATH begins with /opt/lib`.
pub struct Reason<'p> {
    pub at: Option<Origin<'p>>,
    /// What the line is about: a variable, a key of the profile, or `program`.
    pub subject: String,
    pub text: String,
    /// The details for `explain --json`, if the line is about merging two values.
    pub merged: Option<MergedValue>,
}

/// How a value of the site's was merged with the user's, as `explain --json` prints it.
#[derive(serde::Serialize)]
pub struct MergedValue {
    pub user: Option<String>,
    /// Where the user's value came from.
    pub from: Option<String>,
    pub site: String,
    pub result: String,
}

/// Collects reasons only if someone will read them, so that a plain call formats no text.
#[derive(Default)]
pub struct Reasons<'p>(Option<Vec<Reason<'p>>>);

impl<'p> Reasons<'p> {
    pub fn new(are_wanted: bool) -> Self {
        Self(are_wanted.then(Vec::new))
    }

    /// Returns a collector that discards every reason.
    pub fn unwanted() -> Self {
        Self(None)
    }

    pub fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(
        &mut self,
        at: Option<Origin<'p>>,
        subject: impl Display,
        text: impl FnOnce() -> String,
    ) {
        if self.are_wanted() {
            self.push(at, &subject, text(), None);
        }
    }

    /// Records that the site's value and the user's, if there is one, were merged into `result`.
    pub fn add_merge(
        &mut self,
        at: Origin<'p>,
        subject: &dyn Display,
        user: Option<(&[u8], &ValueSource)>,
        site: &[u8],
        result: &[u8],
    ) {
        if self.are_wanted() {
            let merged = MergedValue::new(user, site, result);
            self.push(Some(at), subject, merged.to_string(), Some(merged));
        }
    }

    pub fn append(&mut self, later: Self) {
        if let Some(reasons) = &mut self.0 {
            reasons.extend(later.into_vec());
        }
    }

    pub fn as_slice(&self) -> &[Reason<'p>] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn into_vec(self) -> Vec<Reason<'p>> {
        self.0.unwrap_or_default()
    }

    #[cold]
    fn push(
        &mut self,
        at: Option<Origin<'p>>,
        subject: &dyn Display,
        text: String,
        merged: Option<MergedValue>,
    ) {
        let reason = Reason { at, subject: subject.to_string(), text, merged };
        self.0.get_or_insert_default().push(reason);
    }
}

impl MergedValue {
    #[cold]
    fn new(user: Option<(&[u8], &ValueSource)>, site: &[u8], result: &[u8]) -> Self {
        Self {
            user: user.map(|(value, _)| show(value).to_string()),
            from: user.map(|(_, source)| source.to_string()),
            site: show(site).to_string(),
            result: show(result).to_string(),
        }
    }
}

impl Display for MergedValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "is {} (user: ", self.result)?;
        match (&self.user, &self.from) {
            (Some(user), Some(from)) => write!(out, "{user}, from {from}")?,
            _ => out.write_str("none")?,
        }
        write!(out, "; site: {})", self.site)
    }
}

impl Display for Reason<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = self.at {
            write!(out, "{at}: ")?;
        }
        write!(out, "{} {}", self.subject, self.text)
    }
}
