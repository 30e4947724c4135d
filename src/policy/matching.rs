//! Tries the rules from the top, and finds out which of them match.

use std::rc::Rc;

use super::acting::Match;
use super::conditions::{JobState, Subject, Truth, add_callers_rules};
use super::draft::Draft;
use super::evaluation::{RuleOutcome, RuleResult};
use super::evaluator::Evaluator;
use super::role::program_name;
use super::submit::settle_conflict;
use crate::base::error::Result;
use crate::job::{Facts, Job, Reasons};
use crate::profile::fact::Fact;
use crate::profile::{ParsedRule, Rule, RuleHead, rule_label};

impl<'p> Evaluator<'_, 'p> {
    /// Tries the rules in order, and applies each one that matches. An error is the first refusal.
    #[inline(never)]
    pub fn try_rules(&mut self, rules: &[ParsedRule<'p>]) -> Result<()> {
        let (call, caller) = (self.draft.call, self.draft.caller);
        if !call.obeys_rules() {
            // The program must still be found where the rules would have put it.
            let says_where = |rule: &Rule| {
                rule.has("target") || rule.has("remote") || call.is_bypassed() && rule.has("env")
            };
            return add_callers_rules(&mut self.draft.settings, rules, caller, says_where);
        }
        // The target decides how the request is parsed, even if only a later rule gives it.
        if rules.iter().any(|(_, head)| head.sets_target) && call.server.is_none() {
            let mut ahead = self.draft.settings.clone();
            add_callers_rules(&mut ahead, rules, caller, |rule| rule.has("target"))?;
            self.draft.set_program(program_name(&ahead, call.command, call.env));
        }

        self.results.reserve_exact(rules.len());
        let mut verdict = Ok(());
        for (rule, head) in rules {
            let (at, name, why) =
                (rule.at, head.name.as_ref().and_then(|_| rule.name()), String::new());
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
        let is_concerned = self.draft.modification.is_none() || self.is_concerned(rule, head)?;
        if !is_concerned && (rule.only_refuses_or_warns() || head.dry_run) {
            self.set_outcome(RuleOutcome::Unconcerned);
            return Ok(());
        }
        // The request is parsed only if the cheaper tests leave the answer open.
        let needs_job = head.tests_job() || head.facts().any(|fact| fact == Fact::Submits);
        let mut truth = match (needs_job, head.has_cheap_test) {
            (false, _) => self.test(rule, head, JobState::Absent)?,
            (true, true) => self.test(rule, head, JobState::NotParsed)?,
            (true, false) => Truth::Unknown,
        };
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
        if truth == Truth::Unknown
            && let Some(server) = self.draft.call.server
            && !server.can_evaluate(head, &self.draft.settings.resource_names)
        {
            return self.settle_unknown_on_server(rule, head, job);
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
        // A dry run needs the job to find conflicts.
        if !needs_job && (head.has_expressions || head.dry_run) && rule.has("submit") {
            job = self.current_job().map_err(|error| error.at(rule.at))?;
        }
        let components = of_components.iter().map(|&it| it == Truth::Yes).collect();
        let matched = &Match { job, components };
        if !is_concerned {
            return self.add_unconcerned(rule, head, matched);
        }
        self.apply_rule(rule, head, matched)
    }

    /// Whether the rule judges the change that a server's call asks for.
    #[cold]
    fn is_concerned(&mut self, rule: &Rule, head: &RuleHead) -> Result<bool> {
        let job = self.current_job().map_err(|error| error.at(rule.at))?;
        let Draft { modification: change, settings, .. } = &self.draft;
        Ok(change.as_ref().zip(job).is_none_or(|(it, job)| it.concerns(rule, head, &job, settings)))
    }

    /// Skips a rule that depends on something which the server is not told, unless a user could get
    /// round the rule in that way, by changing a job that it has accepted.
    #[cold]
    fn settle_unknown_on_server(
        &mut self,
        rule: &Rule<'p>,
        head: &RuleHead<'p>,
        job: Option<Rc<Job>>,
    ) -> Result<()> {
        let Draft { modification, settings, .. } = &self.draft;
        if let (Some(modification), Some(current)) = (modification, &job)
            && modification.judges_new_jobs(head, settings)
        {
            modification.check_licenses_are_kept(rule, head, current, settings)?;
            // A job's record may lack what would exempt it. The refusal then stands.
            if rule.refusal().is_some()
                && modification.before.is_some()
                && self.subjects(&job)[0].passes_when(head)? == Truth::Yes
            {
                let unknown = modification.unknown_facts(head, settings);
                self.record(
                    RuleOutcome::Matched,
                    format!("the job's record does not show {unknown}"),
                );
                return self.apply_rule(rule, head, &Match { job, components: Vec::new() });
            }
        }
        self.record(RuleOutcome::UnknownOnServer, String::new());
        Ok(())
    }

    /// Whether the source knows the facts from which a rule computes its values. A message can do
    /// without its facts, but not without knowing whether there is a job.
    #[inline(never)]
    fn knows_values(&self, rule: &Rule, head: &RuleHead, job: &Option<Rc<Job>>) -> bool {
        let knows = |subject: Subject| subject.knows_all(head.facts_in_templates());
        (job.is_some() || !head.tests_job())
            && (rule.only_refuses_or_warns() || self.subjects(job).into_iter().all(knows))
    }

    /// Tests a rule on each component, and records and returns the highest `Truth`, because one
    /// matching component is enough. If the rule tests a heterogeneous job, `of_components` gets
    /// each component's answer.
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
}
