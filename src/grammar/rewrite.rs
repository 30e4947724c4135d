//! A decision in one client's words.

use std::borrow::Cow;
use std::fmt::Display;

use super::patch::Patch;
use crate::base::bytes::{Word, show};
use crate::base::error::Error;
use crate::base::source::Origin;
use crate::job::{Asked, Choice, Forwarding, LicenseChoice};

#[derive(Default)]
pub struct Rewrite<'p> {
    pub patch: Patch,
    /// Variables that the client must not get.
    pub unset: Vec<Word>,
    pub notes: Vec<Note<'p>>,
    /// The option, or other means, by which the forwarded variables travel.
    pub forwarded_by: Option<&'static str>,
    /// Parts of the decision that this request cannot spell. The patch leaves them out.
    pub conflicts: Vec<Error>,
}

/// How a rule met the request, for `explain`.
pub struct Note<'p> {
    pub at: Origin<'p>,
    pub subject: Cow<'static, str>,
    pub user: Option<Asked>,
    pub site: Word,
    pub result: Word,
}

impl<'p> Rewrite<'p> {
    pub fn note_choice(&mut self, subject: &'static str, choice: &Choice<'p>) {
        let (user, site, result) =
            (choice.user.clone(), choice.site.clone(), choice.result.clone());
        self.notes.push(Note { at: choice.at, subject: subject.into(), user, site, result });
    }

    /// For a scheduler that asks for a licence as `NAME=COUNT`.
    pub fn note_license(&mut self, choice: &LicenseChoice<'p>, result: Word) {
        let (user, site) = (choice.user.clone(), choice.rule.request());
        self.notes.push(Note {
            at: choice.rule.at,
            subject: "licenses".into(),
            user,
            site,
            result,
        });
    }

    /// A conflict between `forward` and the request, if anything is forwarded.
    #[cold]
    pub fn cannot_forward(&mut self, forwarding: &Forwarding, why: impl Display, fix: &str) {
        let Some(first) = forwarding.variables.first() else { return };
        let names: Vec<&[u8]> = forwarding.variables.iter().map(|variable| variable.name).collect();
        let cause = format!("{} cannot be forwarded: {why}", show(&names.join(&b',')));
        self.conflicts.push(Error::new(cause).at(first.at).fix(fix));
    }
}
