//! Tests a rule's `when` and `unless` on the caller and on one component of the job.

use super::evaluation::RuleOutcome;
use super::values::{SiteValue, is_known_option, unknown_option};
use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result};
use crate::base::source::LAST_FILE_LAYER;
use crate::job::{Caller, Facts, JobOption, Parsed, Semantics, ValueSource, lacks_resource_name};
use crate::profile::expression::Expression;
use crate::profile::fact::{Fact, FactValue, JobFact, UNREADABLE, VIA_LINK};
use crate::profile::{Condition, ParsedRule, Rule, RuleHead, Settings, Test, is_given};

/// The answer to a test. The order matters: `and` takes the lesser of two answers, and `or` takes
/// the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    Unknown,
    Yes,
}

/// The caller and the job on which a rule is tested.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub caller: &'s dyn Caller,
    pub job: JobState<'s>,
}

/// What a test can know of the job.
#[derive(Clone, Copy)]
pub enum JobState<'s> {
    /// The request has not been looked at. Only the tests that cost less than parsing it get
    /// answers.
    NotParsed,
    /// The call creates no job.
    Absent,
    /// The call's source does not know whether there is a job.
    Unknown,
    Component {
        facts: Facts<'s>,
        /// The lists of values to which `ValueSource::SiteValue` refers.
        values: &'s [Vec<SiteValue<'s>>],
    },
}

/// Adds the settings of each rule that `is_wanted` and that matches on the caller alone. This is
/// for a command whose job is not of interest. No rule refuses, warns or runs a hook here.
pub fn add_callers_rules<'p>(
    settings: &mut Settings<'p>,
    rules: &[ParsedRule<'p>],
    caller: &dyn Caller,
    is_wanted: impl Fn(&Rule) -> bool,
) -> Result<()> {
    let subject = Subject { caller, job: JobState::Absent };
    for ((rule, head), layer) in rules.iter().zip(LAST_FILE_LAYER + 1..) {
        let is_wanted = is_wanted(rule) && rule.refusal().is_none();
        let may_act = !head.tests_job() && !head.dry_run && (is_wanted || head.stop);
        if !may_act || subject.matches(head)? != Truth::Yes {
            continue;
        }
        if is_wanted {
            settings.add_rule(rule, layer);
        }
        if head.stop {
            break;
        }
    }
    Ok(())
}

impl<'s> Subject<'s> {
    pub fn matches(&self, head: &RuleHead) -> Result<Truth> {
        let when = self.passes_when(head)?;
        match &head.unless {
            Some(unless) if when != Truth::No => Ok(when.min(self.truth_of(unless)?.opposite())),
            _ => Ok(when),
        }
    }

    pub fn passes_when(&self, head: &RuleHead) -> Result<Truth> {
        head.when.as_ref().map_or(Ok(Truth::Yes), |when| self.truth_of(when))
    }

    /// Returns the facts that led to `truth`, if someone will read them: either because reasons are
    /// wanted, or because they go into the rule's refusal or into the warning of its dry run.
    pub fn explanation(
        &self,
        rule: &Rule,
        head: &RuleHead,
        truth: Truth,
        is_wanted: bool,
    ) -> String {
        let is_read =
            is_wanted || truth == Truth::Yes && (rule.refusal().is_some() || head.dry_run);
        if is_read { self.deciding_facts(head) } else { String::new() }
    }

    /// Returns each test that keeps a condition from being true, with a description of its facts.
    #[cold]
    pub fn unmet_tests<'c, 'p>(
        &self,
        condition: &'c Condition<'p>,
    ) -> Result<Vec<(&'c Test<'p>, String)>> {
        let mut unmet = Vec::new();
        if self.truth_of(condition)? != Truth::Yes {
            for test in condition.tests() {
                if self.passes(test)? != Truth::Yes {
                    unmet.push((test, self.describe(test)));
                }
            }
        }
        Ok(unmet)
    }

    fn truth_of(&self, condition: &Condition) -> Result<Truth> {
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

    /// A test is unknown if the source cannot answer it, or if its fact is unreadable.
    pub fn passes(&self, test: &Test) -> Result<Truth> {
        if !self.can_answer(test) {
            return Ok(Truth::Unknown);
        }
        let Ok(value) = self.value(test) else { return Ok(Truth::Unknown) };
        let at = |error: Error| error.at(test.at());
        if value.is_none() {
            self.check_absent(test.facts()).map_err(at)?;
        }
        let expander = self.caller.expander();
        let has_passed = match (test.fact, self.facts()) {
            (Fact::Job(fact), Some(facts)) => {
                test.passes_in(&facts.notation(fact), value.as_ref(), expander)?
            }
            _ => test.passes(value.as_ref(), expander)?,
        };
        // If a lookup has failed, the name that it missed may be the one that would have matched.
        if !has_passed {
            self.check_lookup(test.fact).map_err(at)?;
        }
        Ok(if has_passed { Truth::Yes } else { Truth::No })
    }

    pub fn facts(&self) -> Option<&Facts<'s>> {
        if let JobState::Component { facts, .. } = &self.job { Some(facts) } else { None }
    }

