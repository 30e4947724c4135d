//! Finds rules that are in the wrong order: a test that an earlier layer makes false for every
//! job, and a refusal that is tried before a value that it should see.
//!
//! Only what is certain is reported. A correct policy that gets a warning would be "fixed" into a
//! wrong one, so a rule whose effect is not obvious ends the search.

use super::unanimous::Unanimous;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::sample::{SampleFact, facts_of_sample};
use crate::admin::variants::{rules_for, unless_tables, when_tables};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::{LAST_FILE_LAYER, Origin};
use crate::job::Force;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{NamedKey, Rule, RuleHead, Settings, Test, is_given};

/// The facts that follow from one key of `set` or `defaults` alone, each with that key.
const SIMPLE_FACTS: [(JobFact, NamedKey); 5] = [
    (JobFact::Queue, NamedKey::Queue),
    (JobFact::Account, NamedKey::Account),
    (JobFact::Qos, NamedKey::Qos),
    (JobFact::Name, NamedKey::Name),
    (JobFact::Time, NamedKey::Time),
];

/// The rules of one command in order, with the values that each rule and the profile's files give a
/// job.
struct RuleOrder<'o> {
    rules: Vec<OrderedRule<'o>>,
    /// The values from the profile's files, which apply before any rule.
    file_values: Vec<GivenValue<'o>>,
    /// Whether `submit.on_conflict` may let a job keep its own value in spite of a `set`, instead
    /// of refusing that job.
    may_keep_user: bool,
}

struct OrderedRule<'o> {
    rule: Rule<'o>,
    head: RuleHead<'o>,
    values: Vec<GivenValue<'o>>,
    /// The rule's keys in `set` and `defaults`, or `None` if the rule may also change a job in
    /// other ways.
    value_keys: Option<Vec<&'o str>>,
}

/// The value that a layer gives one of the `SIMPLE_FACTS`, whoever the caller is.
struct GivenValue<'o> {
    fact: Fact<'o>,
    value: FactValue,
    force: Force,
    at: Origin<'o>,
    /// Whether a job can override the default with a different option, and so be left without the
    /// fact.
    has_rivals: bool,
}

pub fn check(commands: &[Command], findings: &mut Findings) {
    let mut dead = Unanimous::default();
    let no_variables = Environment::new(&[]);
    for command in commands {
        let order = RuleOrder::of(command, &no_variables);
        for (index, OrderedRule { rule, head, .. }) in order.rules.iter().enumerate() {
            for (number, table) in when_tables(head).iter().enumerate() {
                dead.record((rule.at.key(), number), order.why_never_passes(index, table));
            }
            if let Some(problem) = order.value_after_refusal(index) {
                findings.warn("rule-order", problem);
            }
        }
    }
    dead.problems().for_each(|problem| findings.warn("dead-test", problem));
}

impl<'o> RuleOrder<'o> {
    /// `env` must be empty, so that a value which depends on the caller counts as not given.
    fn of(command: &'o Command<'o>, env: &'o Environment<'o>) -> Self {
        let mut files = command.file_settings();
        (files.rule, files.refuse) = (Vec::new(), None);
        let mut may_keep_user = files.submit.keeps_user();
        let mut rules = Vec::new();
        for (rule, head) in rules_for(command) {
            let mut values = Vec::new();
            if rule.has("submit") {
                let mut alone = files.clone();
                (alone.submit, alone.args) = Default::default();
                alone.add_rule(&rule, LAST_FILE_LAYER + 1);
                may_keep_user |= alone.submit.keeps_user();
                values = given_values(command, alone, env);
            }
            rules.push(OrderedRule { rule, head, values, value_keys: rule.value_keys() });
        }
        Self { rules, file_values: given_values(command, files, env), may_keep_user }
    }

