//! Finds the rules that may refuse or change a job on the server only because a link has already
//! applied the profile to that job.
//!
//! In a link, a rule sees neither the values that later rules set, nor the profile's constraint and
//! licences. The server judges the job again, and cannot tell those additions from the user's own
//! options. So this module applies each addition to an empty sample job, and checks whether that
//! changes the result of a test in a rule that did not see the addition in the link.

use crate::admin::commands::Command;
use crate::admin::sample::{SampleSource, owners_variables};
use crate::admin::variants::{rules_for, when_tables};
use crate::base::error::Error;
use crate::base::source::{LAST_FILE_LAYER, Origin};
use crate::job::{Facts, Job};
use crate::plan::ProcessCaller;
use crate::policy::on_server::is_told;
use crate::policy::{self, Call, JobState, Purpose, Subject, Truth};
use crate::profile::fact::{Fact, FactValue, JobFact, Measure, VIA_LINK, VIA_SERVER};
use crate::profile::template::{self, Usage};
use crate::profile::{
    EntryValue, ParsedRule, Profile, RequestKey, Rule, RuleHead, Settings, Submit, Test,
    ValueEntry, expression,
};
use crate::server::Server;

/// The inputs on which an expression is tried, to see whether applying it twice gives the same
/// result as once. They span the counts, seconds and bytes that a job may ask for.
const SAMPLE_AMOUNTS: [f64; 6] = [1.0, 3.0, 1e3, 1e5, 1e9, 1e13];

/// What one layer adds to a job in a link.
struct Addition<'a, 'p> {
    at: Origin<'p>,
    /// The head of the layer's rule, unless the layer is one of the profile's files.
    head: Option<&'a RuleHead<'p>>,
    settings: Settings<'p>,
    /// A job that asks for nothing, after this addition.
    job: Job,
    /// The number of rules, counted from the top, that a link tries before it makes this addition.
    blind_rules: usize,
}

/// Makes sample jobs for one command.
struct Sampler<'p> {
    call: Call<'p>,
    caller: &'p ProcessCaller<'p>,
    profile: &'p Profile<'p>,
    /// Only those settings of the command that affect parsing, such as `preset`. They add nothing
    /// to a job.
    bare: Settings<'p>,
}

pub fn find(server: Server, command: &Command) -> Vec<Error> {
    let env = owners_variables();
    let call = Call { purpose: Purpose::Report, ..Call::new(command.name.as_bytes(), &[], &env) };
    let Settings { preset, spank_options, resource_names, submit, .. } = command.file_settings();
    let bare = Settings { preset, spank_options, resource_names, ..Settings::default() };
    let sampler =
        Sampler { call, caller: &ProcessCaller::new(call), profile: command.profile, bare };
    let Some(empty_job) = &sampler.job(&sampler.bare) else { return Vec::new() };
    let rules: Vec<ParsedRule> =
        rules_for(command).into_iter().filter(|it| !it.1.dry_run).collect();

    let mut additions = Vec::from_iter(sampler.constraint_and_licenses(&submit, None));
    for (index, (rule, head)) in rules.iter().enumerate().filter(|it| it.1.1.allows_via(VIA_LINK)) {
        let own = sampler.settings_of(rule);
        additions.extend(sampler.constraint_and_licenses(&own.submit, Some(head)));
        additions.extend(sampler.values(own, index, rule, head));
    }

    let mut found = Vec::new();
    let mut earlier_values: Vec<_> = submit.set.iter().map(|entry| (entry.key, None)).collect();
    for (index, (rule, head)) in rules.iter().enumerate() {
        let own = sampler.settings_of(rule);
        let is_set = |key: RequestKey| own.submit.set.iter().any(|it| it.key.is_same(key));
        let overridden = earlier_values.iter().filter(|(key, _)| is_set(*key)).map(|it| it.1);
        let overridden = overridden.collect();
        let on_server = RuleOnServer { rule, head, own: &own.submit, overridden };
        earlier_values.extend(own.submit.set.iter().map(|entry| (entry.key, Some(head))));
        let is_told = |fact| is_told(server.hook, fact, &sampler.bare.resource_names);
        if head.allows_via(VIA_SERVER) && head.facts().all(is_told) {
            let mut unseen = additions.iter().filter(|addition| index < addition.blind_rules);
            found.extend(unseen.find_map(|it| on_server.objection(it, empty_job, &sampler)));
        }
    }
    found
}