    /// Tells an absent value from a mistake in the profile. Fails if one of these facts can never
    /// have a value, as `gpus` cannot on Grid Engine without `resource_names`.
    pub fn check_absent(&self, named: &[Fact]) -> Result<()> {
        named.iter().try_for_each(|fact| match (fact, self.facts()) {
            (&Fact::Job(fact), Some(facts)) => {
                check_fact(fact, facts.job.semantics, facts.settings)
            }
            _ => Ok(()),
        })
    }

    /// Fails if the fact's value lacks a name because the name service has failed.
    pub fn check_lookup(&self, fact: Fact) -> Result<()> {
        self.caller.failed_lookup(fact).cloned().map_or(Ok(()), Err)
    }

    fn can_answer(&self, test: &Test) -> bool {
        match &test.expression {
            Some(expression) => self.knows_all(&expression.facts),
            None => self.knows(test.fact, Some(test)),
        }
    }

    /// Whether the source knows the exact value of each of these facts.
    pub fn knows_all(&self, facts: &[Fact]) -> bool {
        facts.iter().all(|&fact| self.knows(fact, None))
    }

    fn knows(&self, fact: Fact, test: Option<&Test>) -> bool {
        match (fact, &self.job) {
            (Fact::Via | Fact::Modifies, _) => true,
            (fact, JobState::NotParsed) if fact.is_expensive() => false,
            (Fact::Submits | Fact::Job(_), JobState::Unknown) => false,
            (Fact::Job(_), _) => self.caller.knows(fact, test, self.facts()),
            _ => self.caller.knows(fact, test, None),
        }
    }

    fn value(&self, test: &Test) -> Parsed<FactValue> {
        match (&test.expression, test.fact, self.facts()) {
            (Some(expression), ..) => self.evaluate(expression),
            (None, Fact::Job(fact), Some(facts)) => facts.get_for(test, fact),
            (None, fact, _) => self.value_of(fact),
        }
    }

    pub fn evaluate(&self, expression: &Expression) -> Parsed<FactValue> {
        expression.evaluate(&|fact| self.value_of(fact))
    }

    fn value_of(&self, fact: Fact) -> Parsed<FactValue> {
        match (fact, self.facts()) {
            (Fact::Submits, facts) => Ok(Some(FactValue::Switch(facts.is_some()))),
            (Fact::Via, _) if !self.caller.is_server() => {
                Ok(Some(FactValue::Text(VIA_LINK.into())))
            }
            (Fact::Modifies, _) if !self.caller.is_server() => Ok(Some(FactValue::Switch(false))),
            (Fact::Job(fact), Some(facts)) => facts.get(fact),
            (Fact::Job(_), None) => Ok(None),
            (fact, _) => Ok(self.caller.fact(fact)),
        }
    }

    /// For a rule whose answer is unknown: returns a conflict if that is due to an unreadable fact
    /// alone, and not to something that the source lacks.
    #[cold]
    pub fn unreadable_conflict(&self, head: &RuleHead) -> Option<Error> {
        if !head.tests().all(|test| self.can_answer(test)) {
            return None;
        }
        head.tests().find_map(|test| {
            let need = format!("the site's rules test {}", test.fact);
            Some(self.value(test).err()?.conflict(need).at(test.at()))
        })
    }

    /// Describes the facts that made the rule match or fail, and where each came from.
    #[cold]
    fn deciding_facts(&self, head: &RuleHead) -> String {
        let is = |condition: &Condition, truth| self.truth_of(condition).ok() == Some(truth);
        let deciding = match (&head.when, &head.unless) {
            (Some(when), _) if is(when, Truth::No) => self.deciding_tests(when),
            (_, Some(unless)) if is(unless, Truth::Yes) => self.deciding_tests(unless),
            (when, unless) => {
                when.iter().chain(unless).flat_map(|it| self.deciding_tests(it)).collect()
            }
        };
        let text = join_distinct(deciding.into_iter().map(|test| self.describe(test)), "; ");
        match self.job {
            JobState::Component { facts, .. } if facts.job.own.len() > 1 && !text.is_empty() => {
                format!("in component {}, {text}", facts.component + 1)
            }
            _ => text,
        }
    }

