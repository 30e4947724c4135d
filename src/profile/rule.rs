//! `[[rule]]`: settings that apply only to some calls.

use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use super::condition::Condition;
use super::fact::{Fact, VIA_SERVER};
use super::notation::Certainty;
use super::overlay::{Overlay, Value};
use super::rule_expressions::expressions_in;
use super::shape::{Key, Shape};
use super::test::Test;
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

/// The parsed part of a rule that is no setting: its name, conditions, warning, hook and `stop`.
#[derive(Clone, Default)]
pub struct RuleHead<'p> {
    keys: HeadKeys<'p>,
    /// The facts that the expressions in the rule's messages and values name.
    facts_in_templates: Vec<Fact<'p>>,
    pub has_expressions: bool,
    tests_job: bool,
    /// Whether some test can be answered without the parsed request and the name service.
    pub has_cheap_test: bool,
    pub sets_target: bool,
}

table! {
    /// The keys of a `RuleHead`.
    HeadKeys {
        /// The name by which messages, explain, the log, replay and test refer to the rule. It must
        /// be unique in its file.
        name: Option<Text<'p>>,
        /// Only warn of what the rule would do. The rule changes nothing, refuses nothing and runs
        /// no hook.
        dry_run: bool,
        /// The calls that the rule applies to: a table of tests that must all be true, or a list of
        /// such tables of which one must match. By default the rule applies to every call.
        when: Option<Condition<'p>>,
        /// The calls that are exempt from the rule, in the same form as when.
        unless: Option<Condition<'p>>,
        /// A warning to print on standard error. The call continues.
        warn: Option<Warning<'p>>,
        /// A program to run, with its arguments. It reads the job as JSON on standard input, and
        /// can refuse the job or print further settings.
        hook: Option<Located<'p, Hook<'p>>>,
        /// If this rule matches, skip all later rules.
        stop: bool,
    }
}

table! {
    /// The long form of `warn`, which is a table.
    WarningTable {
        /// The warning to print on standard error.
        text: Option<Text<'p>>,
        /// Print the warning only if standard error is a terminal, so that no calling program
        /// mistakes it for the command's output.
        terminal: bool,
    }
}

/// A rule's `warn`, which the profile gives either as a text or as a `WarningTable`.
#[derive(Clone)]
pub struct Warning<'p> {
    pub text: Text<'p>,
    pub needs_terminal: bool,
}

