//! `evaluate`: tries the rules from the top, and then decides what becomes of the call.

use std::rc::Rc;

use super::call::{Call, CallSource, Need, Purpose, Reading};
use super::conditions::{JobState, Subject, Truth, add_callers_rules};
use super::draft::Draft;
use super::evaluation::{Accepted, Evaluation, Notice, RuleOutcome, RuleResult, UsersJob};
use super::role::{Role, program_name};
use super::site_args::SiteArgs;
use super::submit::{self, parse_conflict};
use crate::base::bytes::{Bytes, show, show_lines};
use crate::base::error::{Error, ErrorKind, Result};
use crate::grammar::ParseError;
use crate::job::{Caller, Facts, Job, JobKind, Reasons, Request};
use crate::profile::fact::Fact;
use crate::profile::{Profile, Rule, RuleHead, Settings};

/// Decides what becomes of one call under a profile.
///
/// `settings` are those of the profile's files for the call's command, and `rules` are the rules to
/// try on top of them. They are passed in so that `replay` can parse the rules once for a whole
/// log, and `doctor` can try settings of its own.
pub fn evaluate<'p>(
    profile: &'p Profile<'p>,
    settings: Settings<'p>,
    rules: &[(Rule<'p>, RuleHead<'p>)],
    call: Call<'p>,
    caller: &dyn Caller,
    source: &mut dyn CallSource<'p>,
) -> Evaluation<'p> {
    let program = program_name(&settings, call.command, call.env);
    let mut evaluator = Evaluator {
        draft: Draft::new(settings, program, call, caller),
        source,
        results: Vec::new(),
        notices: Vec::new(),
        may_be_refused: false,
        is_incomplete: false,
    };
    let tried = if rules.is_empty() { Ok(()) } else { evaluator.try_rules(rules) };
    let verdict = tried.and_then(|()| evaluator.decide(profile));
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

/// The state of one evaluation.
struct Evaluator<'e, 'p> {
    draft: Draft<'e, 'p>,
    source: &'e mut dyn CallSource<'p>,
    results: Vec<RuleResult<'p>>,
    notices: Vec<Notice>,
    /// Whether a rule that refuses may have matched, for all that the source knows.
    may_be_refused: bool,
    /// Whether the source lacked something on which the rest of the evaluation depends.
    is_incomplete: bool,
}