    /// Returns the tests of the table that is true, or else the first failing test of each table.
    fn deciding_tests<'c, 'p>(&self, condition: &'c Condition<'p>) -> Vec<&'c Test<'p>> {
        let true_table =
            condition.tables.iter().find(|table| self.all_pass(table).ok() == Some(Truth::Yes));
        let first_failing = |table: &'c Vec<Test<'p>>| {
            let failing = table.iter().find(|test| self.passes(test).ok() == Some(Truth::No));
            failing.or_else(|| table.iter().find(|test| self.value(test).is_err()))
        };
        match true_table {
            Some(table) => table.iter().collect(),
            None => condition.tables.iter().filter_map(first_failing).collect(),
        }
    }

    /// Describes the fact of a test, or its expression with the facts in that.
    fn describe(&self, test: &Test) -> String {
        if test.fact == Fact::Job(JobFact::ScriptLine) && self.passes(test).ok() == Some(Truth::Yes)
        {
            return format!("script.line matches {}", show(test.text().as_bytes()));
        }
        let Some(expression) = &test.expression else { return self.describe_fact(test.fact) };
        let result = match self.evaluate(expression) {
            Ok(value) => expression.measure.shown(value.as_ref()),
            Err(_) => UNREADABLE.into(),
        };
        let facts = expression.facts.iter().map(|&fact| self.describe_fact(fact));
        let all: Vec<_> = [format!("{} is {result}", test.fact)].into_iter().chain(facts).collect();
        all.join("; ")
    }

    /// Describes one fact, as in `time is 48:00:00, from #SBATCH on line 3`. The text may go into
    /// the log, so it only says whether a secret is given.
    fn describe_fact(&self, fact: Fact) -> String {
        let Ok(value) = self.value_of(fact) else { return format!("{fact} is {UNREADABLE}") };
        let mut is_secret = matches!(fact, Fact::Env(_));
        let (mut sources, mut assumption) = (String::new(), String::new());
        if let (Fact::Job(job_fact), JobState::Component { facts, values }) = (fact, &self.job) {
            let secret_keys = facts.job.semantics.secret_keys();
            is_secret =
                facts.options_behind(job_fact).any(|option| option.key.is_one_of(secret_keys));
            // On a server every option seems to come from the command line, wherever the user wrote
            // it. So the message does not name that source.
            let has_source = |option: &&JobOption| {
                value.is_some()
                    && !(self.caller.is_server() && option.source == ValueSource::CommandLine)
            };
            let of_value = facts.options_behind(job_fact).filter(has_source);
            sources = join_distinct(of_value.map(|option| source_of(option, values)), " and ");
            if value.is_some() && facts.assumes_fewest_nodes(job_fact) {
                let how = facts.job.semantics.how_to_name_nodes();
                assumption = format!(", if the job gets the fewest nodes: ask for more with {how}");
            }
        }
        let shown = match is_secret {
            true if value.as_ref().is_some_and(is_given) => "given".into(),
            true => "not given".into(),
            false => fact.shown(value.as_ref()),
        };
        let from = if sources.is_empty() { "" } else { ", from " };
        format!("{fact} is {shown}{from}{sources}{assumption}")
    }
}

/// Says where an option came from. For a value of the site's, that includes the file and line.
fn source_of(option: &JobOption, values: &[Vec<SiteValue>]) -> String {
    match option.source {
        ValueSource::SiteValue { list, index, .. } => {
            format!("{} at {}", option.source, values[list][index].at)
        }
        _ => option.source.to_string(),
    }
}

fn join_distinct(texts: impl Iterator<Item = String>, separator: &str) -> String {
    let mut distinct = Vec::new();
    for text in texts {
        if !distinct.contains(&text) {
            distinct.push(text);
        }
    }
    distinct.join(separator)
}

impl Truth {
    fn opposite(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}

impl From<Truth> for RuleOutcome {
    fn from(truth: Truth) -> Self {
        match truth {
            Truth::Yes => Self::Matched,
            Truth::No => Self::NotMatched,
            Truth::Unknown => Self::Unknown,
        }
    }
}

/// Returns an error for a fact that can never be given: an option that no scheduler has, or a
/// resource whose name the profile has not said. An option of another scheduler is merely absent.
pub fn check_fact(fact: JobFact, semantics: &dyn Semantics, settings: &Settings) -> Result<()> {
    if let JobFact::Option(name) = fact
        && semantics.option_takes(name.as_bytes()).is_none()
        && !is_known_option(name, settings)
    {
        return Err(unknown_option(name));
    }
    if lacks_resource_name(fact, semantics, &settings.resource_names) {
        let (title, fact) = (semantics.title(), Fact::Job(fact));
        return Err(Error::new(format!(
            "{title} has no usual name for the resource behind `{fact}`"
        ))
        .fix("give the site's, as in resource_names = { gpus = \"gpu\", mem = \"h_vmem\" }"));
    }
    Ok(())
}
