//! Rules that stand in the wrong order: a test that what comes before it has made dead, and a
//! refusal that is tried before the value that it should see.

use std::collections::BTreeMap;

use super::pretence::Pretence;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::rules_for;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::LAST_FILE_LAYER;
use crate::job::{Asks, Force};
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Profile, Rule, RuleHead, Settings, Test, is_given};

type Entry<'p> = (Rule<'p>, RuleHead<'p>);

/// One command's rules.
struct Order<'o, 'p> {
    command: &'o Command<'p>,
    profile: &'p Profile<'p>,
    rules: Vec<Entry<'p>>,
    /// `None` for a command that creates no job.
    empty_job: Option<Pretence<'o>>,
}

/// What a layer makes of a fact that the user has left out.
struct Given {
    value: FactValue,
    is_set: bool,
    /// In words.
    source: String,
}

pub fn check(commands: &[Command], profile: &Profile, env: &Environment, findings: &mut Findings) {
    // A test is dead only if it is for every command that tries it.
    let mut dead: BTreeMap<_, Option<Error>> = BTreeMap::new();
    for command in commands {
        let order = Order {
            command,
            profile,
            rules: rules_for(command),
            empty_job: Pretence::new(command, Asks::default(), env),
        };
        for (index, (rule, head)) in order.rules.iter().enumerate() {
            let unconditional = [Vec::new()];
            let tables = head.when.as_ref().map_or(&unconditional[..], |when| &when.tables);
            for (number, table) in tables.iter().enumerate() {
                let problem = order.why_dead(index, table);
                let known = dead.entry((rule.at.key(), number)).or_insert(problem.clone());
                *known = known.take().filter(|_| problem.is_some());
            }
            if let Some(problem) = order.too_early(index) {
                findings.warn("rule-order", problem);
            }
        }
    }
    dead.into_values().flatten().for_each(|problem| findings.warn("dead-test", problem));
}

