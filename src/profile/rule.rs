//! `[[rule]]`: settings that apply only to some calls.

use std::time::Duration;

use super::condition::{Condition, Test};
use super::fact::Fact;
use super::overlay::{Overlay, Value};
use super::shape::{Key, Shape};
use super::text::Text;
use super::typed::{Located, Scalar, Setting, read_by_merging, table};
use crate::base::bytes::{Word, fingerprint};
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::base::units;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// One `[[rule]]` table, or the table that a hook has printed.
///
/// A rule has a head, which says when it matches, and any number of settings. The evaluator tries
/// the rules in order, and merges each one that matches into the `Settings` as one more layer. This
/// type is only a view of the TOML: `head` parses the head, and the settings are read only if the
/// rule matches.
#[derive(Clone, Copy)]
pub struct Rule<'p> {
    pub(super) table: Overlay<'p>,
    pub at: Origin<'p>,
}

table! {
    /// The keys of a rule that are not settings: its conditions, its warning, its hook and `stop`.
    RuleHead {
        /// Tests that must all hold, or a list of such tables of which one must. Omitted: always.
        when: Option<Condition<'p>>,
        /// The same, for the calls that the rule leaves alone.
        unless: Option<Condition<'p>>,
        /// One line for standard error. The call goes on.
        warn: Option<Text<'p>>,
        /// A program and its arguments. It gets the job as JSON, and may refuse it or print further
        /// settings.
        hook: Option<Located<'p, Hook<'p>>>,
        /// Skip all later rules.
        stop: bool,
    }
}

table! {
    /// The long form of `hook`, which is a table.
    HookTable {
        /// The program and its arguments.
        run: Vec<Scalar<'p>>,
        /// How long it may take, such as 5s. Omitted: 30s.
        timeout: Option<Text<'p>>,
    }
}

/// A program that a matching rule runs to judge the job. The profile gives it either as a list of
/// words or as a `HookTable`.
#[derive(Clone)]
pub struct Hook<'p>(HookTable<'p>);

/// A rule together with its parsed tests, warning and hook.
pub type ParsedRule<'p> = (Rule<'p>, RuleHead<'p>);

impl<'p> Rule<'p> {
    pub fn head(&self) -> RuleHead<'p> {
        let mut head = RuleHead::default();
        head.add_table(self.table);
        head
    }

    /// Whether the rule has this key, with any value.
    pub fn has(&self, key: &str) -> bool {
        self.table.get(key).is_some()
    }

    pub fn refusal(&self) -> Option<Text<'p>> {
        self.table.get("refuse")?.text()
    }

    pub fn may_change_job(&self) -> bool {
        self.has("submit") || self.has("hook")
    }

    /// Whether the rule only refuses or warns, and so changes nothing that a later rule could see.
    pub fn only_refuses_or_warns(&self) -> bool {
        self.refusal().is_some()
            || self.table.entries().all(|entry| ["when", "unless", "warn"].contains(&entry.name))
    }

    /// Returns the keys in the rule's `submit.set` and `submit.defaults`, including any that it
    /// turns off. Returns `None` if the rule may change what later rules see of a job in some other
    /// way.
    pub fn value_keys(&self) -> Option<Vec<&'p str>> {
        let others = ["args", "args_after", "env", "hook", "remote", "resource_names"];
        if others.iter().any(|key| self.has(key)) {
            return None;
        }
        let Some(submit) = self.table.get("submit") else { return Some(Vec::new()) };
        let mut keys = Vec::new();
        for entry in submit.table()?.entries() {
            match entry.name {
                "set" | "defaults" => keys.extend(entry.value.table()?.entries().map(|it| it.name)),
                "license_queue" => keys.push("queue"),
                _ => {}
            }
        }
        Some(keys)
    }

    /// Returns a hash of a key's value that does not depend on how the value is laid out in the
    /// file.
    pub fn fingerprint(&self, key: &str) -> Option<u64> {
        let mut words = Vec::new();
        flatten(self.table.get(key)?, &mut words);
        Some(fingerprint(&words))
    }

    /// Validates what the shapes of the single keys cannot express, such as which facts a rule with
    /// `target` may test.
    pub(super) fn validate(&self) -> Result<()> {
        if !(self.has("target") || self.has("hook") || self.has("unless")) {
            return Ok(());
        }
        let head = self.head();
        if let Some(target) = self.table.get("target")
            && head.facts().any(|fact| matches!(fact, Fact::Job(_) | Fact::Submits))
        {
            let cause = "only a rule that tests the caller alone may set `target`, \
                because the target says how the job is read";
            return Err(Error::new(cause)
                .at(target.at())
                .fix("test command, user, group, host, cwd or env"));
        }
        if head.unless.iter().flat_map(|unless| &unless.tables).any(Vec::is_empty) {
            let cause = "an empty `unless` always holds, so the rule can never match";
            return Err(Error::new(cause).at(self.at).fix("add a test, or remove the key"));
        }
        match head.hook {
            Some(hook) if hook.value.words().is_empty() => {
                Err(Error::new("the hook names no program")
                    .at(hook.at)
                    .fix("write hook = [\"/opt/site/check\"]"))
            }
            Some(hook) => hook.value.timeout().map(drop),
            None => Ok(()),
        }
    }
}

/// Appends every key and every scalar within `value` to `words`.
fn flatten(value: Value, words: &mut Vec<Word>) {
    for item in value.items() {
        let Some(table) = item.table() else {
            words.push(item.text().map_or(item.as_written().into(), |text| text.bytes().to_vec()));
            continue;
        };
        for entry in table.entries() {
            words.push(entry.name.into());
            flatten(entry.value, words);
        }
    }
}

impl<'p> RuleHead<'p> {
    pub fn tests(&self) -> impl Iterator<Item = &Test<'p>> {
        self.when.iter().chain(&self.unless).flat_map(Condition::tests)
    }

    /// Iterates over the fact of each test, so a fact that is tested twice appears twice.
    pub fn facts(&self) -> impl Iterator<Item = Fact<'p>> {
        self.tests().map(|test| test.fact)
    }

    /// Whether the rule tests a fact of the job. Such a rule is skipped unless the call creates a
    /// job.
    pub fn tests_job(&self) -> bool {
        self.facts().any(|fact| matches!(fact, Fact::Job(_)))
    }
}

impl<'p> Hook<'p> {
    pub fn words(&self) -> &[Scalar<'p>] {
        &self.0.run
    }

    pub fn timeout(&self) -> Result<Duration> {
        let Some(text) = &self.0.timeout else { return Ok(DEFAULT_TIMEOUT) };
        let seconds = units::duration(text.bytes()).filter(|&seconds| seconds > 0.0);
        seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
            text.error("the hook's timeout is no time").fix("write it with its unit, as in \"5s\"")
        })
    }
}

impl<'p> Setting<'p> for Rule<'p> {
    const SHAPE: Shape = Shape::Rule;

    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self { table: value.table()?.alone(), at: value.at() })
    }
}

impl<'p> Setting<'p> for Hook<'p> {
    const SHAPE: Shape = Shape::AnyOf(&[<Vec<Scalar>>::SHAPE, HookTable::SHAPE]);

    fn read(value: Value<'p>) -> Option<Self> {
        let plain = || Some(HookTable { run: Vec::read(value)?, timeout: None });
        HookTable::read(value).or_else(plain).map(Self)
    }
}
