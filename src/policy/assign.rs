//! Gives a job the values of `submit.set`, and then each default that nothing beats.
//!
//! Each component is first given its values as if it stood alone. In a heterogeneous job, an option
//! that is written for one component can reach others, so the result is then checked against the
//! scheduler's own merge. A value that would change a component for which it is not meant is
//! excluded, and the assignment starts again without it.

use super::values::SiteValue;
use crate::base::bytes::show;
use crate::base::error::Error;
use crate::family::server::ServerHook;
use crate::job::{
    Change, Decision, Force, Job, JobKind, JobOption, JobOptions, KeyChange, Reasons, Unreadable,
    ValueSource, inherit,
};
use crate::profile::{NamedKey, RequestKey, ResourceNames};

/// Decides the changes that give each component its values. `lists` has the values for each
/// component, or one list for all of them. `hook` is given on a server, which cannot write every
/// key.
pub fn assign<'p>(
    job: &Job,
    lists: &[Vec<SiteValue<'p>>],
    names: &ResourceNames,
    hook: Option<&'static ServerHook>,
    wants_reasons: bool,
) -> Decision<'p> {
    let mut assigner = Assigner { job, lists, names, hook, excluded: Vec::new() };
    loop {
        let mut decision = Decision::new(job.own.len(), Reasons::new(wants_reasons));
        // A step runs in a job that has been given its values already.
        if job.request.kind == JobKind::Step || lists.iter().all(Vec::is_empty) {
            return decision;
        }
        for Exclusion { value, why, conflict } in &assigner.excluded {
            leave_out(value, why, conflict.clone(), &mut decision);
        }
        let wanted: Vec<_> =
            (0..job.own.len()).map(|component| assigner.assign(component, &mut decision)).collect();
        let has_removal = decision.changes[0].iter().any(|change| change.value.is_none());
        if wanted.len() == 1 && !has_removal {
            return decision;
        }
        assigner.allow_for_inheritance(&wanted, &mut decision.changes);
        match assigner.value_with_side_effect(&wanted, &job.changed(&decision.changes)) {
            Some(exclusion) => assigner.excluded.push(exclusion),
            None => return decision,
        }
    }
}

/// The inputs of `assign`, and the values that it has had to give up on.
struct Assigner<'a, 'p> {
    job: &'a Job,
    lists: &'a [Vec<SiteValue<'p>>],
    names: &'a ResourceNames<'a>,
    hook: Option<&'static ServerHook>,
    excluded: Vec<Exclusion<'a, 'p>>,
}

/// A value that no component gets, with the reason for `explain` and the conflict for `set`.
struct Exclusion<'a, 'p> {
    value: &'a SiteValue<'p>,
    why: String,
    conflict: Error,
}

/// Why a value cannot be given to a job.
struct Obstacle {
    why: String,
    /// The advice for the user, if it is not to leave an option out.
    fix: Option<String>,
}

impl From<String> for Obstacle {
    fn from(why: String) -> Self {
        Self { why, fix: None }
    }
}

impl<'a, 'p> Assigner<'a, 'p> {
    /// Gives one component its values, and returns the options that it should end up with.
    fn assign(&self, component: usize, decision: &mut Decision<'p>) -> JobOptions {
        let (job, semantics) = (self.job, self.job.semantics);
        let mut options = job.components()[component].clone();
        // The request and `set` can beat a default, but another default cannot. The list has `set`
        // first, so defaults are compared with the options as the first default finds them.
        let mut non_defaults = None;
        let list = self.list_of(component);
        for (index, value) in self.lists[list].iter().enumerate() {
            // `requeue` is skipped, because a requeued interactive job would have no user attached.
            let is_interactive = job.request.kind == JobKind::Interactive;
            if is_interactive && value.key == RequestKey::Named(NamedKey::Requeue)
                || self.is_excluded(value)
            {
                continue;
            }
            if let Some(unreadable) = self.unreadable_fact(value, &options) {
                let conflict = unreadable.conflict(format_args!("the site sets {}", value.key));
                decision.conflicts.push(conflict.at(value.at));
                continue;
            }
            let rival = match value.force {
                Force::Set => semantics.beaten_by(&value.translated, &options, self.names),
                Force::Default => {
                    let stronger = non_defaults.get_or_insert_with(|| options.clone());
                    self.what_beats(value, stronger)
                }
            };
            let rival = rival.cloned();
            if value.force == Force::Set || rival.is_none() {
                let key_changes = match self.changes_for(value, &options) {
                    Ok(key_changes) => key_changes,
                    Err(obstacle) => {
                        let conflict = cannot_replace(value, rival, &obstacle);
                        leave_out(value, &obstacle.why, conflict, decision);
                        continue;
                    }
                };
                let source = ValueSource::SiteValue { force: value.force, list, index };
                for (key, value) in key_changes {
                    let change = Change { key, value, source: source.clone() };
                    apply(change, &mut options, &mut decision.changes[component]);
                }
                // An option that had the value already is the site's too, so that a later value
                // does not replace it as the user's.
                if value.force == Force::Set
                    && let Some(option) = options.get_mut(&value.translated.key)
                {
                    option.source = source;
                }
            }
            explain(value, rival.as_ref(), &mut decision.reasons);
        }
        options
    }

