//! The last stage of evaluating a job: merges the constraint, the licences and the forwarded
//! variables, which no rule has seen, and settles the conflicts between the profile and the job.

use super::call::{CallSource, Need, Reading};
use super::conditions::Truth;
use super::draft::Draft;
use super::evaluation::Accepted;
use super::role::Role;
use crate::base::bytes::show;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Origin;
use crate::family::{Abilities, Constraints, Licensing, Scheduler};
use crate::grammar::{JobGrammar, ParseError};
use crate::job::{Decision, Forwarding, Job, JobKind, License, Reasons};
use crate::profile::{LicenseCount, Named, Profile, Settings, Submit, Text};
use crate::schedulers;

/// The last stage of evaluating a call of a scheduler's client.
///
/// The evaluator makes one after the last rule, and lends it the draft and the source. `role` must
/// be that of a command that can create a job.
pub struct FinalStage<'s, 'd, 'p> {
    pub profile: &'p Profile<'p>,
    pub draft: &'s mut Draft<'d, 'p>,
    pub source: &'s mut dyn CallSource<'p>,
    pub role: Role<'s>,
    pub forwarding: Forwarding<'p>,
    /// Whether the job is wanted for the log or for a report.
    pub records_job: bool,
}

impl<'p> FinalStage<'_, '_, 'p> {
    /// Completes `accepted` with the job and its changes. Returns whether there is a job, as
    /// `parse_if_needed` does.
    #[inline(never)]
    pub fn apply(mut self, accepted: &mut Accepted<'p>) -> Result<Truth> {
        let client = self.role.submits_to(&self.draft.settings).zip(self.role.job_grammar());
        let (scheduler, grammar) = client.expect("the role is a client's");
        let constraints = constraints_of(scheduler, &self.draft.settings.submit)?;
        if let Some(change) = &self.draft.modification {
            change.drop_untouched(&mut self.draft.settings, constraints);
        }
        if self.draft.call.server.is_some_and(|server| server.job.is_later_component) {
            self.draft.settings.submit.licenses.clear();
        }
        self.draft.update_values(grammar)?;
        let licenses = read_licenses(&self.draft.settings.submit, scheduler)?;

        let reasons = &mut accepted.reasons;
        let is_parsed = self.parse_if_needed(grammar, reasons)?;
        if is_parsed != Truth::Yes {
            validate_constraint(&self.draft.settings.submit, scheduler)?;
            return Ok(is_parsed);
        }
        // A licence is compared with the job's resources after `set` and `defaults`.
        let with_values = if licenses.is_empty() { None } else { Some(self.draft.job(grammar)?) };
        let (job, mut decision) = self.draft.take_decision(grammar, reasons)?;
        let value_reasons = std::mem::replace(&mut decision.reasons, std::mem::take(reasons));
        if job.request.kind == JobKind::Step {
            validate_constraint(&self.draft.settings.submit, scheduler)?;
            self.constrain_step(&job, scheduler, grammar, &mut decision)?;
        } else {
            self.constrain_job(&job, constraints, &mut decision)?;
            if let Licensing::ByQueue { route } = &scheduler.abilities.licensing
                && let Some(queue) = &self.draft.settings.submit.license_queue
            {
                route(queue, &job.own[0], &mut decision);
            } else if let Some(job) = with_values {
                grammar.add_licenses(&licenses, &job.own[0], &mut decision);
            }
            accepted.values = std::mem::take(&mut self.draft.values);
            let env = self.draft.env(grammar)?;
            let values = accepted.values.iter().flatten();
            let mut stale = values.map(|value| grammar.stale_variables(&value.translated.key, env));
            accepted.stale_variables = stale.find(|names| !names.is_empty()).unwrap_or_default();
        }
        decision.reasons.append(value_reasons);
        if !self.forwarding.is_empty() {
            grammar.forward(&self.forwarding, &job.request, &job.own, &mut decision);
        }
        for conflict in decision.conflicts {
            settle_conflict(conflict, &self.draft.settings, &mut decision.reasons)?;
        }
        (accepted.job, accepted.changes, accepted.reasons) =
            (Some(job), decision.changes, decision.reasons);
        Ok(Truth::Yes)
    }

