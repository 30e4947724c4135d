//! The caller in a line of the log. No fact comes from whoever runs `replay`.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::user;
use crate::execute::log::line::{Line, LoggedRequest};
use crate::grammar::secrets::HIDDEN;
use crate::job::{Caller, Facts, Force, JobOption, ScriptState, ValueSource};
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Expander, Test};

/// The `Caller` for a line of the log. A test of something that the line lacks is unknown.
pub struct LoggedCaller<'l> {
    pub line: &'l Line,
    pub names: &'l NameCache,
    /// The expander over `environment`.
    pub expander: Expander<'l>,
    /// Whether the log may have hidden a secret in the job's values. If not, tests skip the search
    /// for one.
    pub may_hide_value: bool,
}

/// The name service's answers so far, for the lines that have only the numbers of a user or group.
///
/// The lock is held during a lookup, because only one thread at a time may wait for a child.
#[derive(Default)]
pub struct NameCache(Mutex<Names>);

#[derive(Default)]
struct Names {
    users: BTreeMap<u32, Option<Word>>,
    groups: BTreeMap<u32, Option<Word>>,
}

impl NameCache {
    fn lock(&self) -> MutexGuard<'_, Names> {
        self.0.lock().expect("no worker has panicked")
    }

    pub fn user(&self, line: &Line) -> Option<Word> {
        let look_up = || Some(user::account(line.uid).ok()??.name);
        let cached = || self.lock().users.entry(line.uid).or_insert_with(look_up).clone();
        line.user.clone().map(Word::from).or_else(cached)
    }

    fn groups(&self, line: &Line) -> Option<Vec<Word>> {
        if let Some(names) = &line.groups {
            return Some(names.iter().map(|name| name.as_str().into()).collect());
        }
        let known = &mut self.lock().groups;
        let look_up = |id| {
            let user::GroupNames { mut names, failure } = user::group_names(&[id]);
            names.pop().filter(|_| failure.is_none())
        };
        let name = |&id: &u32| known.entry(id).or_insert_with(|| look_up(id)).clone();
        line.gids.as_ref()?.iter().map(name).collect()
    }
}

/// Whether any value in the line's request has the mark of a hidden one.
pub fn has_hidden_value(line: &Line) -> bool {
    let is_hidden = |text: &String| text.as_bytes().find(HIDDEN).is_some();
    let in_request = |request: &LoggedRequest| match &request.unmerged {
        Some(unmerged) => {
            let in_files = unmerged.files.iter().flatten().map(|(_, value, _)| value);
            in_files.chain(unmerged.variables.values()).any(is_hidden)
        }
        None => true,
    };
    line.args.iter().any(is_hidden) || line.request.as_ref().is_some_and(in_request)
}

/// Returns the few of the caller's variables whose values follow from the line.
pub fn environment(line: &Line, user: Option<Word>) -> Environment<'static> {
    let mut env = Environment::new(&[]);
    let text = |text: &Option<String>| text.clone().map(Word::from);
    let known = [
        ("USER", user.clone()),
        ("LOGNAME", user),
        ("HOME", text(&line.home)),
        ("PWD", text(&line.cwd)),
        ("HOSTNAME", Some(text(&line.host).unwrap_or_default())),
    ];
    for (name, value) in known {
        env.set(name.as_bytes(), value);
    }
    let unmerged = line.request.iter().flat_map(|request| &request.unmerged);
    let of_server = line.server.iter().flat_map(|server| &server.variables);
    for (name, value) in unmerged.flat_map(|unmerged| &unmerged.variables).chain(of_server) {
        env.set(name.clone().into_bytes(), Some(value.as_str().into()));
    }
    env
}

impl Caller for LoggedCaller<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        let line = self.line;
        match fact {
            Fact::Command => Some(FactValue::Text(line.command.as_bytes().file_name().to_vec())),
            Fact::Env(name) => line.env.get(name).copied().map(FactValue::Switch),
            Fact::Terminal => line.terminal.map(FactValue::Switch),
            Fact::Cwd => self.current_directory().map(FactValue::Text),
            Fact::Host => line.host.clone().map(|host| FactValue::Text(host.into())),
            Fact::User => self.names.user(line).map(FactValue::Text),
            Fact::Group => self.names.groups(line).map(FactValue::List),
            Fact::Via | Fact::Modifies => None,
            Fact::Submits | Fact::Job(_) | Fact::Expression(_) => None,
        }
    }

    fn current_directory(&self) -> Option<Word> {
        self.line.cwd.clone().map(Word::from)
    }

    fn home(&self) -> Option<Word> {
        self.line.home.clone().map(Word::from)
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }

    fn knows(&self, fact: Fact, test: Option<&Test>, facts: Option<&Facts>) -> bool {
        let needs_value = !test.is_some_and(Test::asks_only_if_given);
        match (fact, facts) {
            (Fact::Submits, _) => true,
            // The line says only whether a variable was given.
            (Fact::Env(name), _) => {
                self.line.env.get(name).is_some_and(|&is_given| !is_given || !needs_value)
            }
            // No line has a script's text, and a line's `job` hides the text of `--wrap`.
            (Fact::Job(JobFact::ScriptLine), Some(facts)) => {
                facts.job.request.script == ScriptState::NotUsed
                    && !is_given(JobFact::ScriptLine, facts)
            }
            (Fact::Job(fact), Some(facts)) => {
                let has_script = facts.job.request.script != ScriptState::Unavailable;
                let is_hidden = |option: &JobOption| {
                    option.value.find(HIDDEN).is_some()
                        && option.key.is_one_of(facts.job.semantics.secret_keys())
                };
                (has_script || is_settled_without_script(fact, needs_value, facts))
                    && (fact != JobFact::Workdir || is_given(fact, facts))
                    && (!needs_value
                        || !self.may_hide_value
                        || !facts.options().iter().any(is_hidden)
                        || !facts.options_behind(fact).any(is_hidden))
            }
            (fact, _) => self.fact(fact).is_some(),
        }
    }
}

/// Whether the job has the fact, even if its value is unreadable.
fn is_given(fact: JobFact, facts: &Facts) -> bool {
    !matches!(facts.get(fact), Ok(None))
}

/// Whether no directive of the missing script could have changed the answer to a test.
fn is_settled_without_script(fact: JobFact, needs_value: bool, facts: &Facts) -> bool {
    use JobFact::{Account, Array, Interactive, Name, Option, Qos, Queue, Time};
    let is_default =
        |it: &JobOption| matches!(it.source, ValueSource::SiteValue { force: Force::Default, .. });
    let beats_script = !facts.options_behind(fact).all(is_default);
    let has_one_source = matches!(fact, Account | Array | Name | Option(_) | Qos | Queue | Time);
    matches!(fact, Interactive | JobFact::ScriptArgs)
        || beats_script && is_given(fact, facts) && (has_one_source || !needs_value)
}
