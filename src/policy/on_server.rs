//! What the evaluator knows, and which settings act, in a server's hook.
//!
//! A server is told less than a link sees, and it can change only the job, not how a client runs.
//! `enforce` uses the same functions to name each rule and key that cannot act there.

use crate::base::bytes::{Bytes, Word};
use crate::base::error::Error;
use crate::family::server::{JobDescription, ServerHook};
use crate::job::{Caller, Facts};
use crate::profile::fact::{Fact, FactValue, VIA_SERVER};
use crate::profile::{
    Expander, ResourceNames, RuleHead, Settings, Test, Text, ValueEntry, variables_in,
};

/// The only variables that the profile's values can use on the server. They describe the job's
/// owner.
const OWNERS_VARIABLES: &str = "USER LOGNAME HOME";

/// A job in a server's hook, and the description of that hook.
pub struct ServerCall<'a> {
    pub hook: &'static ServerHook,
    pub job: &'a JobDescription,
}

/// Wraps a `Caller`, and hides the facts that the server is not told. `explain` and `test` know
/// more about their caller than a server would, and must not show a rule acting on such a fact.
pub struct CallerOnServer<'c> {
    pub caller: &'c dyn Caller,
    pub server: &'c ServerCall<'c>,
}

impl ServerCall<'_> {
    /// Whether the server has said enough about this job to evaluate the whole rule.
    pub fn can_evaluate(&self, head: &RuleHead, names: &ResourceNames) -> bool {
        head.facts().all(|fact| self.knows(fact, names))
            && head.tests().all(|test| unknown_variable_in_test(test).is_none())
    }

    pub fn knows(&self, fact: Fact, names: &ResourceNames) -> bool {
        let may_be_missing = matches!(fact, Fact::Job(_) | Fact::Cwd | Fact::Host);
        is_told(self.hook, fact, names) && (!may_be_missing || self.job.known.contains(fact))
    }
}

/// Whether a hook is told a fact of a new job.
pub fn is_told(hook: &ServerHook, fact: Fact, names: &ResourceNames) -> bool {
    match fact {
        Fact::Env(_) | Fact::Terminal => false,
        Fact::Job(_) | Fact::Cwd | Fact::Host => (hook.is_told)(fact, names),
        Fact::Command | Fact::Via | Fact::Modifies | Fact::Submits => true,
        Fact::User | Fact::Group | Fact::Expression(_) => true,
    }
}

/// Returns a variable in the text whose value only a link knows.
pub fn unknown_variable(text: &Text) -> Option<Word> {
    variables_in(text).into_iter().find(|name| !name.is_one_of(OWNERS_VARIABLES))
}

pub fn unknown_variable_in_test(test: &Test) -> Option<Word> {
    test.expanded_texts().find_map(|text| unknown_variable(&text))
}

/// Removes the settings that only a link can apply, such as `env` and `args`, and the values of
/// `set` and `defaults` that need a variable which only a link knows.
#[cold]
pub fn drop_settings_of_link(settings: &mut Settings) {
    let Settings { preset, spank_options, resource_names, refuse, submit, log, rule, .. } =
        std::mem::take(settings);
    let of_link = Settings::default();
    *settings =
        Settings { preset, spank_options, resource_names, refuse, submit, log, rule, ..of_link };
    settings.submit.drmaa = None;
    drop_unknown_values(&mut settings.submit.set);
    drop_unknown_values(&mut settings.submit.defaults);
}

/// Removes each entry that needs a variable which only a link knows, and every other layer's entry
/// for the same key. An earlier layer's value would otherwise win on the server, and overwrite the
/// value that a link has given the job.
fn drop_unknown_values(entries: &mut Vec<ValueEntry>) {
    let is_unknown = |entry: &&ValueEntry| entry.text().and_then(unknown_variable).is_some();
    let unknown: Vec<_> = entries.iter().filter(is_unknown).map(|it| it.key).collect();
    entries.retain(|entry| !unknown.iter().any(|key| key.is_same(entry.key)));
}

impl Caller for CallerOnServer<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        match fact {
            Fact::Command => Some(FactValue::Text(self.server.job.command.into())),
            Fact::Via => Some(FactValue::Text(VIA_SERVER.into())),
            Fact::Modifies => Some(FactValue::Switch(self.server.job.is_modification())),
            _ => self.knows(fact, None, None).then(|| self.caller.fact(fact))?,
        }
    }

    fn failed_lookup(&self, fact: Fact) -> Option<&Error> {
        self.caller.failed_lookup(fact)
    }

    fn is_server(&self) -> bool {
        true
    }

    fn current_directory(&self) -> Option<Word> {
        self.caller.current_directory()
    }

    fn home(&self) -> Option<Word> {
        self.caller.home()
    }

    fn expander(&self) -> &Expander<'_> {
        self.caller.expander()
    }

    fn knows(&self, fact: Fact, test: Option<&Test>, facts: Option<&Facts>) -> bool {
        let no_names = ResourceNames::default();
        self.server.knows(fact, facts.map_or(&no_names, |it| &it.settings.resource_names))
            && test.is_none_or(|test| unknown_variable_in_test(test).is_none())
            && self.caller.knows(fact, test, facts)
    }
}