    /// Has the request parsed if anything depends on it. Returns whether there is a parsed request.
    /// The answer is unknown if the profile would change a job, and the source cannot tell.
    fn parse_if_needed(
        &mut self,
        grammar: &dyn JobGrammar,
        reasons: &mut Reasons<'p>,
    ) -> Result<Truth> {
        let call = self.draft.call;
        let is_step = self.role.is_step(self.draft.env(grammar)?) && !call.is_bypassed();
        let forwarded = self.forwarding.variables.first().map(|variable| variable.at);
        let for_job = self.first_setting();
        // A step gets nothing from `[submit]`, so no setting is lost if it cannot be parsed.
        let must_be_parsed = self.draft.settings.remote.is_some()
            || call.server.is_some()
            || forwarded.is_some()
            || for_job.is_some() && !is_step;
        let need = match () {
            _ if call.reading == Reading::Nothing => return Ok(Truth::No),
            _ if must_be_parsed || is_step || self.source.needs_job(self.role) => Need::Decision,
            // If the request has already been parsed for a rule, the planner gets it too, and takes
            // the user's exported variables from it.
            _ if self.records_job || self.draft.is_parsed() => Need::Record,
            _ => return Ok(Truth::No),
        };
        match self.draft.request(grammar, self.source, need)?.map(drop).map_err(ParseError::clone) {
            Ok(()) => return Ok(Truth::Yes),
            Err(_) if !must_be_parsed => {}
            Err(ParseError::NotRecorded) => return Ok(Truth::Unknown),
            Err(why) => settle_parse_error(
                why,
                self.role,
                &self.draft.settings,
                for_job.or(forwarded),
                reasons,
            )?,
        }
        Ok(Truth::No)
    }

    /// Returns where the first setting stands that would change a job, if there is one.
    fn first_setting(&self) -> Option<Origin<'p>> {
        let Draft { settings, component_settings: components, values, .. } = &*self.draft;
        let Submit { constraint, licenses, license_queue, .. } = &*settings.submit;
        let of_components = components
            .iter()
            .find_map(|own| own.submit.constraint.last().or(own.args.first().map(|arg| &**arg)));
        let text = constraint.last().or(licenses.first().map(|license| &license.name));
        let value = values.iter().flatten().next().map(|value| value.at);
        text.or(license_queue.as_ref()).or(of_components).map(|text| text.at).or(value)
    }

    fn constrain_job(
        &self,
        job: &Job,
        constraints: Option<&Constraints>,
        decision: &mut Decision<'p>,
    ) -> Result<()> {
        let Draft { settings, component_settings: components, .. } = &*self.draft;
        let of_component =
            |index| &components.get(index).unwrap_or(&**settings).submit.constraint[..];
        let texts: Vec<&[Text]> = (0..job.own.len()).map(of_component).collect();
        let Some(constraints) = constraints.filter(|_| texts.iter().any(|it| !it.is_empty()))
        else {
            return Ok(());
        };
        if let several @ [_, _, ..] = &settings.submit.constraint[..] {
            for text in several {
                let why = || format!("gets {} from this layer", show(text.bytes()));
                decision.reasons.add(Some(text.at), "constraint", why);
            }
        }
        (constraints.add_to_job)(job, &texts, decision)
    }

    /// A step that repeats its job's constraint needs the settings under which that job was
    /// submitted: those of the batch command, or else the step's own.
    fn constrain_step(
        &mut self,
        step: &Job,
        scheduler: &Scheduler,
        grammar: &dyn JobGrammar,
        decision: &mut Decision<'p>,
    ) -> Result<()> {
        let Some(constraints) = &scheduler.abilities.constraints else { return Ok(()) };
        if !(constraints.step_repeats_job)(step) || self.draft.call.is_bypassed() {
            return Ok(());
        }
        let job_id = self.draft.env(grammar)?.get(scheduler.job_id_variable.as_bytes());
        let job_id = job_id.map(<[u8]>::to_vec);
        let of_batch = self.profile.settings(scheduler.family.launchers[0].names.as_bytes());
        let texts = match &of_batch.submit.constraint[..] {
            [] => &self.draft.settings.submit.constraint[..],
            texts => texts,
        };
        // A rule may have given the job a constraint that the step cannot work out again.
        let by_rule = of_batch.rule.iter().find(|rule| rule.may_change_job()).map(|rule| rule.at);
        let Some(at) = texts.last().map(|text| text.at).or(by_rule) else { return Ok(()) };
        let ask = |words: &[&[u8]]| self.source.ask_client(words);
        (constraints.add_to_step)(step, job_id.as_deref(), (texts, at), &ask, decision)
    }
}

/// Settles a conflict between the profile and a request by `on_conflict`. `Ok` means that the call
/// goes on without the setting in question.
#[cold]
pub fn settle_conflict(conflict: Error, settings: &Settings, reasons: &mut Reasons) -> Result<()> {
    if !settings.submit.keeps_user() {
        return Err(conflict.kind(ErrorKind::Conflict));
    }
    reasons.add(None, "on_conflict", || format!("keeps the user's request: {conflict}"));
    Ok(())
}