    /// Returns the option that makes a fact unreadable, if `set` has a value for that fact. It is
    /// then unclear what else in the request would override the value.
    fn unreadable_fact(&self, value: &SiteValue, options: &JobOptions) -> Option<Unreadable> {
        let semantics = self.job.semantics;
        match (value.force, value.key) {
            (Force::Set, RequestKey::Named(NamedKey::Time)) => semantics.time(options).err(),
            (Force::Set, RequestKey::Named(NamedKey::Mem | NamedKey::MemPerCpu)) => {
                semantics.size(options, self.names).unreadable_mem
            }
            _ => None,
        }
    }

    fn is_excluded(&self, value: &SiteValue) -> bool {
        self.excluded.iter().any(|it| it.value.at.key() == value.at.key())
    }

    fn list_of(&self, component: usize) -> usize {
        component.min(self.lists.len() - 1)
    }

    /// Returns the option that beats a default. For a named key, that may be a rival in another
    /// component. In `sbatch -n1 : --mem-per-cpu=1G`, a default `--mem` for the first component
    /// would be inherited by the second, which cannot have both. A component with its own `--mem`
    /// inherits none, and so does not count.
    fn what_beats<'o>(
        &'o self,
        value: &SiteValue,
        options: &'o JobOptions,
    ) -> Option<&'o JobOption> {
        let wanted = &value.translated;
        let beaten_by = |options| self.job.semantics.beaten_by(wanted, options, self.names);
        let own = beaten_by(options);
        if own.is_some() || !matches!(value.key, RequestKey::Named(_)) {
            return own;
        }
        self.job.own.iter().filter_map(beaten_by).find(|rival| rival.key != wanted.key)
    }

    /// Returns the keys that must change for the options to have a value, or else why they cannot.
    fn changes_for(
        &self,
        value: &SiteValue,
        options: &JobOptions,
    ) -> Result<Vec<KeyChange>, Obstacle> {
        let semantics = self.job.semantics;
        let mut changes =
            semantics.changes_for(&value.translated, value.force, options, self.names)?;
        changes.retain(|(key, new)| options.get(key).map(|option| &option.value) != new.as_ref());
        // A value may be right only together with a further option, such as a count of tasks.
        let added = |(key, new): &&KeyChange| {
            new.is_some() && *key != value.translated.key && options.get(key).is_none()
        };
        let unwritable = self.hook.and_then(|hook| {
            changes
                .iter()
                .filter(added)
                .find(|(key, _)| (hook.why_cannot_set)(key, Force::Set).is_some())
        });
        match unwritable {
            Some((key, _)) => Err(Obstacle {
                why: format!("it needs {}, which the server cannot add", show(key)),
                fix: Some(format!("give {} yourself", show(key))),
            }),
            None => Ok(changes),
        }
    }

    /// Drops each change that a component gets by inheritance anyway. Where a component would
    /// inherit a changed value in place of the user's, adds a change that repeats the user's.
    #[cold]
    fn allow_for_inheritance(&self, wanted: &[JobOptions], changes: &mut [Vec<Change>]) {
        let (job, semantics) = (self.job, self.job.semantics);
        // The first component comes last, because it shares what is written for the others.
        for component in (0..wanted.len()).rev() {
            let mut unchanged = job.own[component].clone();
            if let Some(before) = component.checked_sub(1) {
                unchanged = inherit(&wanted[before], &unchanged, semantics);
                let value_of = |key| unchanged.get(key).map(|option| &option.value);
                changes[component].retain(|it| value_of(it.key.clone()) != it.value.as_ref());
            }
            let is_lost = |option: &&JobOption| {
                let is_changed =
                    |changes: &Vec<Change>| changes.iter().any(|it| it.key == option.key);
                unchanged.get(&option.key).is_none_or(|it| it.value != option.value)
                    && !is_changed(&changes[component])
                    && (component > 0 || changes.iter().any(is_changed))
            };
            let lost: Vec<_> = wanted[component].iter().filter(is_lost).cloned().collect();
            for JobOption { key, value, source, .. } in lost {
                changes[component].push(Change { key, value: Some(value), source });
            }
        }
    }

    /// Finds a value because of which a component of the `changed` job has an unwanted option.
    #[cold]
    fn value_with_side_effect(
        &self,
        wanted: &[JobOptions],
        changed: &Job,
    ) -> Option<Exclusion<'a, 'p>> {
        let mut components = wanted.iter().zip(changed.components()).enumerate();
        components.find_map(|(component, (wanted, got))| {
            let mut unwanted = got.iter().filter(|option| wanted.get(&option.key).is_none());
            unwanted.find_map(|option| match option.source {
                ValueSource::SiteValue { list, index, .. } => {
                    let value = &self.lists[list][index];
                    // `set.time = "1h"` also cuts a later component's `--time-min=2h` to 1h. The
                    // first component shares that, which is harmless if its own time is 1h too.
                    let has_value =
                        wanted.value(&value.translated.key) == Some(&value.translated.value);
                    let (why, fix) = would_be_shared(component, &option.key);
                    let cause =
                        format!("the site's {} is only for some components, but {why}", value.key);
                    (!has_value).then(|| Exclusion {
                        value,
                        why,
                        conflict: Error::new(cause).fix(fix),
                    })
                }
                // A rival has been removed from the command line, and has come back from a
                // directive or from another component.
                _ => self.lists[self.list_of(component)].iter().find_map(|value| {
                    if value.force == Force::Default || self.is_excluded(value) {
                        return None;
                    }
                    let obstacle = match self.changes_for(value, got) {
                        Ok(changes) if !changes.contains(&(option.key.clone(), None)) => {
                            return None;
                        }
                        Ok(_) => {
                            format!("{} comes from another component", show(&option.key)).into()
                        }
                        Err(obstacle) => obstacle,
                    };
                    let conflict = cannot_replace(value, Some(option.clone()), &obstacle);
                    Some(Exclusion { value, why: obstacle.why, conflict })
                }),
            })
        })
    }
}

