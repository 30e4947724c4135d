//! A launcher's arguments on their way through the rules: read, decide, write.

use std::os::fd::RawFd;
use std::rc::Rc;

use super::call::{Call, Reading};
use super::reasons::Reasons;
use super::role::Role;
use super::scratch;
use crate::base::bytes::{Word, show};
use crate::base::content::Content;
use crate::base::error::{Error, Result};
use crate::family::AskClient;
use crate::grammar::{
    Captured, Input, Patch, Read, Rewrite, Scripts, Spot, Stdin, Surroundings, Unread,
};
use crate::job::{Decision, Field, Job, Rules};
use crate::presets::{KnownLauncher, Preset};
use crate::profile::{Profile, Settings};
use crate::{policy, sys};

pub struct Request<'r, 'a> {
    pub profile: &'a Profile<'a>,
    pub settings: &'a Settings<'a>,
    pub call: Call<'a>,
    pub role: Role<'r>,
    pub rules: &'r Rules<'a>,
    pub ask: AskClient<'r>,
    pub earlier: Earlier<'a>,
}

/// What the rules have left for this reading, if they read the request too.
#[derive(Default)]
pub struct Earlier<'a> {
    pub script: Option<Captured>,
    /// As in `Verdict::components`.
    pub components: &'a [Settings<'a>],
    /// Whether the request must be read although nothing is to be written, as when the client needs
    /// a copy of its script.
    pub needs_second_reading: bool,
}

#[derive(Default)]
pub struct Rewritten {
    pub args: Vec<Word>,
    pub inputs: Vec<Input>,
    /// Under `remote.script = "send"`: where the arguments now say that the script is, and its
    /// text.
    pub script: Option<(Word, Rc<Word>)>,
    /// Why the client will not find its script.
    pub absent_script: Option<Error>,
    /// Variables that the client must not get.
    pub unset: Vec<Word>,
    /// As the user asked for it. `None` if the call creates none, or there was no need to read it.
    pub job: Option<Job>,
}