/// Settles a request that cannot be parsed, although the setting `at` would change it. `Ok` means
/// that the call goes on as it was typed.
#[cold]
pub fn settle_parse_error(
    why: ParseError,
    role: Role,
    settings: &Settings,
    at: Option<Origin>,
    reasons: &mut Reasons,
) -> Result<()> {
    match why {
        ParseError::Failed(error) => return Err(error),
        ParseError::Rejected | ParseError::MissingScript(_) => {
            let text = "is left as it is: the client creates no job from it";
            reasons.add(None, "request", || text.into());
        }
        _ => {}
    }
    match (parse_conflict(why, role), &settings.remote) {
        (None, _) => Ok(()),
        // Without a parse it is not even known whether a script must be sent.
        (Some(conflict), Some(remote)) => Err(conflict.at(remote.at).kind(ErrorKind::Conflict)),
        (Some(conflict), None) => settle_conflict(conflict.at_if_known(at), settings, reasons),
    }
}

/// Returns a conflict if hpcshim cannot parse a request from which the client may create a job.
#[cold]
pub fn parse_conflict(why: ParseError, role: Role) -> Option<Error> {
    let option = match why {
        ParseError::UnknownOption(option) => option,
        ParseError::Ambiguous(cause) => {
            return Some(Error::new(cause).fix("write the request without it"));
        }
        ParseError::NoJob | ParseError::Rejected | ParseError::MissingScript(_) => return None,
        ParseError::Failed(_) | ParseError::NotRecorded => return None,
    };
    let cause = format!(
        "the option {} is unknown, so it is unclear whether the next word is its value, \
         and the request cannot be read",
        show(&option)
    );
    let fix = if role.job_grammar().is_some_and(|grammar| grammar.has_site_options()) {
        "correct its spelling, write it as --option=value, \
         or have it declared in the profile's spank_options"
    } else {
        "correct its spelling, or call the real program with HPCSHIM_BYPASS=1"
    };
    Some(Error::new(cause).fix(fix))
}

/// Returns an error if the scheduler has no constraints, or cannot use the profile's.
pub fn validate_constraint(submit: &Submit, scheduler: &Scheduler) -> Result<()> {
    match constraints_of(scheduler, submit)? {
        Some(constraints) if !submit.constraint.is_empty() => {
            (constraints.validate)(&submit.constraint)
        }
        _ => Ok(()),
    }
}

fn constraints_of<'s>(
    scheduler: &'s Scheduler,
    submit: &Submit,
) -> Result<Option<&'s Constraints>> {
    match (&scheduler.abilities.constraints, submit.constraint.first()) {
        (None, Some(first)) => {
            Err(for_others("constraint", first.at, scheduler, |it| it.constraints.is_some()))
        }
        (constraints, _) => Ok(constraints.as_ref()),
    }
}

/// Validates `submit.licenses` and `submit.license_queue` for a scheduler, and returns the
/// licences.
pub fn read_licenses<'p>(submit: &Submit<'p>, scheduler: &Scheduler) -> Result<Vec<License<'p>>> {
    let needs_queue = |it: &Abilities| matches!(it.licensing, Licensing::ByQueue { .. });
    match (&submit.license_queue, submit.licenses.first()) {
        (None, Some(Named { name, .. })) if needs_queue(&scheduler.abilities) => {
            let fix = "set submit.license_queue to a queue whose max_running caps these jobs";
            return Err(name
                .error(format!("{} counts no licences", scheduler.family.title))
                .fix(fix));
        }
        (Some(queue), _) if !needs_queue(&scheduler.abilities) => {
            return Err(for_others("license_queue", queue.at, scheduler, needs_queue));
        }
        (Some(queue), _) if !is_queue_name(&queue.text) => {
            let cause = format!("\"{}\" is not a queue's name", show(queue.bytes()));
            return Err(queue.error(cause).fix("write QUEUE or QUEUE@SERVER"));
        }
        _ => {}
    }
    submit.licenses.iter().map(read_license).collect()
}

fn is_queue_name(name: &str) -> bool {
    !(name.is_empty() || name.starts_with(['-', '@']) || name.contains(char::is_whitespace))
}

fn read_license<'p>(entry: &Named<'p, LicenseCount>) -> Result<License<'p>> {
    let Named { name, value: LicenseCount(count) } = entry;
    match i32::try_from(*count) {
        Ok(count @ 1..) => {
            Ok(License { name: name.bytes().to_vec(), count: count as u64, at: name.at })
        }
        _ => Err(name
            .error(format!("{count} is not a number of licences"))
            .fix("write a whole number from 1 up")),
    }
}

/// Returns the error for a key of `[submit]` that only other schedulers can obey.
#[cold]
fn for_others(
    key: &str,
    at: Origin,
    scheduler: &Scheduler,
    can_obey: fn(&Abilities) -> bool,
) -> Error {
    let others = schedulers::ALL.iter().filter(|other| can_obey(&other.abilities));
    let others: Vec<&str> = others.map(|other| other.family.name).collect();
    let cause = format!(
        "submit.{key} works only with {}, and this command uses {}",
        others.join(" or "),
        scheduler.family.name
    );
    let fix = format!("remove it, or set submit.{key} = false in this command's table");
    Error::new(cause).at(at).fix(fix)
}
