//! Gives a job the values of `submit.set`, and then each default that nothing beats.

use super::values::SiteValue;
use crate::base::bytes::show;
use crate::base::error::Error;
use crate::job::{
    Change, Decision, Force, Job, JobKind, JobOption, JobOptions, Placed, Reasons, ValueSource,
    inherit,
};
use crate::profile::{NamedKey, RequestKey, ResourceNames};

/// Decides the changes that give each component its values. `lists` has the values for each
/// component, or one list for all of them.
pub fn assign<'p>(
    job: &Job,
    lists: &[Vec<SiteValue<'p>>],
    names: &ResourceNames,
    reasons: Reasons<'p>,
) -> Decision<'p> {
    let mut decision = Decision::new(job.own.len(), reasons);
    // A step runs in a job that has been given its values already.
    if job.request.kind != JobKind::Step && lists.iter().any(|list| !list.is_empty()) {
        let mut assigner = Assigner { job, lists, names, components: Vec::new() };
        (0..job.own.len()).for_each(|component| assigner.assign(component, &mut decision));
    }
    decision
}

struct Assigner<'a, 'p> {
    job: &'a Job,
    lists: &'a [Vec<SiteValue<'p>>],
    names: &'a ResourceNames<'a>,
    /// The options of the components so far, with their changes. The last one is being worked on.
    components: Vec<JobOptions>,
}

impl<'p> Assigner<'_, 'p> {
    fn assign(&mut self, component: usize, decision: &mut Decision<'p>) {
        let (job, semantics) = (self.job, self.job.semantics);
        self.components.push(match self.components.last() {
            Some(before) => inherit(before, &job.own[component], semantics),
            None => job.components()[0].clone(),
        });
        // The request and `set` can beat a default, but another default cannot.
        let mut stronger = None;
        let list = self.list_of(component);
        for (index, value) in self.lists[list].iter().enumerate() {
            // Nobody would be there for an interactive job that is started again.
            let is_interactive = job.request.kind == JobKind::Interactive;
            if is_interactive && value.key == RequestKey::Named(NamedKey::Requeue) {
                continue;
            }
            let options = &self.components[component];
            let user = match value.force {
                Force::Set => semantics.beaten_by(&value.spelled.key, options, self.names),
                Force::Default => self
                    .what_beats(value, stronger.get_or_insert_with(|| without_defaults(options))),
            };
            let user = user.cloned();
            if value.force == Force::Set || user.is_none() {
                let placed = match self.place(value, component) {
                    Ok(placed) => placed,
                    Err(why) => {
                        leave_out(value, &why, cannot_replace(value, user, &why), decision);
                        continue;
                    }
                };
                if let Some(key) = self.key_that_first_would_share(value, &placed, decision) {
                    let why = format!("the first component has no {key}, and would share this one");
                    let cause = format!(
                        "the site's {} cannot be given to component {} alone: {why}",
                        value.key,
                        component + 1
                    );
                    let fix = format!("give the first component its own {key}");
                    leave_out(value, &why, Error::new(cause).fix(fix), decision);
                    continue;
                }
                let conflict_with =
                    |(key, _): &Placed| semantics.conflict_with(key, options, &value.key);
                if let Some(conflict) = placed.iter().find_map(conflict_with) {
                    decision.conflicts.push(conflict.at(value.at));
                    continue;
                }
                let source = ValueSource::SiteValue { force: value.force, list, index };
                for (key, value) in placed {
                    let change = Change { key, value, source: source.clone() };
                    apply(
                        change,
                        &mut self.components[component],
                        &mut decision.changes[component],
                    );
                }
            }
            explain(value, user.as_ref(), &mut decision.reasons);
        }
    }

    fn list_of(&self, component: usize) -> usize {
        component.min(self.lists.len() - 1)
    }

    /// Returns the option that beats a default. For a named key, a rival in any component does,
    /// because a component with `--mem-per-cpu` would inherit a default for `--mem`. A component
    /// that has the key itself inherits nothing, and so does not count.
    fn what_beats<'o>(
        &'o self,
        value: &SiteValue,
        options: &'o JobOptions,
    ) -> Option<&'o JobOption> {
        let key = &value.spelled.key;
        let beaten_by = |options| self.job.semantics.beaten_by(key, options, self.names);
        let own = beaten_by(options);
        if own.is_some() || !matches!(value.key, RequestKey::Named(_)) {
            return own;
        }
        self.job.own.iter().filter_map(beaten_by).find(|rival| rival.key != *key)
    }

    /// Returns the keys that must change for a component to get a value, or else why it cannot.
    fn place(&self, value: &SiteValue, component: usize) -> Result<Vec<Placed>, String> {
        let (job, options) = (self.job, &self.components[component]);
        let mut placed = job.semantics.place(&value.spelled, options, self.names)?;
        placed.retain(|(key, new)| options.get(key).map(|option| &option.value) != new.as_ref());
        for (key, new) in &placed {
            let is_shared = job.own.len() > 1 && job.semantics.is_shared_with_first(key);
            if component > 0 && new.is_none() && job.own[component].get(key).is_none() {
                return Err(format!("{} comes from an earlier component", show(key)));
            }
            if component == 0 && new.is_none() && is_shared && self.stays_in_later(value, key) {
                return Err(format!("{} comes from a later component", show(key)));
            }
        }
        Ok(placed)
    }

    /// Returns a key that would also change the first component if it were written for the current
    /// one. See `Semantics::is_shared_with_first`.
    fn key_that_first_would_share(
        &self,
        value: &SiteValue,
        placed: &[Placed],
        decision: &Decision,
    ) -> Option<String> {
        let [first, _, ..] = &self.components[..] else { return None };
        let in_first = |key: &[u8]| first.get(key).map(|option| &option.value);
        // If the first component has the same value, it may as well share what goes with it, as a
        // shorter --time-min goes with a shorter --time.
        if in_first(&value.spelled.key) == Some(&value.spelled.value) {
            return None;
        }
        let would_share = |(key, new): &&Placed| {
            let has_own = self.job.own[0].get(key).is_some() && in_first(key).is_some()
                || decision.changes[0].iter().any(|it| it.key == *key && it.value.is_some());
            self.job.semantics.is_shared_with_first(key)
                && !has_own
                && in_first(key) != new.as_ref()
        };
        placed.iter().find(would_share).map(|(key, _)| show(key).to_string())
    }

    /// Whether a later component has this key on the command line, and will keep it because it does
    /// not get the value that removes the key.
    fn stays_in_later(&self, value: &SiteValue, key: &[u8]) -> bool {
        self.job.own.iter().enumerate().skip(1).any(|(component, options)| {
            let gets_value = |other: &SiteValue| {
                other.force == value.force && other.spelled.key == value.spelled.key
            };
            options.get(key).is_some_and(|option| option.source.is_on_command_line())
                && !self.lists[self.list_of(component)].iter().any(gets_value)
        })
    }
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