/// Returns the cause and the fix for an option that would reach a component it is not meant for.
pub fn would_be_shared(component: usize, key: &[u8]) -> (String, String) {
    let (number, key) = (component + 1, show(key));
    let cause = format!("component {number} has no {key} of its own, and would share that one");
    (cause, format!("give component {number} its own {key}"))
}

/// Makes a change to a component's options, and records it in place of any earlier one for its key.
fn apply(change: Change, options: &mut JobOptions, changes: &mut Vec<Change>) {
    match &change.value {
        Some(value) => {
            options.put(JobOption::new(&change.key[..], &value[..], change.source.clone()))
        }
        None => _ = options.remove(&change.key),
    }
    changes.retain(|earlier| earlier.key != change.key);
    changes.push(change);
}

/// Records that a value cannot be given. For `set` that is a conflict, but a default must not stop
/// a job.
#[cold]
fn leave_out<'p>(value: &SiteValue<'p>, why: &str, conflict: Error, decision: &mut Decision<'p>) {
    match value.force {
        Force::Set => decision.conflicts.push(conflict.at(value.at)),
        Force::Default => {
            decision.reasons.add(Some(value.at), value.key, || format!("is left out: {why}"))
        }
    }
}

/// Returns the conflict between a value and the request. `rival` is the option in its way.
#[cold]
fn cannot_replace(value: &SiteValue, rival: Option<JobOption>, obstacle: &Obstacle) -> Error {
    let Obstacle { why, fix } = obstacle;
    let site = format!("the site's {} = {}", value.key, show(&value.translated.value));
    let site = site.trim_end_matches(" = ");
    let Some(rival) = rival else {
        let cause = format!("{site} does not go with your request: {why}");
        return Error::new(cause).fix(fix.as_deref().unwrap_or("leave that out"));
    };
    let (yours, source) = (rival.spelled(), &rival.source);
    let cause = format!("{site} cannot replace your {} (from {source}): {why}", show(&yours));
    Error::new(cause).fix(fix.clone().unwrap_or_else(|| format!("leave {} out", show(&rival.key))))
}

/// Records for `explain` how a value met the user's option, if the user has one in its place.
fn explain<'p>(value: &SiteValue<'p>, rival: Option<&JobOption>, reasons: &mut Reasons<'p>) {
    if !reasons.are_wanted() {
        return;
    }
    let (key, text) = (&value.translated.key[..], &value.translated.value[..]);
    let site = JobOption::new(key, text, ValueSource::SiteArgs).spelled();
    let rival = rival.map(|rival| (rival.spelled(), &rival.source));
    let rival = rival.as_ref().map(|(spelled, source)| (&spelled[..], *source));
    let winner = rival.filter(|_| value.force == Force::Default).map_or(&site[..], |it| it.0);
    reasons.add_merge(value.at, &value.key, rival, &site, winner);
}
