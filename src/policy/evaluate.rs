//! `evaluate`: tries the rules from the top, and then decides what becomes of the call.

use std::rc::Rc;

use super::call::{Call, CallSource, HookOutput, Need, Purpose, Reading};
use super::compute::{self, ComputedValues};
use super::conditions::{JobState, Subject, Truth, add_callers_rules};
use super::draft::Draft;
use super::dry_run;
use super::evaluation::{Accepted, Evaluation, Notice, RuleOutcome, RuleResult, UsersJob};
use super::role::{Role, program_name};
use super::site_args::SiteArgs;
use super::submit::{self, parse_conflict, settle_conflict};
use crate::base::bytes::{Bytes, show, show_lines};
use crate::base::error::{Error, ErrorKind, Result};
use crate::grammar::ParseError;
use crate::job::{Caller, Facts, Job, JobKind, Reasons, Request, Semantics};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Computed, ParsedRule, Profile, Rule, RuleHead, Settings, Text, rule_label};

/// Decides what becomes of one call under a profile.
///
/// `settings` are those of the profile's files for the call's command, and `rules` are the rules to
/// try on top of them. They are passed in so that `replay` can parse the rules once for a whole
/// log, and `doctor` can try settings of its own.
pub fn evaluate<'p>(
    profile: &'p Profile<'p>,
    settings: Box<Settings<'p>>,
    rules: &[ParsedRule<'p>],
    call: Call<'p>,
    caller: &dyn Caller,
    source: &mut dyn CallSource<'p>,
) -> Evaluation<'p> {
    let mut evaluator = Evaluator {
        draft: Draft::new(settings, call, caller),
        source,
        results: Vec::new(),
        notices: Vec::new(),
        is_stopped: false,
        is_job_unknown: false,
        may_be_refused: false,
        is_incomplete: false,
    };
    let tried = if rules.is_empty() { Ok(()) } else { evaluator.try_rules(rules) };
    let verdict = tried.and_then(|()| evaluator.finish(profile));
    let users_job = if evaluator.records_job() {
        evaluator.users_job(if verdict.is_ok() { Need::Record } else { Need::RecordOfRefusal })
    } else {
        UsersJob::Unknown
    };
    let Evaluator { draft, results, notices, may_be_refused, is_incomplete, .. } = evaluator;
    Evaluation {
        settings: draft.settings,
        layers: draft.layers,
        rule_results: results,
        notices,
        users_job,
        is_certain: !(is_incomplete || may_be_refused && verdict.is_ok()),
        verdict,
    }
}

/// The state of one call of `evaluate`.
///
/// The evaluator goes through the rules, and keeps their results. What the rules do to the settings
/// and to the job is kept in its `Draft`.
struct Evaluator<'e, 'p> {
    draft: Draft<'e, 'p>,
    source: &'e mut dyn CallSource<'p>,
    results: Vec<RuleResult<'p>>,
    notices: Vec<Notice>,
    /// Whether the remaining rules are skipped.
    is_stopped: bool,
    /// Whether the source cannot tell if the call creates a job.
    is_job_unknown: bool,
    /// Whether the test of some rule that refuses was unknown.
    may_be_refused: bool,
    /// Whether the source lacked something on which the rest of the evaluation depends.
    is_incomplete: bool,
}

/// What a rule has matched.
struct Match {
    /// The job as the rule's tests saw it, if the rule needed one.
    job: Option<Rc<Job>>,
    /// For a rule that tests a heterogeneous job, whether each component passed. Otherwise empty.
    components: Vec<bool>,
}

impl Match {
    fn first_component(&self) -> usize {
        self.components.iter().position(|&has_matched| has_matched).unwrap_or(0)
    }
}