impl<'a> Request<'_, 'a> {
    /// `of_components` has the arguments that are meant for single components of the job.
    pub fn rewrite(
        &self,
        mut args: Vec<Word>,
        of_components: Vec<Vec<Word>>,
        around: &Surroundings,
        reasons: &mut Reasons<'a>,
    ) -> Result<Rewritten> {
        if let Some(known) = self.role.launcher
            && of_components.iter().any(|own| !own.is_empty())
        {
            args = self.with_components_args(known, args, of_components, around);
        }
        let is_useful = |known: KnownLauncher| {
            let sets_variable = || around.env.changed().any(|(_, value)| value.is_some());
            self.must_be_read(around)
                || self.earlier.needs_second_reading
                || self.is_step(around)
                || known.launcher.outranks_listed_values && sets_variable()
        };
        match self.role.launcher {
            Some(known) if self.call.reading != Reading::Nothing && is_useful(known) => {
                self.read_decide_write(known, args, around, reasons)
            }
            _ => Ok(Rewritten { args, ..Rewritten::default() }),
        }
    }

    /// They go in first, so that the rest of the decision takes them for the user's.
    #[cold]
    fn with_components_args(
        &self,
        known: KnownLauncher,
        words: Vec<Word>,
        args: Vec<Vec<Word>>,
        around: &Surroundings,
    ) -> Vec<Word> {
        let read = known.launcher.grammar.read(&words, around, &mut self.scripts());
        let patch =
            read.map(|read| read.writer.write(&Decision { args, ..Decision::default() }).patch);
        patch.unwrap_or_default().applied_to(words)
    }

    fn scripts(&self) -> Scripts {
        let stdin =
            if self.call.reading == Reading::NoInput { Stdin::TakenAsEmpty } else { Stdin::Read };
        Scripts { captured: self.earlier.script.clone(), ..Scripts::new(self.settings, stdin) }
    }

    #[inline(never)]
    fn read_decide_write(
        &self,
        known: KnownLauncher,
        args: Vec<Word>,
        around: &Surroundings,
        reasons: &mut Reasons<'a>,
    ) -> Result<Rewritten> {
        let mut scripts = self.scripts();
        let read = known.launcher.grammar.read(&args, around, &mut scripts);
        if scripts.has_skipped_script {
            let text = "is taken as empty: name it, or redirect standard input";
            reasons.add(None, "script", || text.into());
        }

        let mut rewritten = Rewritten {
            inputs: scripts.inputs,
            absent_script: scripts.absence,
            ..Rewritten::default()
        };
        let (mut patch, has_lost_input) = (scripts.repair, scripts.has_lost_input);
        match read.map_err(|why| self.settle_unread(why, has_lost_input, around, reasons)) {
            Ok(Read { mut job, writer }) => {
                let step_rules = self.rules_for_step(&job, known)?;
                if step_rules.is_some() {
                    self.ask_about_parent(&mut job, known);
                }
                let decision = policy::decide(step_rules.as_ref().unwrap_or(self.rules), &job);
                let mut rewrite = writer.write(&decision);

                patch.append(std::mem::take(&mut rewrite.patch));
                rewritten.unset = std::mem::take(&mut rewrite.unset);
                rewritten.job = Some(job);
                self.settle(decision, rewrite, reasons)?;
            }
            Err(settled) => settled?,
        }
        if let Some((index, text)) = scripts.to_send {
            let path = scratch::path_for_script(&args[index]);
            patch.replace(Spot::whole(index), path.clone());
            rewritten.script = Some((path, text));
        }
        provide_files(&mut patch, &mut rewritten.inputs);
        rewritten.args = patch.applied_to(args);
        Ok(rewritten)
    }

    /// Whether a call that cannot be read would miss a rule, or not reach its host whole. A step
    /// gets no new request, so under `[submit]` there is nothing to get wrong.
    fn must_be_read(&self, around: &Surroundings) -> bool {
        around.is_remote()
            || !self.rules.forward.is_empty()
            || self.rules.first_of_submit().is_some() && !self.is_step(around)
    }

    fn is_step(&self, around: &Surroundings) -> bool {
        self.role.is_step(around.env) && !self.call.is_bypassed()
    }

    /// A step that repeats its job's constraint needs the rule under which that job was submitted:
    /// the batch command's, or else its own.
    fn rules_for_step(&self, job: &Job, known: KnownLauncher) -> Result<Option<Rules<'a>>> {
        if !job.asks_for(Field::JobConstraint) || self.call.is_bypassed() {
            return Ok(None);
        }
        let of_batch = self.profile.settings(known.preset.family().launchers[0].names.as_bytes());
        let layers = match &of_batch.submit.constraint[..] {
            [] => &self.settings.submit.constraint[..],
            layers => layers,
        };
        let may_have_constrained =
            of_batch.rule.iter().find(|rule| rule.may_change_job()).map(|rule| rule.at);
        let Some(scheduler) = known.preset.scheduler() else { return Ok(None) };
        if layers.is_empty() && may_have_constrained.is_none() {
            return Ok(None);
        }
        let constraint = policy::read_constraint(layers, scheduler)?;
        Ok(Some(Rules {
            constraint,
            may_have_constrained,
            forward: self.rules.forward.clone(),
            ..Rules::default()
        }))
    }

    #[cold]
    fn ask_about_parent(&self, job: &mut Job, known: KnownLauncher) {
        if let Some(parent) = &mut job.parent
            && let Some(scheduler) = known.preset.scheduler()
            && let Some(able) = &scheduler.abilities.constraints
        {
            parent.constraints = (able.of_job)(&parent.id, self.ask);
        }
    }

    /// Refuses the call at the first conflict, or else records what was done.
    fn settle(
        &self,
        decision: Decision<'a>,
        rewrite: Rewrite<'a>,
        reasons: &mut Reasons<'a>,
    ) -> Result<()> {
        for conflict in decision.conflicts.into_iter().chain(rewrite.conflicts) {
            settle_conflict(conflict, self.settings, reasons)?;
        }
        if let Some(constraint) = &self.rules.constraint
            && constraint.layers.len() > 1
            && !decision.constraints.is_empty()
        {
            for text in &constraint.layers {
                let why = || format!("gets {} from this layer", show(text.bytes()));
                reasons.add(Some(text.at), "constraint", why);
            }
        }
        for note in &rewrite.notes {
            reasons.add_note(note);
        }
        for choice in &decision.values {
            reasons.add_value(choice);
        }
        if let Some(means) = rewrite.forwarded_by {
            for variable in &self.rules.forward {
                reasons.add(Some(variable.at), show(variable.name), || {
                    if variable.needs_value {
                        format!("is {} for the job alone, by {means}", show(&variable.value))
                    } else {
                        format!("is forwarded by {means}")
                    }
                });
            }
        }
        Ok(())
    }

    /// `Ok` means that the call goes on as it was typed.
    #[cold]
    fn settle_unread(
        &self,
        why: Unread,
        has_lost_input: bool,
        around: &Surroundings,
        reasons: &mut Reasons<'a>,
    ) -> Result<()> {
        let error = match why {
            _ if !has_lost_input && !self.must_be_read(around) => return Ok(()),
            Unread::Failed(error) => return Err(error),
            Unread::Rejected => {
                let text = "is left as it is: the client creates no job from it";
                reasons.add(None, "request", || text.into());
                return Ok(());
            }
            why => unreadable(why, self.role),
        };
        let Some(error) = error else { return Ok(()) };
        match &self.settings.remote {
            // Without a reading it is not even known whether a script must be sent.
            Some(remote) => Err(error.at(remote.at)),
            None => settle_conflict(error.at_if_known(self.rules.first()), self.settings, reasons),
        }
    }
}

