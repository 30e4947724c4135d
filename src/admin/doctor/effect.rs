//! Finds keys that are valid, but can have no effect where they are written.
//!
//! A key at the top of a profile is inherited by every command, and most commands ignore most keys.
//! So a key is reported only if it affects none of the commands that have it.

use std::collections::BTreeMap;

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::error::Error;
use crate::base::source::Origin;
use crate::family::Starts;
use crate::family::drmaa::Drmaa;
use crate::profile::{
    IdleFalse, Libraries, NamedKey, Preload, Profile, RequestKey, Scope, Settings, Submit,
};

/// Why a key has no effect on one command, or `None` if it has an effect. The text completes a
/// sentence that begins with the command's name, as in "creates no job".
type WhyUnused = Option<&'static str>;

/// One key in the settings of one command, and whether it affects that command.
struct KeyUse<'p> {
    key: String,
    at: Origin<'p>,
    why_unused: WhyUnused,
}

pub fn check(commands: &[Command], findings: &mut Findings) {
    let mut by_place: BTreeMap<_, Vec<(&str, KeyUse)>> = BTreeMap::new();
    for command in commands {
        for key_use in uses(command) {
            by_place.entry(key_use.at.key()).or_default().push((&command.name, key_use));
        }
    }
    for uses_of_key in by_place.values() {
        if uses_of_key.iter().any(|(_, key_use)| key_use.why_unused.is_none()) {
            continue;
        }
        let (command, KeyUse { key, at, why_unused }) = &uses_of_key[0];
        let cause = match (uses_of_key.len(), why_unused) {
            (1, Some(why)) => format!("`{key}` has no effect here: {command} {why}"),
            _ => format!("`{key}` has no effect on any of the commands that get a link"),
        };
        let fix = "remove it, or move it to a command that it is meant for";
        findings.warn("no-effect", Error::new(cause).at(*at).fix(fix));
    }
}

/// Warns of each `KEY = false` that has no earlier value to clear.
pub fn check_falses(profile: &Profile, findings: &mut Findings) {
    for IdleFalse { key, at } in profile.idle_falses() {
        let cause = format!(
            "`{key} = false` has no effect: it only clears what an earlier layer says for that \
             key, and there is none"
        );
        let fix = match key.split('.').collect::<Vec<_>>()[..] {
            ["submit", "set", _, ..] => "to keep users from asking for it, refuse it in a rule",
            ["command", _] => {
                "to forbid a command, give it a `refuse`; `links` says which get a link"
            }
            ["hook"] => "to spare these calls another rule's hook, give that rule an `unless`",
            _ => "remove it",
        };
        findings.warn("no-effect", Error::new(cause).at(at).fix(fix));
    }
}

