//! Tries one rule's `when` and `unless` on the caller and on one component of the job.

use super::values::{is_known_option, unknown_option};
use super::view::View;
use super::world::{Truth, World};
use crate::base::bytes::Bytes;
use crate::base::error::{Error, Result};
use crate::job::{Facts, Vocabulary, lacks_name_for};
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Condition, Expander, RuleHead, Settings, Test, is_given};

/// What the tests are put to.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub world: &'s dyn World,
    pub settings: &'s Settings<'s>,
    pub expander: &'s Expander<'s>,
    pub job: JobState<'s>,
}

#[derive(Clone, Copy)]
pub enum JobState<'s> {
    /// Only the tests that cost less than reading it are tried.
    NotRead,
    Absent,
    Unknown,
    Component {
        index: usize,
        view: &'s View<'s>,
        facts: Facts<'s>,
    },
}

impl Subject<'_> {
    pub fn matches(&self, head: &RuleHead) -> Result<Truth> {
        let when = head.when.as_ref().map_or(Ok(Truth::Yes), |when| self.holds(when))?;
        match &head.unless {
            Some(unless) if when != Truth::No => Ok(when.min(self.holds(unless)?.opposite())),
            _ => Ok(when),
        }
    }

    fn holds(&self, condition: &Condition) -> Result<Truth> {
        let mut any = Truth::No;
        for table in &condition.tables {
            any = any.max(self.all_pass(table)?);
            if any == Truth::Yes {
                break;
            }
        }
        Ok(any)
    }

    fn all_pass(&self, tests: &[Test]) -> Result<Truth> {
        let mut all = Truth::Yes;
        for test in tests {
            all = all.min(self.passes(test)?);
            if all == Truth::No {
                break;
            }
        }
        Ok(all)
    }

    fn passes(&self, test: &Test) -> Result<Truth> {
        let is_known = match (test.fact, &self.job) {
            (fact, JobState::NotRead) if fact >= Fact::Submits => false,
            (Fact::Submits | Fact::Job(_), JobState::Unknown) => false,
            (Fact::Job(_), JobState::Component { facts, .. }) => {
                self.world.knows(test, Some(facts))
            }
            _ => self.world.knows(test, None),
        };
        if !is_known {
            return Ok(Truth::Unknown);
        }
        let value = self.value(test);
        if value.is_none()
            && let (Fact::Job(fact), JobState::Component { facts, .. }) = (test.fact, &self.job)
        {
            check_fact(fact, facts.submission.vocabulary, self.settings)
                .map_err(|error| error.at(test.at()))?;
        }
        Ok(test.holds(value.as_ref(), self.expander)?.into())
    }

    fn value(&self, test: &Test) -> Option<FactValue> {
        match (test.fact, &self.job) {
            (Fact::Submits, job) => {
                Some(FactValue::Switch(matches!(job, JobState::Component { .. })))
            }
            (Fact::Job(fact), JobState::Component { facts, .. }) => facts.get(fact),
            (Fact::Job(_), _) => None,
            _ => self.world.caller(test),
        }
    }

    /// The facts that made the rule match or fail, each with where it came from.
    #[cold]
    pub fn reasons(&self, head: &RuleHead) -> String {
        let holds = |condition: &Condition| self.holds(condition).ok() == Some(Truth::Yes);
        let deciding = match (&head.when, &head.unless) {
            (Some(when), _) if self.holds(when).ok() == Some(Truth::No) => {
                self.deciding_tests(when)
            }
            (_, Some(unless)) if holds(unless) => self.deciding_tests(unless),
            (when, unless) => {
                when.iter().chain(unless).flat_map(|it| self.deciding_tests(it)).collect()
            }
        };
        let mut texts: Vec<String> = Vec::new();
        for text in deciding.into_iter().map(|test| self.describe(test)) {
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
        match self.job {
            JobState::Component { index, view, .. }
                if view.components.len() > 1 && !texts.is_empty() =>
            {
                format!("in component {}, {}", index + 1, texts.join("; "))
            }
            _ => texts.join("; "),
        }
    }

    /// Those of the table that holds, or else the first that fails in each table.
    fn deciding_tests<'c, 'p>(&self, condition: &'c Condition<'p>) -> Vec<&'c Test<'p>> {
        let holding =
            condition.tables.iter().find(|table| self.all_pass(table).ok() == Some(Truth::Yes));
        let first_failing = |table: &'c Vec<Test<'p>>| {
            table.iter().find(|test| self.passes(test).ok() == Some(Truth::No))
        };
        match holding {
            Some(table) => table.iter().collect(),
            None => condition.tables.iter().filter_map(first_failing).collect(),
        }
    }

    /// As in `time is 48:00:00, from #SBATCH on line 3`. It goes into the log, so it has no secret.
    fn describe(&self, test: &Test) -> String {
        let (fact, value) = (test.fact, self.value(test));
        let given_or_not = if value.as_ref().is_some_and(is_given) { "given" } else { "not given" };
        let (Fact::Job(of_job), JobState::Component { index, view, facts }) = (fact, &self.job)
        else {
            let shown = if matches!(fact, Fact::Env(_)) {
                given_or_not.into()
            } else {
                fact.shown(value.as_ref())
            };
            return format!("{fact} is {shown}");
        };
        let secret_keys = facts.submission.vocabulary.secret_keys();
        let is_secret = facts.sources(of_job).any(|ask| ask.key.is_one_of(secret_keys));
        let shown = if is_secret { given_or_not.into() } else { fact.shown(value.as_ref()) };
        let mut sources: Vec<String> = Vec::new();
        for source in facts.sources(of_job).map(|ask| view.source_of(*index, ask)) {
            if value.is_some() && !sources.contains(&source) {
                sources.push(source);
            }
        }
        let from = if sources.is_empty() {
            String::new()
        } else {
            format!(", from {}", sources.join(" and "))
        };
        format!("{fact} is {shown}{from}")
    }
}

/// Refuses a fact that no job of this client could have, unless another client's could.
pub fn check_fact(fact: JobFact, vocabulary: &dyn Vocabulary, settings: &Settings) -> Result<()> {
    if let JobFact::Option(name) = fact
        && vocabulary.option(name.as_bytes()).is_none()
        && !is_known_option(name, settings)
    {
        return Err(unknown_option(name));
    }
    if lacks_name_for(fact, vocabulary, &settings.resource_names) {
        let cause = format!(
            "{} has no usual name for the resource behind `{}`",
            vocabulary.title(),
            Fact::Job(fact)
        );
        return Err(Error::new(cause)
            .fix("give the site's, as in resource_names = { gpus = \"gpu\", mem = \"h_vmem\" }"));
    }
    Ok(())
}
