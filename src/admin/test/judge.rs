//! Evaluates one case, and finds each way in which the result differs from what the case expects.

use std::env::set_current_dir;

use super::case::{Case, Refused};
use super::result::{ActingRule, CaseResult, Coverage, Failure, NamedPlace};
use super::source::{CaseCaller, CaseSource, scripts_of};
use crate::admin::as_server::DirectClient;
use crate::admin::explain::{facts_after_rules, notices};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Source;
use crate::grammar::ParseError;
use crate::job::{Facts, JobKind, ScriptState};
use crate::policy::{
    self, Accepted, Call, Evaluation, JobState, Purpose, Role, RuleOutcome, RuleResult, Subject,
};
use crate::profile::fact::Fact;
use crate::profile::{Condition, Expander, HookOutputs, Profile, Settings};
use crate::server::RuleHookRunner;

/// One case with its evaluation.
struct Evaluated<'e, 'p> {
    caller: &'e CaseCaller<'p>,
    profile: &'e Profile<'p>,
    evaluation: &'e Evaluation<'p>,
    parse_error: Option<&'e ParseError>,
    refusal_kind: Option<ErrorKind>,
}

/// Runs one case. An error means that the profile cannot be read, or that `gets` has a mistake.
pub fn run(case: &Case, profile: &Source, coverage: &mut Coverage) -> Result<CaseResult> {
    let args: Vec<&[u8]> = case.words[1..].iter().map(Word::as_slice).collect();
    let call = Call::new(&case.words[0], &args, &case.env);
    let call = Call { purpose: Purpose::Report, wants_reasons: true, ..call };
    // The paths of the profile's includes may depend on the case's variables.
    let profile = &call.read_profile(profile)?;
    let settings = Box::new(profile.settings(call.command.file_name()));
    let rules = settings.parsed_rules();
    let caller = &CaseCaller { case, expander: Expander::new(&case.env) };
    // In a dry run, a list that cannot be read would only cause a warning, and the case would pass.
    let dry_tests =
        rules.iter().filter(|(_, head)| head.dry_run).flat_map(|(_, head)| head.tests());
    for list in dry_tests.flat_map(|test| test.files()).filter(|it| !it.depends_on_caller()) {
        list.read(&caller.expander)?;
    }
    if rules.iter().any(|(_, head)| head.hook.is_some()) {
        // A hook starts in the case's directory, which need not exist on this machine.
        let entered = set_current_dir(case.cwd.as_path()).or_else(|_| set_current_dir("/"));
        entered.map_err(|error| Error::io("enter", "/".as_ref(), error))?;
    }
    if case.is_via_server {
        return run_on_server(caller, profile, coverage);
    }
    let hook_outputs = &HookOutputs::default();
    let source =
        &mut CaseSource::new(caller, call, RuleHookRunner::new(call, profile, hook_outputs));
    let evaluation = &policy::evaluate(profile, settings, &rules, call, caller, source);

    let refusal_kind = source.hooks.refusal_kind(evaluation);
    let parse_error = source.parse_error.as_ref();
    Evaluated { caller, profile, evaluation, parse_error, refusal_kind }.result(coverage)
}

/// Runs a case as the server's hook would, which judges each component of a heterogeneous job
/// alone. Returns the result for the first component that is refused. If none is, it returns that
/// for the first component which meets the case's expectations, or else for the very first.
fn run_on_server(
    caller: &CaseCaller,
    profile: &Profile,
    coverage: &mut Coverage,
) -> Result<CaseResult> {
    let case = caller.case;
    let scripts = &|| scripts_of(case);
    let client = DirectClient { profile, env: &case.env, reads_files: false, scripts };
    let (server, components) = match client.submit(&case.words, case.modifies.as_deref()) {
        Ok(submitted) => submitted,
        Err(why) => {
            let failure = Failure::new("a job for the server's hook", why.to_string());
            return Ok(CaseResult { failures: vec![failure], ..CaseResult::of(case) });
        }
    };
    let mut results = Vec::new();
    for job in &components {
        let result = server.judge(job, caller, profile, Purpose::Report, &case.env, |judged| {
            let (evaluation, refusal_kind) = (&judged.evaluation, judged.refusal_kind);
            Evaluated { caller, profile, evaluation, parse_error: None, refusal_kind }
                .result(coverage)
        })?;
        if result.refusal.is_some() {
            return Ok(result);
        }
        results.push(result);
    }
    Ok(results.remove(results.iter().position(CaseResult::has_passed).unwrap_or(0)))
}