/// A rule that is tried again on the server.
struct RuleOnServer<'j, 'p> {
    rule: &'j Rule<'p>,
    head: &'j RuleHead<'p>,
    own: &'j Submit<'p>,
    /// The earlier layers whose `set` this rule overrides: the head of each such rule, or `None`
    /// for the profile's files.
    overridden: Vec<Option<&'j RuleHead<'p>>>,
}

impl RuleOnServer<'_, '_> {
    /// Whether this rule protects the job from other layers, by `stop` or by overriding their
    /// `set`. If `test` no longer let the rule match on the server, those layers would change the
    /// job.
    fn shields_job(&self, test: &Test) -> bool {
        self.head.stop || self.overridden.iter().any(|&earlier| !requires(earlier, test))
    }

    /// Returns a warning if the addition may make this rule refuse or change the job.
    fn objection(&self, addition: &Addition, empty_job: &Job, sampler: &Sampler) -> Option<Error> {
        let is_own = addition.head.is_some_and(|head| std::ptr::eq(head, self.head));
        let acts = !is_own && (self.rule.refusal().is_some() || self.own.first_setting().is_some());
        let conditions = [(&self.head.when, true), (&self.head.unless, false)];
        let mut tests = conditions.into_iter().flat_map(|(condition, matches_if)| {
            condition.iter().flat_map(|it| it.tests()).map(move |test| (test, matches_if))
        });
        let tested = tests.find(|&(test, matches_if)| {
            acts && addition.may_flip(test, matches_if, empty_job, sampler)
                || self.shields_job(test)
                    && addition.may_flip(test, !matches_if, empty_job, sampler)
        });
        let computed = || {
            let is_added = |fact: Fact| addition.affects(fact, empty_job, sampler);
            self.own.set.iter().find_map(|entry| unstable_input(entry, is_own, &is_added))
        };
        let fact = tested.map(|(test, _)| test.fact).or_else(computed)?;
        let verb = if self.rule.refusal().is_some() { "refuse" } else { "change" };
        let cause = format!(
            "on the server, this rule may {verb} a job that a link has let through: \
             it uses `{fact}`, which the link has changed by then, at {}",
            addition.at
        );
        let fix =
            "add via = \"link\" to its `when`, or write it so that it accepts the link's result";
        Some(Error::new(cause).at(self.rule.at).relabel(|_| self.rule.label()).fix(fix))
    }
}

/// Whether a rule matches only the jobs that pass this test.
fn requires(head: Option<&RuleHead>, test: &Test) -> bool {
    let implies =
        |own: &Test| own.implies(test) || own.fact == test.fact && own.text() == test.text();
    head.is_some_and(|head| when_tables(head).iter().all(|table| table.iter().any(implies)))
}

/// Returns a fact that the entry's `${{ }}` reads and that the link has changed, so that the server
/// may compute another value. `is_own` says that the entry's own rule made that change.
fn unstable_input<'e>(
    entry: &'e ValueEntry,
    is_own: bool,
    is_added: &dyn Fn(Fact) -> bool,
) -> Option<Fact<'e>> {
    let EntryValue::Computed { template, .. } = &entry.value else { return None };
    let (mut rest, own_fact) = (&*template.text, Fact::Job(entry.key.fact()));
    while let Ok(Some((before, inside, after))) = template::split(rest, Usage::Value) {
        let parsed = expression::parse(inside).ok()?;
        let apply = |amount: f64| {
            let value_of = |fact| {
                Ok::<_, ()>(Some(FactValue::Number(if fact == own_fact { amount } else { 2.0 })))
            };
            if let Ok(Some(FactValue::Number(result))) = parsed.evaluate(&value_of) {
                result
            } else {
                amount
            }
        };
        // A cap such as `min(time, 7d)` leaves its own result as it is.
        let is_cap = is_own
            && before.is_empty()
            && after.is_empty()
            && parsed.measure != Measure::Text
            && SAMPLE_AMOUNTS.into_iter().all(|amount| apply(apply(amount)) == apply(amount));
        let is_unstable = |&fact: &Fact| is_added(fact) && !(is_cap && fact == own_fact);
        if let Some(fact) = parsed.facts.iter().copied().find(is_unstable) {
            return Some(fact);
        }
        rest = after;
    }
    None
}

