//! The user behind a submission, whose name, home and groups come from the name service.

use std::cell::OnceCell;

use crate::base::bytes::Word;
use crate::base::error::{Error, Result};
use crate::base::user::{self, Account, NO_UID};
use crate::family::server::{JobDescription, User};
use crate::job::Caller;
use crate::profile::Expander;
use crate::profile::fact::{Fact, FactValue};

/// A user that a server has named. The server waits for each lookup, so none is made before a rule
/// needs it.
pub struct ServerUser<'u> {
    user: &'u User,
    account: OnceCell<Result<Option<Account>>>,
    groups: OnceCell<Result<Vec<Word>>>,
}

/// The `Caller` of a job in a server's hook.
pub struct Submitter<'s> {
    pub job: &'s JobDescription,
    pub owner: &'s ServerUser<'s>,
    /// The user that the facts `user` and `group` describe.
    pub asked_by: &'s ServerUser<'s>,
    /// Expands the profile's texts with the owner's `$USER`, `$LOGNAME` and `$HOME`.
    pub expander: Expander<'s>,
}

impl<'u> ServerUser<'u> {
    pub fn new(user: &'u User) -> Self {
        Self { user, account: OnceCell::new(), groups: OnceCell::new() }
    }

    pub fn is_root(&self) -> bool {
        match self.user {
            User::Id(uid) => *uid == 0,
            User::Name(name) => name == b"root",
        }
    }

    pub fn uid(&self) -> u32 {
        match self.user {
            User::Id(uid) => *uid,
            User::Name(_) => self.account().map_or(NO_UID, |account| account.uid),
        }
    }

    /// Returns `$USER`, `$LOGNAME` or `$HOME`. No variable is set if the name service has failed.
    pub fn variable(&self, name: &[u8]) -> Option<Word> {
        match name {
            b"USER" | b"LOGNAME" => Some(self.name()).filter(|_| self.failed_lookup().is_none()),
            b"HOME" => Some(self.account()?.home.clone()),
            _ => None,
        }
    }

    /// Returns the name service's error, if the account was asked for and could not be looked up.
    pub fn failed_lookup(&self) -> Option<&Error> {
        self.account.get()?.as_ref().err()
    }

    /// Returns the user's name, or the numeric uid if the account has no name, as id(1) does.
    fn name(&self) -> Word {
        match self.user {
            User::Name(name) => name.clone(),
            User::Id(uid) => self.account().map_or(uid.to_string().into(), |it| it.name.clone()),
        }
    }

    fn account(&self) -> Option<&Account> {
        let look_up = || match self.user {
            User::Id(uid) => user::account(*uid),
            User::Name(name) => user::account_named(name),
        };
        self.account.get_or_init(look_up).as_ref().ok()?.as_ref()
    }

    fn groups(&self) -> Vec<Word> {
        let look_up = || match self.account() {
            Some(account) => user::groups_of(&account.name),
            None => self.failed_lookup().cloned().map_or(Ok(Vec::new()), Err),
        };
        self.groups.get_or_init(look_up).clone().unwrap_or_default()
    }
}

impl Caller for Submitter<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        match fact {
            Fact::User => Some(FactValue::Text(self.asked_by.name())),
            Fact::Group => Some(FactValue::List(self.asked_by.groups())),
            Fact::Cwd => self.job.cwd.clone().map(FactValue::Text),
            Fact::Host => self.job.host.clone().map(FactValue::Text),
            _ => None,
        }
    }

    fn failed_lookup(&self, fact: Fact) -> Option<&Error> {
        match (fact, self.asked_by.user) {
            (Fact::User, User::Id(_)) => self.asked_by.failed_lookup(),
            (Fact::Group, _) => self.asked_by.groups.get()?.as_ref().err(),
            _ => None,
        }
    }

    fn current_directory(&self) -> Option<Word> {
        self.job.cwd.clone()
    }

    fn home(&self) -> Option<Word> {
        self.owner.variable(b"HOME")
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }
}