/// A rule and the request have no safe merge. `Ok` means that the rule is left out.
#[cold]
pub fn settle_conflict(conflict: Error, settings: &Settings, reasons: &mut Reasons) -> Result<()> {
    if !settings.submit.keeps_user() {
        return Err(conflict);
    }
    reasons.add(None, "on_conflict", || format!("keeps the user's request: {conflict}"));
    Ok(())
}

/// The error for a request from which the client may create a job. `None` if it will not.
#[cold]
pub fn unreadable(why: Unread, role: Role) -> Option<Error> {
    match why {
        Unread::NoJob | Unread::Rejected => None,
        Unread::Failed(error) => Some(error),
        Unread::UnknownOption(option) => Some(unknown_option(&option, role)),
        Unread::Ambiguous(cause) => Some(Error::new(cause).fix("write the request without it")),
    }
}

fn unknown_option(option: &[u8], role: Role) -> Error {
    let cause = format!(
        "the option {} is unknown, so it is unclear whether the next word is its value, \
         and the request cannot be read",
        show(option)
    );
    let scheduler = role.preset.and_then(Preset::scheduler);
    let can_be_declared = scheduler.is_some_and(|scheduler| scheduler.abilities.has_site_options);
    let fix = if can_be_declared && option.starts_with(b"--") {
        "correct its spelling, write it as --option=value, \
         or have it declared in the profile's spank_options"
    } else {
        "correct its spelling, or call the real program with HPCSHIM_BYPASS=1"
    };
    Error::new(cause).fix(fix)
}

/// Gives each file that the patch replaces a descriptor of its own, and names it by that.
fn provide_files(patch: &mut Patch, inputs: &mut Vec<Input>) {
    patch.provide_files(|bytes| {
        let is_free = |&number: &RawFd| {
            !sys::is_open(number) && inputs.iter().all(|input| input.descriptor != number)
        };
        let descriptor = (3..).find(is_free).expect("not every number is open");
        inputs.push(Input { descriptor, content: Content::InMemory(bytes), is_file: true });
        format!("/dev/fd/{descriptor}").into_bytes()
    });
}