impl<'p> Evaluated<'_, 'p> {
    fn result(&self, coverage: &mut Coverage) -> Result<CaseResult> {
        let acting: Vec<&RuleResult> = self.acting_rules().collect();
        coverage.add(self.profile, &acting);
        let acting_rule = |it: &&RuleResult| ActingRule {
            rule: NamedPlace::new(it.at, it.name),
            text: it.text(),
        };
        let refusal = self.evaluation.verdict.as_ref().err();
        Ok(CaseResult {
            failures: self.failures()?,
            refusal: refusal.map(ToString::to_string),
            refusal_kind: self.refusal_kind,
            warnings: if refusal.is_none() { notices(self.evaluation) } else { Vec::new() },
            rules: acting.iter().map(acting_rule).collect(),
            result: facts_after_rules(self.evaluation, self.caller),
            ..CaseResult::of(self.caller.case)
        })
    }

    /// Iterates over the rules that matched. A rule at which a fault or a conflict ended the call
    /// is recorded as `Refused` even if it did not match, so it is left out.
    fn acting_rules(&self) -> impl Iterator<Item = &RuleResult<'p>> {
        let is_by_rule = matches!(self.refusal_kind, Some(ErrorKind::Rule | ErrorKind::Hook));
        let matched = self.evaluation.rule_results.iter().filter(|result| result.has_matched());
        matched.filter(move |result| result.outcome != RuleOutcome::Refused || is_by_rule)
    }

    fn failures(&self) -> Result<Vec<Failure>> {
        let case = self.caller.case;
        if let Some(happened) = self.why_vacuous().or_else(|| self.wrong_verdict()) {
            return Ok(vec![Failure { expected: self.expected_verdict(), happened }]);
        }
        let Ok(accepted) = &self.evaluation.verdict else { return Ok(Vec::new()) };
        let mut failures = match &case.gets {
            Some(gets) => self.unmet_tests(gets, accepted)?,
            None => Vec::new(),
        };
        let warnings = notices(self.evaluation);
        match (case.warns, warnings.first()) {
            (Some(true), None) => failures.push(Failure::new("a warning", "there is none")),
            (Some(false), Some(first)) => {
                failures.push(Failure::new("no warning", format!("it warns: {first}")));
            }
            _ => {}
        }
        Ok(failures)
    }

    /// Returns why the case would test nothing, whatever the rules are: its command is not the
    /// profile's, the client would reject it, or its script is never read.
    fn why_vacuous(&self) -> Option<String> {
        let case = self.caller.case;
        let name = case.words[0].file_name();
        let job = self.evaluation.users_job.known();
        if !is_wrapped(name, self.profile, &self.evaluation.settings) {
            Some(format!("{} is none of the profile's commands", show(name)))
        } else if self.refusal_kind.is_none()
            && matches!(self.parse_error, Some(ParseError::Rejected))
        {
            Some(format!("{} itself would reject this call", show(name)))
        } else if case.script.is_some()
            && !case.is_via_server
            && job.is_some_and(|job| job.request.script == ScriptState::NotUsed)
        {
            Some(format!("this call of {} does not read the case's script", show(name)))
        } else {
            None
        }
    }

    fn expected_verdict(&self) -> String {
        let has_rule = |name| self.profile.all_rules().iter().any(|it| it.name() == Some(name));
        match self.caller.case.refused {
            Refused::No => "the call goes on".into(),
            Refused::Yes => "a refusal".into(),
            Refused::ByRule(name) if has_rule(name) => format!("a refusal by the rule {name}"),
            Refused::ByRule(name) => format!("a refusal by {name}, which is the name of no rule"),
        }
    }

    /// Says what became of the call, unless the case expects just that.
    fn wrong_verdict(&self) -> Option<String> {
        let expected = self.caller.case.refused;
        let (Err(refusal), Some(kind)) = (&self.evaluation.verdict, self.refusal_kind) else {
            return (expected != Refused::No).then(|| "the call goes on".into());
        };
        let refusing = self.acting_rules().find(|result| result.outcome == RuleOutcome::Refused);
        let is_expected = match expected {
            Refused::No => false,
            Refused::Yes => kind != ErrorKind::Fault,
            Refused::ByRule(name) => refusing.is_some_and(|result| result.name == Some(name)),
        };
        let what = match kind {
            ErrorKind::Rule => "a refusal",
            ErrorKind::Hook => "a hook's refusal",
            ErrorKind::Conflict => "a conflict",
            ErrorKind::Fault => "a fault of the profile",
        };
        (!is_expected).then(|| format!("{what}: {refusal}"))
    }

    /// As in a rule, a heterogeneous job passes the tests if one of its components passes them all.
    fn unmet_tests(&self, gets: &Condition, accepted: &Accepted) -> Result<Vec<Failure>> {
        let (caller, values) = (self.caller, &accepted.values);
        let job = accepted.final_job().filter(|job| job.request.kind != JobKind::Step);
        let states: Vec<JobState> = match &job {
            Some(job) => Facts::of_each_component(job, &self.evaluation.settings, caller)
                .map(|facts| JobState::Component { facts, values })
                .collect(),
            None => match self.parse_error {
                Some(ParseError::NoJob) | None if asks_only_if_it_submits(gets) => {
                    vec![JobState::Absent]
                }
                _ => return Ok(vec![Failure::new("a job, for `gets` to test", self.why_no_job())]),
            },
        };
        let mut failures = Vec::new();
        for (index, &job) in states.iter().enumerate() {
            let unmet = Subject { caller, job }.unmet_tests(gets)?;
            if unmet.is_empty() {
                return Ok(Vec::new());
            }
            let part = format!("in component {}, ", index + 1);
            let part = if states.len() > 1 { &part[..] } else { "" };
            failures.extend(unmet.into_iter().map(|(test, found)| {
                Failure::new(format!("{} = {}", test.fact, test.text()), format!("{part}{found}"))
            }));
        }
        Ok(failures)
    }

    fn why_no_job(&self) -> String {
        match self.parse_error {
            Some(ParseError::UnknownOption(name)) => {
                format!("the option {} is unknown", show(name))
            }
            Some(ParseError::Ambiguous(cause)) => (*cause).into(),
            Some(ParseError::Failed(error)) => error.to_string(),
            _ => "the call creates no job".into(),
        }
    }
}

fn asks_only_if_it_submits(gets: &Condition) -> bool {
    gets.tests().next().is_some() && gets.tests().all(|test| test.fact == Fact::Submits)
}

/// Whether the profile is meant for this command. One without a preset may be meant for any.
fn is_wrapped(name: &[u8], profile: &Profile, settings: &Settings) -> bool {
    let links = settings.links.iter().flat_map(|links| links.value.clone());
    let role = Role::of(settings, name, name);
    role.launcher.is_some()
        || role.preset.is_none_or(|preset| preset.family().has(name))
        || links.chain(profile.commands()).any(|known| known.bytes() == name)
}