impl<'p> Order<'_, 'p> {
    /// Why no call can pass this table of the rule at `index`.
    fn why_dead(&self, index: usize, table: &[Test<'p>]) -> Option<Error> {
        let (rule, head) = &self.rules[index];
        let mut settings = self.profile.settings(self.command.name.as_bytes());
        for (place, (earlier, earlier_head)) in self.rules[..index].iter().enumerate() {
            let between = &self.rules[place + 1..index];
            if !follows_from(earlier_head, table)
                || between.iter().any(|(it, _)| self.may_change(it, table))
            {
                continue;
            }
            if earlier.refusal().is_some() || earlier_head.stop {
                let verb = if earlier.refusal().is_some() { "refuses" } else { "stops at" };
                let cause = format!(
                    "no call gets past this test: the rule at {} {verb} all that would",
                    earlier.at
                );
                let at = table.first().map_or(rule.at, Test::at);
                return Some(
                    Error::new(cause)
                        .at(at)
                        .fix("move this rule above that one, or narrow that one"),
                );
            }
            settings.add_rule(earlier, LAST_FILE_LAYER + 1 + place as u32);
        }
        for test in table {
            let Some(given) = self.given(test.fact, &settings) else { continue };
            let is_dead = if given.is_set {
                !self.passes(test, Some(&given.value))
            } else {
                self.passes_only_if_absent(test, &given)
            };
            if is_dead && !self.is_set_otherwise(index, test, &given) {
                return Some(dead_test(test, "never holds", &given));
            }
        }
        let mut lone_exceptions = head
            .unless
            .iter()
            .flat_map(|unless| &unless.tables)
            .filter(|table| table.len() == 1)
            .flatten();
        lone_exceptions.find_map(|test| {
            let given = self.given(test.fact, &settings)?;
            let always_holds = self.passes(test, Some(&given.value))
                && (given.is_set || test.asks_only_if_given());
            if always_holds && !self.is_set_otherwise(index, test, &given) {
                Some(dead_test(test, "always holds", &given))
            } else {
                None
            }
        })
    }

    /// Whether an earlier rule may set the fact to another value.
    fn is_set_otherwise(&self, index: usize, test: &Test, given: &Given) -> bool {
        let mut others =
            self.rules[..index].iter().filter_map(|(rule, _)| self.given_by(rule, test.fact));
        others.any(|other| {
            other.is_set
                && self.passes(test, Some(&other.value)) != self.passes(test, Some(&given.value))
        })
    }

    /// For a refusal: a later rule gives a value that would have changed its answer.
    fn too_early(&self, index: usize) -> Option<Error> {
        let (rule, head) = &self.rules[index];
        rule.refusal()?;
        let in_when = head.when.iter().flat_map(|when| when.tests()).map(|test| (test, true));
        let in_unless =
            head.unless.iter().flat_map(|unless| unless.tests()).map(|test| (test, false));
        for (test, refuses_if_passed) in in_when.chain(in_unless) {
            let is_refused =
                |value: Option<&FactValue>| self.passes(test, value) == refuses_if_passed;
            for (later, _) in &self.rules[index + 1..] {
                let Some(given) = self.given_by(later, test.fact) else { continue };
                // Either the job slips past the refusal, or it is refused for what it would have
                // got.
                if is_refused(Some(&given.value)) != is_refused(None)
                    || given.is_set && is_refused(Some(&given.value))
                {
                    let (fact, value) = (test.fact, test.fact.shown(Some(&given.value)));
                    let cause = format!(
                        "this rule makes {fact} {value}, after the refusal at {} has tested {fact}",
                        rule.at
                    );
                    return Some(Error::new(cause).at(later.at).fix("move it above that refusal"));
                }
            }
        }
        None
    }

    fn may_change(&self, rule: &Rule<'p>, tests: &[Test]) -> bool {
        tests.iter().any(|test| {
            matches!(test.fact, Fact::Job(_)) && rule.has("hook")
                || self.given_by(rule, test.fact).is_some()
        })
    }

    fn given_by(&self, rule: &Rule<'p>, fact: Fact) -> Option<Given> {
        if !(rule.has("submit") || rule.has("args")) {
            return None;
        }
        let mut settings = self.profile.settings(self.command.name.as_bytes());
        (settings.submit, settings.args) = Default::default();
        settings.add_rule(rule, LAST_FILE_LAYER + 1);
        self.given(fact, &settings)
    }

    fn given(&self, fact: Fact, settings: &Settings) -> Option<Given> {
        let (Fact::Job(fact), Some(world)) = (fact, &self.empty_job) else { return None };
        let view = world.view(settings)?;
        let facts = world.facts(&view, settings);
        let (value, ask) = (facts.get(fact)?, facts.sources(fact).last()?);
        // The user may still change a total by way of the other options that go into it.
        let is_whole = !matches!(
            fact,
            JobFact::Nodes
                | JobFact::Tasks
                | JobFact::Cpus
                | JobFact::Gpus
                | JobFact::CpusPerNode
                | JobFact::CpusPerGpu
                | JobFact::Mem
                | JobFact::MemPerCpu
        );
        let is_set =
            is_whole && view.rule_behind(0, ask).is_some_and(|rule| rule.force == Force::Set);
        Some(Given { value, is_set, source: view.source_of(0, ask) })
    }

    fn passes(&self, test: &Test, value: Option<&FactValue>) -> bool {
        self.empty_job
            .as_ref()
            .is_some_and(|world| test.holds(value, &world.expander).unwrap_or(false))
    }

    fn passes_only_if_absent(&self, test: &Test, given: &Given) -> bool {
        test.asks_only_if_given()
            && is_given(&given.value)
            && !self.passes(test, Some(&given.value))
    }
}

/// Whether every call that passes the table has matched the earlier rule.
fn follows_from(earlier: &RuleHead, table: &[Test]) -> bool {
    let is_implied = |wanted: &Test| table.iter().any(|test| test.implies(wanted));
    let holds = |tests: &Vec<Test>| tests.iter().all(is_implied);
    earlier.unless.is_none()
        && earlier.when.as_ref().is_none_or(|when| when.tables.iter().any(holds))
}

fn dead_test(test: &Test, verdict: &str, given: &Given) -> Error {
    let cause = format!(
        "the test `{} = {}` {verdict}: by then every such job has {} from {}",
        test.fact,
        test.text(),
        test.fact,
        given.source
    );
    Error::new(cause).at(test.at()).fix("give that value in a rule below this one")
}