table! {
    /// The long form of `hook`, which is a table.
    HookTable {
        /// The program to run, and its arguments.
        run: Vec<Scalar<'p>>,
        /// How long the program may run, such as 5s. The default is 30s.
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
        let mut keys = HeadKeys::default();
        keys.add_table(self.table);
        let exceptions = keys.unless.iter_mut().flat_map(|unless| &mut unless.tables).flatten();
        exceptions.for_each(|test| test.certainty = Certainty::Must);
        let mut head = RuleHead { keys, sets_target: self.has("target"), ..RuleHead::default() };
        if self.table.may_have_expression() {
            // An invalid expression gets here only under the bypass, where no rule acts.
            for expression in expressions_in(self.table).unwrap_or_default() {
                head.has_expressions = true;
                head.facts_in_templates.extend(expression.facts);
            }
        }
        let tests_job = head.facts().any(|fact| matches!(fact, Fact::Job(_)));
        let is_cheap = |test: &Test| !test.facts().iter().any(|fact| fact.is_expensive());
        let has_cheap_test = head.tests().any(is_cheap);
        RuleHead { tests_job, has_cheap_test, ..head }
    }

    /// Whether the rule has tests, and all of them are of facts of the job. This looks only at the
    /// names of the facts, and so costs much less than `head`. It is false whenever the names alone
    /// do not tell: for `unless`, a list of tables, an expression, or a table such as `option`.
    pub fn tests_only_job(&self) -> bool {
        let is_of_job = |name| matches!(Fact::named(name), Some(Fact::Job(_)));
        let mut tests_job = false;
        for (key, value) in self.table.merged_members() {
            match (key, value.table()) {
                ("when", Some(tests)) if tests.names().all(is_of_job) => {
                    tests_job = tests.size() > 0
                }
                ("when" | "unless", _) => return false,
                _ => {}
            }
        }
        tests_job
    }

    pub fn name(&self) -> Option<&'p str> {
        self.table.get("name")?.as_str()
    }

    pub fn is_dry_run(&self) -> bool {
        self.table.get("dry_run").and_then(Value::boolean) == Some(true)
    }

    /// Returns the rule's place, with its name if it has one: `site.toml:9 (trial-budget)`.
    #[cold]
    pub fn label(&self) -> String {
        rule_label(self.at, self.name())
    }

    /// Iterates over the keys of the rule's settings, as they are written.
    pub fn setting_keys(&self) -> impl Iterator<Item = &'p str> {
        let is_setting = |name: &&str| HeadKeys::KEYS.iter().all(|key| key.name != *name);
        self.table.names().filter(is_setting)
    }

    /// Whether the rule has this key, with any value.
    pub fn has(&self, key: &str) -> bool {
        // A rule has so few keys that this is faster than a lookup.
        self.table.names().any(|name| name == key)
    }

    pub fn refusal(&self) -> Option<Text<'p>> {
        self.table.get("refuse")?.text()
    }

    pub fn may_change_job(&self) -> bool {
        (self.has("submit") || self.has("hook")) && !self.is_dry_run()
    }

    /// Whether the rule only refuses or warns, and so changes nothing that a later rule could see.
    pub fn only_refuses_or_warns(&self) -> bool {
        self.refusal().is_some()
            || self.setting_keys().next().is_none() && !self.has("hook") && !self.has("stop")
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
        if self.table.may_have_expression() {
            expressions_in(self.table)?;
        }
        let mut needs_head = false;
        for (key, value) in self.table.merged_members() {
            needs_head |= matches!(key, "target" | "hook" | "unless");
            if key == "warn" && value.table().is_some() && Warning::read(value).is_none() {
                let fix = "write warn = { text = \"...\", terminal = true }";
                return Err(Error::new("the warning has no text").at(value.at()).fix(fix));
            }
        }
        if !needs_head {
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
            let cause = "an empty `unless` is always true, so the rule can never match";
            return Err(Error::new(cause).at(self.at).fix("add a test, or remove the key"));
        }
        match &head.hook {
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

    /// Parses the values of all tests ahead, and keeps any list that they read. This pays off only
    /// if the rule is tried on many calls.
    pub fn keep_parsed(&mut self) {
        let conditions = self.keys.when.iter_mut().chain(&mut self.keys.unless);
        conditions.flat_map(|it| &mut it.tables).flatten().for_each(Test::keep_parsed);
    }

    /// Iterates over each fact that the rule names, in a test or in an expression. A fact that is
    /// named twice appears twice.
    pub fn facts(&self) -> impl Iterator<Item = Fact<'p>> {
        self.tests().flat_map(Test::facts).chain(&self.facts_in_templates).copied()
    }

    /// Whether the rule names a fact of the job. Such a rule is skipped unless the call creates a
    /// job.
    pub fn tests_job(&self) -> bool {
        self.tests_job
    }

    /// Whether the rule's tests of `via` let it match if that fact has this value.
    pub fn allows_via(&self, via: &str) -> bool {
        let may_be_true = |table: &Vec<Test>| table.iter().all(|test| test.allows_via(via));
        let must_be_true = |table: &Vec<Test>| {
            table.iter().all(|test| test.fact == Fact::Via) && may_be_true(table)
        };
        self.when.as_ref().is_none_or(|when| when.tables.iter().any(may_be_true))
            && self.unless.as_ref().is_none_or(|unless| !unless.tables.iter().any(must_be_true))
    }

    /// Whether the rule can match on the server only by a table of `when` that tests `via`. Only
    /// such a rule runs its hook there.
    pub fn asks_for_server(&self) -> bool {
        let tests_via = |table: &Vec<Test>| table.iter().any(|test| test.fact == Fact::Via);
        self.allows_via(VIA_SERVER)
            && self.when.as_ref().is_some_and(|when| when.tables.iter().all(tests_via))
    }

    /// Returns the facts that the expressions in the rule's messages and values name.
    pub fn facts_in_templates(&self) -> &[Fact<'p>] {
        &self.facts_in_templates
    }
}

impl<'p> Deref for RuleHead<'p> {
    type Target = HeadKeys<'p>;

    fn deref(&self) -> &HeadKeys<'p> {
        &self.keys
    }
}

/// Returns a place in a rule, with the rule's name if it has one.
pub fn rule_label(at: impl Display, name: Option<&str>) -> String {
    name.map_or_else(|| at.to_string(), |name| format!("{at} ({name})"))
}

impl<'p> Setting<'p> for Warning<'p> {
    const SHAPE: Shape = Shape::AnyOf(&[Shape::Text, WarningTable::SHAPE]);

    fn read(value: Value<'p>) -> Option<Self> {
        match WarningTable::read(value) {
            Some(table) => Some(Self { text: table.text?, needs_terminal: table.terminal }),
            None => Some(Self { text: value.text()?, needs_terminal: false }),
        }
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