impl<'p> Evaluator<'_, 'p> {
    #[inline(never)]
    fn try_rules(&mut self, rules: &[ParsedRule<'p>]) -> Result<()> {
        let (call, caller) = (self.draft.call, self.draft.caller);
        if !call.obeys_rules() {
            // The program must still be found where the rules would have put it.
            let says_where = |rule: &Rule| {
                rule.has("target") || rule.has("remote") || call.is_bypassed() && rule.has("env")
            };
            return add_callers_rules(&mut self.draft.settings, rules, caller, says_where);
        }
        // The target decides how the request is parsed, even if only a later rule gives it.
        if rules.iter().any(|(rule, _)| rule.has("target")) {
            let mut ahead = self.draft.settings.clone();
            add_callers_rules(&mut ahead, rules, caller, |rule| rule.has("target"))?;
            self.draft.set_program(program_name(&ahead, call.command, call.env));
        }

        self.results.reserve_exact(rules.len());
        let mut verdict = Ok(());
        for (rule, head) in rules {
            let (at, name, why) = (rule.at, head.name.as_ref().and(rule.name()), String::new());
            self.results.push(RuleResult { at, name, outcome: RuleOutcome::NotReached, why });
            if self.is_stopped || verdict.is_err() && !call.tries_every_rule {
                continue;
            }
            // What is unknown about a later rule does not make an earlier refusal less certain.
            let was_incomplete = self.is_incomplete;
            let tried = self.try_rule(rule, head);
            if verdict.is_err() {
                self.is_incomplete = was_incomplete;
            }
            let Err(refusal) = tried else { continue };
            if head.dry_run {
                self.warn_of_dry_refusal(rule, head, &refusal);
            } else if verdict.is_ok() {
                self.set_outcome(RuleOutcome::Refused);
                verdict = Err(refusal.relabel(|place| rule_label(place, name)));
                continue;
            }
            self.set_outcome(RuleOutcome::WouldRefuse);
        }
        verdict
    }

    /// Tries one rule, and applies it if it matches.
    fn try_rule(&mut self, rule: &Rule<'p>, head: &RuleHead<'p>) -> Result<()> {
        // The request is parsed only if the cheaper tests leave the answer open.
        let needs_job = head.tests_job() || head.facts().any(|fact| fact == Fact::Submits);
        let state = if needs_job { JobState::NotParsed } else { JobState::Absent };
        let mut truth = self.test(rule, head, state)?;
        let (mut job, mut of_components) = (None, Vec::new());
        if needs_job && truth != Truth::No {
            job = self.current_job().map_err(|error| error.at(rule.at))?;
            truth = match &job {
                Some(job) => self.test_components(rule, head, job, &mut of_components)?,
                None if self.is_job_unknown => self.test(rule, head, JobState::Unknown)?,
                None if head.tests_job() => {
                    self.record(RuleOutcome::NoJob, String::new());
                    return Ok(());
                }
                None => self.test(rule, head, JobState::Absent)?,
            };
        }
        if truth == Truth::Yes && head.has_expressions && !self.knows_values(rule, head, &job) {
            truth = Truth::Unknown;
            self.set_outcome(RuleOutcome::Unknown);
        }
        if !head.dry_run && (truth == Truth::Unknown || of_components.contains(&Truth::Unknown)) {
            self.may_be_refused |= rule.refusal().is_some();
            // If the rule has settings, the job that later rules would see is unknown too.
            self.is_incomplete |= !rule.only_refuses_or_warns();
            self.is_stopped |= self.is_incomplete;
        }
        if truth != Truth::Yes {
            return Ok(());
        }
        // A computed value is spelled for the job's scheduler, even if it names no fact of the job.
        if !needs_job && head.has_expressions && rule.has("submit") {
            job = self.current_job().map_err(|error| error.at(rule.at))?;
        }
        let components = of_components.iter().map(|&it| it == Truth::Yes).collect();
        self.apply_rule(rule, head, &Match { job, components })
    }

    /// Whether the source knows the facts from which a rule computes its values. A message can do
    /// without its facts, but not without knowing whether there is a job.
    #[inline(never)]
    fn knows_values(&self, rule: &Rule, head: &RuleHead, job: &Option<Rc<Job>>) -> bool {
        let knows = |subject: Subject| subject.knows_all(head.facts_in_texts());
        (job.is_some() || !head.tests_job())
            && (rule.only_refuses_or_warns() || self.subjects(job).into_iter().all(knows))
    }

    /// Returns one subject for each component of the job, or one for the caller if there is no job.
    fn subjects<'s>(&'s self, job: &'s Option<Rc<Job>>) -> Vec<Subject<'s>> {
        let Draft { settings, caller, values, .. } = &self.draft;
        let subject = |job| Subject { caller: *caller, job };
        let Some(job) = job else { return vec![subject(JobState::Absent)] };
        let components = Facts::of_each_component(job, settings, *caller);
        components.map(|facts| subject(JobState::Component { facts, values })).collect()
    }

    /// Tests a rule on each component, and records and returns the best answer. If the components
    /// of a heterogeneous job may differ in their answers, `of_components` gets each of them.
    fn test_components(
        &mut self,
        rule: &Rule,
        head: &RuleHead,
        job: &Job,
        of_components: &mut Vec<Truth>,
    ) -> Result<Truth> {
        let Draft { settings, caller, values, call, .. } = &self.draft;
        let mut best: Option<(Subject, Truth)> = None;
        for facts in Facts::of_each_component(job, settings, *caller) {
            let subject = Subject { caller: *caller, job: JobState::Component { facts, values } };
            let mut truth = subject.matches(head)?;
            if truth == Truth::Unknown
                && let Some(conflict) = subject.unreadable_conflict(head)
            {
                // Under `keep-user`, the job goes on without the rule.
                settle_conflict(conflict, settings, &mut Reasons::unwanted())?;
                truth = Truth::No;
            }
            if job.own.len() > 1 && head.tests_job() {
                of_components.push(truth);
            }
            best = best.filter(|(_, earlier)| *earlier >= truth).or(Some((subject, truth)));
        }
        let (subject, truth) = best.expect("a job has a component");
        let why = subject.explanation(rule, head, truth, call.wants_reasons);
        self.record(truth.into(), why);
        Ok(truth)
    }

    /// Tests a rule without a job, and records the result.
    fn test(&mut self, rule: &Rule, head: &RuleHead, job: JobState) -> Result<Truth> {
        let subject = Subject { caller: self.draft.caller, job };
        let truth = subject.matches(head)?;
        let why = subject.explanation(rule, head, truth, self.draft.call.wants_reasons);
        self.record(truth.into(), why);
        Ok(truth)
    }

    fn record(&mut self, outcome: RuleOutcome, why: String) {
        let result = self.results.last_mut().expect("a rule is being tried");
        (result.outcome, result.why) = (outcome, why);
    }

    fn set_outcome(&mut self, outcome: RuleOutcome) {
        self.results.last_mut().expect("a rule is being tried").outcome = outcome;
    }

    /// Returns the facts because of which the current rule has matched, in brackets.
    fn deciding_facts(&self) -> String {
        let facts = self.results.last().map_or("", |result| &result.why);
        if facts.is_empty() { String::new() } else { format!(" ({facts})") }
    }

    /// Returns a rule's message, with its expressions worked out for the first component that
    /// matched.
    fn message(&self, text: &Text, head: &RuleHead, matched: &Match) -> Result<String> {
        if !head.has_expressions {
            return Ok(text.text.to_string());
        }
        compute::message(text, &self.subjects(&matched.job)[matched.first_component()])
    }

    /// Works out the rule's computed values for each component, or once if it treats all alike. Also
    /// returns the conflicts that this has met.
    #[inline(never)]
    fn compute(&self, rule: &Rule, matched: &Match) -> Result<(Vec<Computed>, Vec<Error>)> {
        let semantics = self.draft.role().job_grammar().map(|it| it as &dyn Semantics);
        let (mut all, mut conflicts) = (Vec::new(), Vec::new());
        let subjects = self.subjects(&matched.job);
        for (index, subject) in subjects.iter().enumerate().take(matched.components.len().max(1)) {
            let mut computed = match matched.components.get(index) {
                Some(false) => ComputedValues::default(),
                _ => compute::values(rule, subject, &self.draft.settings, semantics)?,
            };
            all.push(computed.values);
            conflicts.append(&mut computed.conflicts);
        }
        Ok((all, conflicts))
    }

    /// Whether the caller gets to see the rule's warning, or the warning of its dry run.
    fn is_warned(&self, head: &RuleHead) -> bool {
        head.warn.as_ref().is_none_or(|warning| !warning.needs_terminal)
            || self.draft.caller.fact(Fact::Terminal) == Some(FactValue::Switch(true))
    }

    #[cold]
    fn warn_of_dry_run(&mut self, rule: &Rule, head: &RuleHead, would: &str) {
        if self.is_warned(head) {
            let text = format!("{}: in this dry run, the rule would {would}", rule.label());
            self.notices.push(Notice::warning(&text));
        }
    }

    #[cold]
    fn warn_of_dry_refusal(&mut self, rule: &Rule, head: &RuleHead, refusal: &Error) {
        let cause = &refusal.details().cause;
        self.warn_of_dry_run(rule, head, &format!("end the call with: {cause}"));
    }

    /// Does what a rule that has matched says. An error is its refusal, which under `dry_run` is left
    /// to the caller to turn into a warning.
    fn apply_rule(&mut self, rule: &Rule<'p>, head: &RuleHead<'p>, matched: &Match) -> Result<()> {
        if let Some(message) = rule.refusal() {
            let message = self.message(&message, head, matched)?;
            return Err(refusal(self.draft.call, &message, &self.deciding_facts()).at(rule.at));
        }
        let warning = head.warn.as_ref().map(|it| self.message(&it.text, head, matched));
        let warning = warning.transpose()?;
        let (computed, conflicts) =
            if head.has_expressions { self.compute(rule, matched)? } else { Default::default() };
        if !head.dry_run {
            self.draft.add_layer(rule, &matched.components, &computed);
        }
        for conflict in conflicts {
            settle_conflict(conflict, &self.draft.settings, &mut Reasons::unwanted())?;
        }
        if head.dry_run {
            let none = Computed::default();
            let computed = computed.get(matched.first_component()).unwrap_or(&none);
            let effects = dry_run::effects(rule, head, computed, warning.as_deref());
            if !effects.is_empty() {
                let would = effects.join(", and ") + &self.deciding_facts();
                self.warn_of_dry_run(rule, head, &would);
            }
            self.set_outcome(RuleOutcome::WouldApply);
            return Ok(());
        }
        self.is_stopped |= head.stop;
        if let Some(text) = warning.filter(|_| self.is_warned(head)) {
            let name = rule.name().map(|name| format!(" (rule {name})")).unwrap_or_default();
            self.notices.push(Notice::warning(&(text + &name)));
        }
        let Some(hook) = &head.hook else { return Ok(()) };

        let by_hook = |error: Error| error.kind(ErrorKind::Hook);
        let output = match self.current_job().map_err(|error| error.at(rule.at))? {
            Some(job) => {
                let Draft { settings, caller, .. } = &self.draft;
                let facts: Vec<_> = Facts::of_each_component(&job, settings, *caller).collect();
                self.source.run_hook(&hook.value, hook.at, &facts).map_err(by_hook)?
            }
            None if self.is_job_unknown => None,
            None => return Ok(()),
        };
        let Some(HookOutput { layer, stderr }) = output else {
            self.record(RuleOutcome::Unknown, String::new());
            (self.is_incomplete, self.is_stopped) = (true, true);
            return Ok(());
        };
        if !stderr.is_empty() {
            self.notices.push(Notice::FromHook(stderr));
        }
        layer.map_or(Ok(()), |it| self.apply_rule(&it, &it.head(), matched).map_err(by_hook))
    }

    /// Returns the job as the layers so far leave it. There is none if the call creates no job, or
    /// if the source cannot tell, in which case `is_job_unknown` is set.
    fn current_job(&mut self) -> Result<Option<Rc<Job>>> {
        let draft = &mut self.draft;
        let Some(grammar) = draft.job_grammar()? else { return Ok(None) };
        let why = match draft.request(grammar, self.source, Need::Decision)? {
            Ok(request) if request.kind == JobKind::Step => return Ok(None),
            Ok(_) => return draft.job(grammar).map(Some),
            Err(why) => why.clone(),
        };
        self.is_job_unknown = matches!(why, ParseError::NotRecorded);
        match why {
            // A client in a container may find a script that cannot be seen from here.
            ParseError::MissingScript(error) if draft.has_target_args() => return Err(error),
            ParseError::Failed(error) => return Err(error),
            _ => {}
        }
        // Rules about jobs never apply to a step, so a step that cannot be parsed is let through.
        let env = draft.env(grammar)?.clone();
        let role = draft.role();
        if let Some(conflict) = parse_conflict(why, role).filter(|_| !role.is_step(&env)) {
            settle_conflict(conflict, &draft.settings, &mut Reasons::unwanted())?;
        }
        Ok(None)
    }

    /// Applies the final settings, once all rules have been tried.
    fn finish(&mut self, profile: &'p Profile<'p>) -> Result<Accepted<'p>> {
        let (records_job, draft) = (self.records_job(), &mut self.draft);
        let call = draft.call;
        let is_bypassed = call.is_bypassed();
        if is_bypassed {
            draft.settings.submit = Default::default();
        } else if let Some(message) = &draft.settings.refuse {
            let cause = format!("{} is refused: {}", show(call.command), message.text.trim_end());
            return Err(message.error(cause).kind(ErrorKind::Rule));
        }
        let program = program_name(&draft.settings, call.command, call.env);
        let role = Role::of(&draft.settings, call.command, &program);

        let mut reasons = Reasons::new(call.wants_reasons);
        let forwarding = self.source.prepare(&draft.settings, role, &mut reasons)?;
        let site_args = SiteArgs::of(&draft.settings, call, draft.caller.expander(), &mut reasons)?;
        let mut accepted = Accepted { site_args, reasons, ..Accepted::default() };
        if role.launcher.is_none() && !is_bypassed {
            role.reject_ignored_settings(&draft.settings)?;
        }
        draft.set_program(program.clone());
        if role.job_grammar().is_some() {
            let source = &mut *self.source;
            let stage =
                submit::FinalStage { profile, draft, source, role, forwarding, records_job };
            self.is_incomplete |= stage.apply(&mut accepted)? == Truth::Unknown;
        }
        Ok(accepted)
    }

    /// Whether the job is wanted for the log or for a report, whatever becomes of it.
    fn records_job(&self) -> bool {
        let (call, settings) = (self.draft.call, &self.draft.settings);
        (call.purpose == Purpose::Report || settings.log.is_on())
            && call.reading != Reading::Nothing
            && call.obeys_rules()
    }

    /// Returns the job as the user asked for it, without anything that the profile adds.
    #[inline(never)]
    fn users_job(&mut self, need: Need) -> UsersJob {
        let draft = &mut self.draft;
        let grammar = match draft.job_grammar() {
            Ok(Some(grammar)) => grammar,
            Ok(None) => return UsersJob::None,
            Err(_) => return UsersJob::Unknown,
        };
        let env = draft.call.env;
        match draft.request(grammar, self.source, need) {
            Ok(Ok(request)) if request.kind == JobKind::Step => UsersJob::None,
            Ok(Ok(request)) => {
                let variables = grammar.variables_in(env);
                let request = Request { variables, ..request.without_site_args() };
                UsersJob::Known(Job::merge(grammar, request))
            }
            Ok(Err(ParseError::NoJob | ParseError::Rejected | ParseError::MissingScript(_))) => {
                UsersJob::None
            }
            _ => match self.draft.role().is_step(env) {
                true => UsersJob::None,
                false => UsersJob::Unknown,
            },
        }
    }
}

#[cold]
fn refusal(call: Call, message: &str, facts: &str) -> Error {
    let command = show(call.command.file_name());
    let message = show_lines(message.trim_end().as_bytes());
    Error::new(format!("{command} is refused: {message}{facts}")).kind(ErrorKind::Rule)
}