fn without_defaults(options: &JobOptions) -> JobOptions {
    let is_default =
        |source: &_| matches!(source, ValueSource::SiteValue { force: Force::Default, .. });
    options.shared().filter(|option| !is_default(&option.source)).cloned().collect()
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

/// Returns the conflict between a value and the request, in which `user` is the rival option.
#[cold]
fn cannot_replace(value: &SiteValue, user: Option<JobOption>, why: &str) -> Error {
    let site = format!("the site's {} = {}", value.key, show(&value.spelled.value));
    let site = site.trim_end_matches(" = ");
    let Some(user) = user else {
        let cause = format!("{site} does not go with your request: {why}");
        return Error::new(cause).fix("leave that out");
    };
    let (yours, source) = (user.spelled(), &user.source);
    let cause = format!("{site} cannot replace your {} (from {source}): {why}", show(&yours));
    Error::new(cause).fix(format!("leave {} out", show(&user.key)))
}

/// Records for `explain` how a value met the user's option, if the user has one in its place.
fn explain<'p>(value: &SiteValue<'p>, user: Option<&JobOption>, reasons: &mut Reasons<'p>) {
    if !reasons.are_wanted() {
        return;
    }
    let (key, text) = (&value.spelled.key[..], &value.spelled.value[..]);
    let site = JobOption::new(key, text, ValueSource::Arguments).spelled();
    let user = user.map(|user| (user.spelled(), &user.source));
    let user = user.as_ref().map(|(spelled, source)| (&spelled[..], *source));
    let winner = user.filter(|_| value.force == Force::Default).map_or(&site[..], |it| it.0);
    reasons.add_merge(value.at, &value.key, user, &site, winner);
}