impl<'p> Evaluator<'_, 'p> {
    #[inline(never)]
    fn try_rules(&mut self, rules: &[(Rule<'p>, RuleHead<'p>)]) -> Result<()> {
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
        let mut stops = Ok(false);
        for (rule, head) in rules {
            let why = String::new();
            self.results.push(RuleResult { at: rule.at, outcome: RuleOutcome::NotReached, why });
            if matches!(stops, Ok(false)) {
                stops = self.try_rule(rule, head);
            }
        }
        stops.map(drop)
    }

    /// Tries one rule, and follows it if it matches. Returns whether the later rules are skipped.
    fn try_rule(&mut self, rule: &Rule<'p>, head: &RuleHead<'p>) -> Result<bool> {
        // The request is parsed only if the cheaper tests leave the answer open.
        let needs_job = head.tests_job() || head.facts().any(|fact| fact == Fact::Submits);
        let state = if needs_job { JobState::NotParsed } else { JobState::Absent };
        let mut truth = self.test(rule, head, state)?;
        let mut matched = None;
        if needs_job && truth != Truth::No {
            truth = match self.current_job().map_err(|error| error.at(rule.at))? {
                Ok(job) => {
                    let truths = self.test_components(rule, head, &job)?;
                    let passes = truths.iter().map(|&truth| truth == Truth::Yes);
                    matched = head.tests_job().then(|| passes.collect::<Vec<_>>());
                    truths.into_iter().max().expect("a job has a component")
                }
                Err(JobState::Absent) if head.tests_job() => {
                    self.record(RuleOutcome::NoJob, String::new());
                    return Ok(false);
                }
                Err(state) => self.test(rule, head, state)?,
            };
        }
        match truth {
            Truth::Yes => self.follow(rule, head, matched.as_deref()).inspect_err(|_| {
                self.results.last_mut().expect("the rule was tried").outcome = RuleOutcome::Refused
            }),
            Truth::No => Ok(false),
            Truth::Unknown => {
                self.may_be_refused |= rule.refusal().is_some();
                // After any other setting, the later rules would see one job or another.
                self.is_incomplete |= !rule.only_refuses_or_warns();
                Ok(self.is_incomplete)
            }
        }
    }

    /// Tests a rule on each component, and records the result of the first that comes closest to
    /// matching.
    fn test_components(&mut self, rule: &Rule, head: &RuleHead, job: &Job) -> Result<Vec<Truth>> {
        let Draft { settings, caller, values, call, .. } = &self.draft;
        let subjects: Vec<Subject> = Facts::of_each_component(job, settings, *caller)
            .map(|facts| Subject { caller: *caller, job: JobState::Component { facts, values } })
            .collect();
        let truths = subjects.iter().map(|it| it.matches(head)).collect::<Result<Vec<_>>>()?;
        let closest = subjects.iter().zip(&truths).rev().max_by_key(|(_, truth)| **truth);
        let (subject, &truth) = closest.expect("a job has a component");
        let why = subject.explanation(rule, head, truth, call.wants_reasons);
        self.record(truth.into(), why);
        Ok(truths)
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

    /// Does what a rule that has matched says. Returns whether the later rules are skipped.
    fn follow(
        &mut self,
        rule: &Rule<'p>,
        head: &RuleHead<'p>,
        matched: Option<&[bool]>,
    ) -> Result<bool> {
        if let Some(message) = rule.refusal() {
            let facts = self.results.last().map_or("", |result| &result.why);
            return Err(refusal(self.draft.call, &message.text, facts).at(rule.at));
        }
        self.draft.add_layer(rule, matched);
        if let Some(warning) = &head.warn {
            self.notices.push(Notice::warning(&warning.text));
        }
        let Some(hook) = &head.hook else { return Ok(head.stop) };

        let by_hook = |error: Error| error.kind(ErrorKind::Hook);
        let output = match self.current_job().map_err(|error| error.at(rule.at))? {
            Ok(job) => {
                let Draft { settings, caller, .. } = &self.draft;
                let facts: Vec<_> = Facts::of_each_component(&job, settings, *caller).collect();
                self.source.run_hook(&hook.value, hook.at, &facts).map_err(by_hook)?
            }
            Err(JobState::Unknown) => None,
            Err(_) => return Ok(head.stop),
        };
        let Some(output) = output else {
            self.record(RuleOutcome::Unknown, String::new());
            self.is_incomplete = true;
            return Ok(true);
        };
        if !output.stderr.is_empty() {
            self.notices.push(Notice::FromHook(output.stderr));
        }
        let Some(layer) = output.layer else { return Ok(head.stop) };
        Ok(self.follow(&layer, &layer.head(), matched).map_err(by_hook)? || head.stop)
    }

    /// Returns the job as the layers so far leave it, or else the state that tests see instead.
    fn current_job(&mut self) -> Result<Result<Rc<Job>, JobState<'static>>> {
        let draft = &mut self.draft;
        let program = draft.program.clone();
        let role = Role::of(&draft.settings, draft.call.command, &program);
        let Some(grammar) = role.job_grammar() else {
            role.check_that_it_is_no_scheduler()?;
            return Ok(Err(JobState::Absent));
        };
        let why = match draft.request(grammar, self.source, Need::Decision)? {
            Ok(request) if request.kind == JobKind::Step => return Ok(Err(JobState::Absent)),
            Ok(_) => return draft.job(grammar).map(Ok),
            Err(why) => why.clone(),
        };
        match why {
            ParseError::NotRecorded => Ok(Err(JobState::Unknown)),
            ParseError::Failed(error) => Err(error),
            // A client in a container may find a script that cannot be seen from here.
            ParseError::MissingScript(error) if draft.runs_through_target() => Err(error),
            why => match parse_conflict(why, role) {
                // A step is no job, so no rule of a job is lost if it cannot be parsed.
                Some(conflict)
                    if !role.is_step(draft.env(grammar)?)
                        && !draft.settings.submit.keeps_user() =>
                {
                    Err(conflict.kind(ErrorKind::Conflict))
                }
                _ => Ok(Err(JobState::Absent)),
            },
        }
    }

    /// Applies the final settings, once all rules have been tried.
    fn decide(&mut self, profile: &'p Profile<'p>) -> Result<Accepted<'p>> {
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
            role.check_that_no_setting_is_lost(&draft.settings)?;
        }
        draft.set_program(program.clone());
        if role.job_grammar().is_some() {
            let source = &mut *self.source;
            let stage =
                submit::FinalStage { profile, draft, source, role, forwarding, records_job };
            self.is_incomplete |= !stage.decide(&mut accepted)?;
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
        let role = Role::of(&draft.settings, draft.call.command, &draft.program);
        let Some(grammar) = role.job_grammar() else {
            let is_known = role.check_that_it_is_no_scheduler().is_ok();
            return if is_known { UsersJob::None } else { UsersJob::Unknown };
        };
        let (variables, is_step) =
            (grammar.variables_in(draft.call.env), role.is_step(draft.call.env));
        match draft.request(grammar, self.source, need) {
            Ok(Ok(request)) if request.kind == JobKind::Step => UsersJob::None,
            Ok(Ok(request)) => {
                let request = Request { variables, ..request.without_site_args() };
                UsersJob::Known(Job::merge(grammar, request))
            }
            Ok(Err(ParseError::NoJob | ParseError::Rejected | ParseError::MissingScript(_))) => {
                UsersJob::None
            }
            _ if is_step => UsersJob::None,
            _ => UsersJob::Unknown,
        }
    }
}

#[cold]
fn refusal(call: Call, message: &str, facts: &str) -> Error {
    let command = show(call.command.file_name());
    let message = show_lines(message.trim_end().as_bytes());
    let facts = if facts.is_empty() { String::new() } else { format!(" ({facts})") };
    Error::new(format!("{command} is refused: {message}{facts}")).kind(ErrorKind::Rule)
}
