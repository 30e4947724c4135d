//! The evaluator's state while it decides one call.

use std::rc::Rc;

use super::call::{CallSource, Need};
use super::conditions::{JobState, Subject};
use super::draft::Draft;
use super::evaluation::{Notice, RuleOutcome, RuleResult};
use super::submit::{parse_conflict, settle_conflict};
use crate::base::error::Result;
use crate::grammar::ParseError;
use crate::job::{Facts, Job, JobKind, Reasons};
use crate::profile::Profile;

/// The state of one call of `evaluate`.
///
/// The evaluator goes through the rules (`matching.rs`), does what each one that matches says
/// (`acting.rs`), and keeps their results. What the rules do to the settings and to the job
/// is kept in its `Draft`.
pub struct Evaluator<'e, 'p> {
    pub profile: &'p Profile<'p>,
    pub draft: Draft<'e, 'p>,
    pub source: &'e mut dyn CallSource<'p>,
    pub results: Vec<RuleResult<'p>>,
    pub notices: Vec<Notice>,
    /// Whether the remaining rules are skipped.
    pub is_stopped: bool,
    /// Whether the source cannot tell if the call creates a job.
    pub is_job_unknown: bool,
    /// Whether the test of some rule that refuses was unknown.
    pub may_be_refused: bool,
    /// Whether the source lacked something on which the rest of the evaluation depends.
    pub is_incomplete: bool,
}

impl<'p> Evaluator<'_, 'p> {
    /// Returns the job as the layers so far leave it. There is none if the call creates no job, or
    /// if the source cannot tell, in which case `is_job_unknown` is set.
    pub fn current_job(&mut self) -> Result<Option<Rc<Job>>> {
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

    /// Returns one subject for each component of the job, or one for the caller if there is no job.
    pub fn subjects<'s>(&'s self, job: &'s Option<Rc<Job>>) -> Vec<Subject<'s>> {
        let Draft { settings, caller, values, .. } = &self.draft;
        let subject = |job| Subject { caller: *caller, job };
        let Some(job) = job else { return vec![subject(JobState::Absent)] };
        let components = Facts::of_each_component(job, settings, *caller);
        components.map(|facts| subject(JobState::Component { facts, values })).collect()
    }

    pub fn record(&mut self, outcome: RuleOutcome, why: String) {
        let result = self.results.last_mut().expect("a rule is being tried");
        (result.outcome, result.why) = (outcome, why);
    }

    pub fn set_outcome(&mut self, outcome: RuleOutcome) {
        self.results.last_mut().expect("a rule is being tried").outcome = outcome;
    }
}
