//! Why a Plan differs from the call: what `explain` and `HPCSHIM_LOG=debug` print.

use std::fmt::{self, Display};

use crate::base::bytes::show;
use crate::base::source::Origin;
use crate::grammar::Note;
use crate::job::{Ask, Force, ValueChoice, Whence};

pub struct Reason<'p> {
    pub at: Option<Origin<'p>>,
    /// A variable, a rule, or `program`.
    pub subject: String,
    pub text: String,
    pub request: Option<Meeting>,
}

/// How a rule met what the user asked for.
#[derive(serde::Serialize)]
pub struct Meeting {
    pub user: Option<String>,
    /// Where the user's value came from.
    pub from: Option<String>,
    pub site: String,
    pub result: String,
}

/// Collects reasons only if someone will read them, so that a plain call formats no text.
pub struct Reasons<'p>(Option<Vec<Reason<'p>>>);

impl<'p> Reasons<'p> {
    pub fn wanted() -> Self {
        Self(Some(Vec::new()))
    }

    pub fn unwanted() -> Self {
        Self(None)
    }

    pub fn add(
        &mut self,
        at: Option<Origin<'p>>,
        subject: impl Display,
        text: impl FnOnce() -> String,
    ) {
        if let Some(reasons) = &mut self.0 {
            push(reasons, at, &subject, text(), None);
        }
    }

    pub fn add_note(&mut self, note: &Note<'p>) {
        if let Some(reasons) = &mut self.0 {
            let meeting = Meeting::from(note);
            push(reasons, Some(note.at), &note.subject, meeting.to_string(), Some(meeting));
        }
    }

    pub fn add_value(&mut self, ValueChoice { rule, user, .. }: &ValueChoice<'p>) {
        let Some(reasons) = &mut self.0 else { return };
        let spelled = |ask: &Ask| show(&ask.spelled()).to_string();
        let site =
            spelled(&Ask::new(&rule.spelled.key[..], &rule.spelled.value[..], Whence::Arguments));
        let winner = user.as_ref().filter(|_| rule.force == Force::Default);
        let meeting = Meeting {
            user: user.as_ref().map(spelled),
            from: user.as_ref().map(|user| user.from.to_string()),
            result: winner.map_or(site.clone(), spelled),
            site,
        };
        push(reasons, Some(rule.at), &rule.key, meeting.to_string(), Some(meeting));
    }

    pub fn into_vec(self) -> Vec<Reason<'p>> {
        self.0.unwrap_or_default()
    }
}

#[cold]
fn push<'p>(
    reasons: &mut Vec<Reason<'p>>,
    at: Option<Origin<'p>>,
    subject: &dyn Display,
    text: String,
    request: Option<Meeting>,
) {
    reasons.push(Reason { at, subject: subject.to_string(), text, request });
}

impl From<&Note<'_>> for Meeting {
    #[cold]
    fn from(note: &Note) -> Self {
        Self {
            user: note.user.as_ref().map(|user| show(&user.value).to_string()),
            from: note.user.as_ref().map(|user| user.from.to_string()),
            site: show(&note.site).to_string(),
            result: show(&note.result).to_string(),
        }
    }
}

impl Display for Meeting {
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