    /// Returns why no call can pass this table of the rule at `index`, if that is certain.
    fn why_never_passes(&self, index: usize, table: &[Test<'o>]) -> Option<Error> {
        let OrderedRule { rule, head, .. } = &self.rules[index];
        for earlier in self.rules[..index].iter().rev() {
            // An earlier rule that tests the job is skipped for a call without one, so it cannot
            // keep such a call from reaching this rule.
            let is_tried = head.tests_job() || !earlier.head.tests_job();
            if is_tried && earlier.matches_all_that_pass(table) {
                if earlier.rule.refusal().is_some() || earlier.head.stop {
                    return Some(shadowed(table.first().map_or(rule.at, Test::at), &earlier.rule));
                }
                let dead =
                    table.iter().find_map(|test| self.why_test_fails(test, &earlier.values, false));
                if dead.is_some() {
                    return dead;
                }
            }
            if table.iter().any(|test| earlier.may_change(test.fact)) {
                break;
            }
        }
        let is_untouched =
            |test: &&Test| !self.rules[..index].iter().any(|it| it.may_change(test.fact));
        let never = table
            .iter()
            .filter(is_untouched)
            .find_map(|test| self.why_test_fails(test, &self.file_values, true));
        let exceptions = unless_tables(head).iter();
        let mut lone_exceptions =
            exceptions.filter(|table| table.len() == 1).flatten().filter(is_untouched);
        never.or_else(|| {
            lone_exceptions.find_map(|test| {
                let given = self.deciding_value(test, &self.file_values, true)?;
                test.passes_without_variables(Some(&given.value))
                    .then(|| dead_test(test, "is always true", given))
            })
        })
    }

    /// Returns an error if one of `values` makes the test fail for every job.
    fn why_test_fails(
        &self,
        test: &Test,
        values: &[GivenValue],
        counts_defaults: bool,
    ) -> Option<Error> {
        let given = self.deciding_value(test, values, counts_defaults)?;
        (!test.passes_without_variables(Some(&given.value)))
            .then(|| dead_test(test, "is never true", given))
    }

    /// Returns the value after which a test has the same answer for every job, if there is one.
    fn deciding_value<'v>(
        &self,
        test: &Test,
        values: &'v [GivenValue<'v>],
        counts_defaults: bool,
    ) -> Option<&'v GivenValue<'v>> {
        values.iter().find(|given| given.fact == test.fact).filter(|given| match given.force {
            Force::Set => !self.may_keep_user,
            // The user may have another value, so only the presence of the fact is certain.
            Force::Default => {
                counts_defaults
                    && test.asks_only_if_given()
                    && is_given(&given.value)
                    && !given.has_rivals
            }
        })
    }

    /// If the rule at `index` is a refusal, finds a later rule that gives a value which the refusal
    /// should have tested.
    fn value_after_refusal(&self, index: usize) -> Option<Error> {
        let refusal = Some(&self.rules[index])
            .filter(|it| it.rule.refusal().is_some() && !it.head.dry_run)?;
        for (later_index, later) in self.rules.iter().enumerate().skip(index + 1) {
            for given in &later.values {
                let (fact, at) = (given.fact, refusal.rule.at);
                let is_given_earlier = || {
                    self.file_values.iter().any(|it| it.fact == fact)
                        || self.rules[..later_index].iter().any(|it| it.may_change(fact))
                };
                if given.force == Force::Default && refusal.requires(fact) && !is_given_earlier() {
                    let cause = format!(
                        "no job gets this default: the rule at {at} refuses \
                         every job without {fact}"
                    );
                    return Some(
                        Error::new(cause).at(later.rule.at).fix("move it above that refusal"),
                    );
                }
                if refusal.is_evaded_by(later, given) {
                    let value = fact.shown(Some(&given.value));
                    let cause = format!(
                        "this rule makes {fact} {value}, after the refusal at {at} \
                         has tested {fact}"
                    );
                    let fix =
                        "if the refusal should apply to these jobs too, move this rule above it";
                    return Some(Error::new(cause).at(later.rule.at).fix(fix));
                }
            }
        }
        None
    }
}