impl Addition<'_, '_> {
    /// Whether the addition may flip the result of `test` to `answer`. `empty_job` is the sample
    /// job without any addition.
    fn may_flip(&self, test: &Test, answer: bool, empty_job: &Job, sampler: &Sampler) -> bool {
        let Submit { set, defaults, .. } = &*self.settings.submit;
        let gives = |job| {
            let job = JobState::Component { facts: sampler.facts(job), values: &[] };
            let truth = Subject { caller: sampler.caller, job }.passes(test);
            truth.is_ok_and(|truth| truth == if answer { Truth::Yes } else { Truth::No })
        };
        let is_computed = |entry: &ValueEntry| matches!(entry.value, EntryValue::Computed { .. });
        // One sample cannot stand for every result of a `${{ }}`, nor for every input of a tested
        // expression. In those cases the test is assumed to flip.
        let is_any_value = test.expression.is_some() || set.iter().chain(defaults).any(is_computed);
        // A default is given only to a job that lacks the value, as `empty_job` does.
        let is_default = set.is_empty() && !defaults.is_empty() && self.settings.args.is_empty();
        test.facts().iter().any(|&fact| self.affects(fact, empty_job, sampler))
            && !(answer && requires(self.head, test))
            && (is_any_value || gives(&self.job) && !(is_default && gives(empty_job)))
    }

    /// Whether the addition may give the fact another value.
    fn affects(&self, fact: Fact, empty_job: &Job, sampler: &Sampler) -> bool {
        let Fact::Job(fact) = fact else { return false };
        let value_in = |job| sampler.facts(job).get(fact).ok();
        self.settings.submit.set.iter().any(|entry| entry.key.fact() == fact)
            || fact != JobFact::ScriptLine && value_in(empty_job) != value_in(&self.job)
    }
}

impl<'p> Sampler<'p> {
    fn settings_of(&self, rule: &Rule<'p>) -> Settings<'p> {
        let mut settings = self.bare.clone();
        settings.add_rule(rule, LAST_FILE_LAYER + 1);
        settings
    }

    /// Returns the addition of a layer's constraint and licences, if it has any. No rule sees
    /// those, because a link merges them after the last rule.
    fn constraint_and_licenses<'a>(
        &self,
        submit: &Submit<'p>,
        head: Option<&'a RuleHead<'p>>,
    ) -> Option<Addition<'a, 'p>> {
        let mut settings = self.bare.clone();
        settings.submit.constraint = submit.constraint.clone();
        settings.submit.licenses = submit.licenses.clone();
        let at = settings.submit.first_setting()?;
        Some(Addition { at, head, job: self.job(&settings)?, settings, blind_rules: usize::MAX })
    }

    /// Returns the addition of the other settings of the rule at `index`. `own` is the result of
    /// `settings_of`.
    fn values<'a>(
        &self,
        mut own: Settings<'p>,
        index: usize,
        rule: &Rule<'p>,
        head: &'a RuleHead<'p>,
    ) -> Option<Addition<'a, 'p>> {
        let submit = &mut *own.submit;
        (submit.constraint, submit.licenses) = Default::default();
        for entry in submit.set.iter_mut().chain(&mut submit.defaults) {
            if let EntryValue::Computed { value, .. } = &mut entry.value {
                *value = Some("2".into());
            }
        }
        let job = self.job(&own)?;
        Some(Addition { at: rule.at, head: Some(head), job, settings: own, blind_rules: index + 1 })
    }

    fn job(&self, settings: &Settings<'p>) -> Option<Job> {
        let Self { call, caller, profile, .. } = *self;
        let settings = Box::new(settings.clone());
        let evaluation = policy::evaluate(profile, settings, &[], call, caller, &mut SampleSource);
        evaluation.verdict.ok()?.final_job()
    }

    fn facts<'f>(&'f self, job: &'f Job) -> Facts<'f> {
        Facts { job, component: 0, settings: &self.bare, caller: self.caller }
    }
}