/// Returns each key in the command's settings that could be without effect.
fn uses<'c>(command: &'c Command) -> Vec<KeyUse<'c>> {
    // These three patterns have no `..`, so that a new key does not compile until it is handled
    // here.
    let Settings {
        args,
        args_after,
        args_before_program,
        forward,
        spank_options,
        libraries,
        env,
        submit,
        refuse,
        // These also act on a call that is refused, logged or bypassed, or on no call at all.
        target: _,
        preset: _,
        bin: _,
        links: _,
        remote: _,
        log: _,
        // The `policy` module checks these.
        rule: _,
        resource_names: _,
    } = &command.settings;
    let Libraries { path, preload, drop, scope } = libraries;
    let Submit { constraint, licenses, license_queue, defaults, set, on_conflict, drmaa } =
        &**submit;

    let mut uses = Vec::new();
    let refused: WhyUnused = refuse.as_ref().map(|_| "is refused");
    let mut add = |key: &str, at: Option<Origin<'c>>, why_unused: WhyUnused| {
        if let Some(at) = at {
            uses.push(KeyUse { key: key.into(), at, why_unused: refused.or(why_unused) });
        }
    };
    add("args", args.first().map(|text| text.at), None);
    add("args_after", args_after.first().map(|text| text.at), None);
    let by_prefix = unless(command.role().starts_programs(), "is not srun or an MPI launcher");
    add("args_before_program", args_before_program.first().map(|text| text.at), by_prefix);
    // `env.PATH` always has an effect, because it is used to find the program even under
    // HPCSHIM_BYPASS.
    for name in env.iter().map(|variable| &variable.name).filter(|name| name.text != "PATH") {
        add(&format!("env.{}", name.text), Some(name.at), None);
    }
    let effect = JobKeyEffects::of(command);
    let by_scope = libraries.scope_at(Scope::Job).and(effect.forward);
    add("libraries.path", path.first().map(|text| text.at), by_scope);
    add("libraries.preload", preload.first().map(Preload::at), by_scope);
    add("libraries.drop", drop.first().map(|text| text.at), None);
    let has_libraries = !(path.is_empty() && preload.is_empty() && drop.is_empty());
    let scope_at = scope.as_ref().map(|scope| scope.at);
    add("libraries.scope", scope_at, unless(has_libraries, "gets no libraries from the profile"));

    add("forward", forward.first().map(|text| text.at), effect.forward);
    add("spank_options", spank_options.first().map(|option| option.name.at), effect.site_options);
    for text in constraint.iter() {
        add("submit.constraint", Some(text.at), effect.submit);
    }
    add("submit.license_queue", license_queue.as_ref().map(|text| text.at), effect.submit);
    for name in licenses.iter().map(|license| &license.name) {
        add(&format!("submit.licenses.{}", name.text), Some(name.at), effect.submit);
    }
    for (table, entries) in [("defaults", defaults), ("set", set)] {
        for entry in entries {
            let why_unused = if entry.key == RequestKey::Named(NamedKey::Requeue) {
                effect.requeue
            } else {
                effect.submit
            };
            add(&format!("submit.{table}.{}", entry.key), Some(entry.at), why_unused);
        }
    }
    add("submit.on_conflict", on_conflict.as_ref().map(|choice| choice.at), effect.on_conflict);
    add("submit.drmaa", drmaa.as_ref().map(|text| text.at), effect.drmaa);
    uses
}

/// For each group of keys that concern jobs and ranks, whether those keys affect one command.
struct JobKeyEffects {
    submit: WhyUnused,
    requeue: WhyUnused,
    forward: WhyUnused,
    site_options: WhyUnused,
    on_conflict: WhyUnused,
    drmaa: WhyUnused,
}

impl JobKeyEffects {
    fn of(command: &Command) -> Self {
        let role = command.role();
        let scheduler = role.submits_to(&command.settings);
        let starts = role.launcher.map(|known| known.launcher.starts);
        let uses_library = command.submits_through_library();

        let submit = unless(scheduler.is_some() || uses_library, "creates no job");
        let is_interactive = matches!(starts, Some(Starts::Session | Starts::SessionOrStep));
        let library_forwards = scheduler.is_some_and(|scheduler| {
            matches!(scheduler.drmaa, Drmaa::ReadsDefaults { forwards: true, .. })
        });
        let forward = if uses_library {
            unless(library_forwards, "submits through a library that cannot be made to forward")
        } else {
            unless(starts.is_some(), "starts no job or rank")
        };
        let has_site_options = scheduler.is_some_and(|it| it.batch_grammar().has_site_options());
        Self {
            submit,
            requeue: submit.or(unless(!is_interactive, "starts no job that could be requeued")),
            forward,
            site_options: unless(has_site_options && starts.is_some(), "takes no SPANK options"),
            on_conflict: unless(starts.is_some() || uses_library, "starts no job or rank"),
            drmaa: unless(uses_library, "is a client or a launcher, and needs no library"),
        }
    }
}

fn unless(has_effect: bool, why: &'static str) -> WhyUnused {
    if has_effect { None } else { Some(why) }
}
