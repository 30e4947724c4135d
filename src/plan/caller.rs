//! The facts of whoever runs this process. Those that need the name service are looked up once, and
//! only when they are asked for.

use std::cell::OnceCell;
use std::io::{IsTerminal, stderr};

use nix::unistd::{gethostname, getuid};

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::user::{self, Account};
use crate::job::Caller;
use crate::policy::Call;
use crate::profile::Expander;
use crate::profile::fact::{Fact, FactValue};

/// The user of this process as the caller of a command.
pub struct ProcessCaller<'c> {
    call: Call<'c>,
    expander: Expander<'c>,
    account: OnceCell<Option<Account>>,
    groups: OnceCell<Vec<Word>>,
}

impl<'c> ProcessCaller<'c> {
    pub fn new(call: Call<'c>) -> Self {
        let expander = Expander::new(call.env);
        Self { call, expander, account: OnceCell::new(), groups: OnceCell::new() }
    }

    pub fn has_terminal(&self) -> bool {
        stderr().is_terminal()
    }

    pub fn host(&self) -> Option<Word> {
        gethostname().ok().map(|name| name.into_encoded_bytes())
    }

    /// An account without a name has its number, as in id(1).
    pub fn user(&self) -> Word {
        self.account()
            .map_or_else(|| getuid().to_string().into_bytes(), |account| account.name.clone())
    }

    pub fn groups(&self) -> &[Word] {
        self.groups.get_or_init(|| user::group_names(&user::own_group_ids()))
    }

    fn account(&self) -> Option<&Account> {
        self.account.get_or_init(user::own_account).as_ref()
    }
}

impl Caller for ProcessCaller<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        Some(match fact {
            Fact::Command => FactValue::Text(self.call.command.file_name().to_vec()),
            Fact::Env(name) => FactValue::Text(self.call.env.get(name.as_bytes())?.to_vec()),
            Fact::Terminal => FactValue::Switch(self.has_terminal()),
            Fact::Cwd => FactValue::Text(self.current_directory()?),
            Fact::Host => FactValue::Text(self.host()?),
            Fact::User => FactValue::Text(self.user()),
            Fact::Group => FactValue::List(self.groups().to_vec()),
            Fact::Submits | Fact::Job(_) => return None,
        })
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }

    fn current_directory(&self) -> Option<Word> {
        std::env::current_dir().ok().map(|directory| path_bytes(&directory).to_vec())
    }

    fn home(&self) -> Option<Word> {
        let of_account = self.account().map(|account| &account.home[..]);
        of_account.or(self.call.env.get_nonempty(b"HOME")).map(<[u8]>::to_vec)
    }
}