impl OrderedRule<'_> {
    /// Whether every call that passes the table matches this rule.
    fn matches_all_that_pass(&self, table: &[Test]) -> bool {
        let is_implied = |wanted: &Test| table.iter().any(|test| test.implies(wanted));
        let must_pass = |tests: &Vec<Test>| tests.iter().all(is_implied);
        let head = &self.head;
        !head.dry_run && head.unless.is_none() && when_tables(head).iter().any(must_pass)
    }

    /// Whether this rule may change the value of the fact that later rules see.
    fn may_change(&self, fact: Fact) -> bool {
        let fact = match fact {
            _ if self.head.dry_run => return false,
            Fact::Job(fact) => fact,
            Fact::Expression(_) => return self.value_keys.as_ref().is_none_or(|it| !it.is_empty()),
            _ => return false,
        };
        let affects = |&key: &&str| match (NamedKey::named(key), fact) {
            (None, _) | (_, JobFact::Option(_) | JobFact::Resource(_)) => true,
            (
                Some(NamedKey::Mem | NamedKey::MemPerCpu),
                JobFact::Mem | JobFact::MemTotal | JobFact::MemPerCpu,
            ) => true,
            (Some(NamedKey::Partition), JobFact::Queue) => true,
            (Some(key), _) => SIMPLE_FACTS.contains(&(fact, key)),
        };
        self.value_keys.as_ref().is_none_or(|keys| keys.iter().any(affects))
    }

    /// Whether this refusal's only test refuses every job that lacks the fact, and no other job.
    fn requires(&self, fact: Fact) -> bool {
        let mut tests = self.head.tests();
        let (Some(test), None) = (tests.next(), tests.next()) else { return false };
        // The test stands either in `when`, where it refuses if it passes, or in `unless`.
        let refuses = |value| test.passes_without_variables(value) == self.head.when.is_some();
        test.fact == fact
            && test.asks_only_if_given()
            && refuses(None)
            && !refuses(Some(&FactValue::Switch(true)))
    }

    /// Whether this refusal would refuse some, but not all, of the jobs that get `given` from the
    /// `later` rule. If it would refuse all of a caller's jobs, it is meant to keep users from
    /// choosing that value.
    fn is_evaded_by(&self, later: &Self, given: &GivenValue) -> bool {
        let Some(when) = &self.head.when else { return false };
        let is_same_fact = |test: &&Test| test.fact == given.fact;
        let is_independent = |test: &Test| {
            !later.may_change(test.fact) && later.head.facts().all(|it| !are_related(it, test.fact))
        };
        let applies_without_fact =
            later.head.tests().filter(is_same_fact).all(|it| it.passes_without_variables(None));
        applies_without_fact
            && when.tables.iter().any(|table| {
                let Some(own) = table.iter().find(is_same_fact) else { return false };
                let in_unless = unless_tables(&self.head).iter().flatten();
                let others: Vec<_> =
                    table.iter().filter(|it| !is_same_fact(it)).chain(in_unless).collect();
                !own.asks_only_if_given()
                    && own.passes_without_variables(Some(&given.value))
                    && !own.passes_without_variables(None)
                    && others.iter().any(|it| matches!(it.fact, Fact::Job(_)))
                    && others.into_iter().all(is_independent)
            })
    }
}

/// Returns the values that the settings give a job which asks for nothing.
fn given_values<'o>(
    command: &'o Command<'o>,
    settings: Settings<'o>,
    env: &'o Environment<'o>,
) -> Vec<GivenValue<'o>> {
    let Some(grammar) = command.role().job_grammar() else { return Vec::new() };
    let entries = settings.submit.set.iter().chain(&settings.submit.defaults);
    let varying: Vec<_> =
        entries.filter(|it| it.depends_on_caller()).map(|it| it.at.key()).collect();
    let wanted = SIMPLE_FACTS.map(|(fact, _)| fact);
    let samples = facts_of_sample(wanted, command, &[], settings, env);
    let given = |(sample, (fact, key)): (Option<SampleFact<'o>>, _)| {
        let SampleFact { value, given_by } = sample?;
        let (force, at) = given_by.filter(|(_, at)| !varying.contains(&at.key()))?;
        // Only the key is of interest here, and `1` is a valid value for each of these.
        let translated = grammar.translate(key, b"1", &command.settings.resource_names).ok()??;
        let has_rivals = !grammar.rivals(&translated.key).is_empty();
        Some(GivenValue { fact: Fact::Job(fact), value, force, at, has_rivals })
    };
    samples.into_iter().zip(SIMPLE_FACTS).filter_map(given).collect()
}

/// Whether a test of the one fact may say something about the other. Sizes, options and resources
/// all follow from each other.
fn are_related(one: Fact, other: Fact) -> bool {
    let is_derived = |fact| match fact {
        Fact::Job(fact) => SIMPLE_FACTS.iter().all(|(simple, _)| *simple != fact),
        Fact::Expression(_) => true,
        _ => false,
    };
    one == other || is_derived(one) && is_derived(other)
}

/// Returns the error for a test that no call passes, because an earlier rule refuses or stops all
/// the calls that would.
fn shadowed(at: Origin, earlier: &Rule) -> Error {
    let verb = if earlier.refusal().is_some() { "refuses" } else { "has `stop` for" };
    let at_earlier = earlier.at;
    let cause =
        format!("the rule at {at_earlier} already {verb} every call that this test matches");
    Error::new(cause).at(at).fix("move this rule above that one, or narrow that one")
}

fn dead_test(test: &Test, verdict: &str, given: &GivenValue) -> Error {
    let (fact, text, at) = (test.fact, test.text(), given.at);
    let (source, exception, fix) = match given.force {
        Force::Set => ("`set`", "", "give that value in a rule below this one"),
        // Moving the default below a refusal would only make the default useless instead.
        Force::Default => (
            "default",
            ", unless a user gives an empty one",
            "remove this test, or else that default",
        ),
    };
    let cause = format!(
        "the test `{fact} = {text}` {verdict}: by then every such job has {fact} from the site's \
         {source} at {at}{exception}"
    );
    Error::new(cause).at(test.at()).fix(fix)
}
