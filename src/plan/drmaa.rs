//! `submit.drmaa`: applies `[submit]` to a program that submits through a DRMAA library, and so has
//! no command line that hpcshim could edit.

use crate::base::bytes::{Bytes, path_bytes, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::Scheduler;
use crate::family::drmaa::{Drmaa, DrmaaInput, Tree};
use crate::job::{Forwarding, License, Reasons};
use crate::policy::{self, Machine, settle_conflict};
use crate::presets::{Preset, scheduler_choices};
use crate::profile::{Expander, Settings, Submit, Text};

const LIBRARY_VARIABLE: &str = "DRMAA_LIBRARY_PATH";

/// Points the program to the DRMAA library, and the library to private defaults that contain the
/// profile's licences and forwarded variables. Returns the files that this needs.
#[inline(never)]
pub fn configure<'a>(
    library: &Text<'a>,
    settings: &Settings<'a>,
    forwarding: &Forwarding<'a>,
    machine: Machine,
    expander: &Expander,
    env: &mut Environment<'a>,
    reasons: &mut Reasons<'a>,
) -> Result<Option<Tree>> {
    let scheduler = scheduler_for(library, settings)?;
    let path = expander.path(library)?;
    let absence = path.as_path().metadata().err();
    let is_assumed = absence.is_some() && machine == Machine::Offline;
    if let Some(error) = absence
        && !is_assumed
    {
        let error = Error::io("find the DRMAA library", path.as_path(), error);
        return Err(error.at(library.at).fix("correct the path"));
    }
    env.set(LIBRARY_VARIABLE.as_bytes(), Some(path));
    reasons.add(Some(library.at), LIBRARY_VARIABLE, || "is set".into());

    let submit = &settings.submit;
    policy::validate_constraint(submit, scheduler)?;
    let values = policy::read_values(submit, settings, scheduler.batch_grammar(), expander)?;
    let licenses = &policy::read_licenses(submit, scheduler)?;
    if let Some(value) = values.first() {
        settle_conflict(cannot_carry_values().at(value.at), settings, reasons)?;
    }
    let Drmaa::ReadsDefaults { build_defaults, .. } = scheduler.drmaa else {
        if let Some(specification) = native_specification(scheduler, licenses, submit) {
            settle_conflict(cannot_carry(library, scheduler, &specification), settings, reasons)?;
        }
        return Ok(None);
    };

    let (constraint, conflicts) = (&submit.constraint, Vec::new());
    let mut input = DrmaaInput { env, at: library.at, constraint, licenses, forwarding, conflicts };
    let redirect = build_defaults(&mut input);
    for conflict in input.conflicts {
        settle_conflict(conflict, settings, reasons)?;
    }
    // On a machine that lacks the library, the site's files of defaults are missing too.
    if is_assumed {
        return Ok(None);
    }
    let Some(redirect) = redirect? else { return Ok(None) };
    env.set(redirect.variable.as_bytes(), Some(path_bytes(&redirect.path).to_vec()));
    let text = "leads to the site's defaults with the licences added";
    reasons.add(Some(library.at), redirect.variable, || text.into());
    Ok(Some(redirect.tree))
}

/// Returns the native specification that has the effect of `[submit]`, for the administrator to
/// paste into the application. Returns `None` if the library reads defaults, or if there is nothing
/// to add.
pub fn native_specification(
    scheduler: &Scheduler,
    licenses: &[License],
    submit: &Submit,
) -> Option<String> {
    let Drmaa::ReadsNoDefaults { native_specification } = scheduler.drmaa else { return None };
    let words = native_specification(licenses, submit);
    if words.is_empty() { None } else { Some(show(&words.join(&b' ')).to_string()) }
}

/// Returns the scheduler that the library submits to, which the profile's presets must name.
fn scheduler_for(library: &Text, settings: &Settings) -> Result<&'static Scheduler> {
    if settings.remote.is_some() {
        return Err(library
            .error("`drmaa` needs files on this host, and [remote] runs the command on another")
            .fix("set remote = false for this command"));
    }
    Preset::last_scheduler(settings).and_then(Preset::scheduler).ok_or_else(|| {
        let choices = scheduler_choices(|scheduler| scheduler.family.name, "or");
        library
            .error("`drmaa` needs to know the scheduler")
            .fix(format!("set `preset` to {choices}"))
    })
}

fn cannot_carry_values() -> Error {
    let cause = "a DRMAA library lets an application replace a default, or asks for none, \
        so this rule cannot be carried";
    let fix = "turn it off in this command's table (submit.defaults = false, submit.set = false), \
        and put it in the application's native specification";
    Error::new(cause).fix(fix)
}

fn cannot_carry(library: &Text, scheduler: &Scheduler, specification: &str) -> Error {
    let cause = format!(
        "the DRMAA library of {} reads no defaults, so the rules cannot be carried",
        scheduler.family.name
    );
    let fix = format!(
        "add `{specification}` to the application's native specification, \
         then set submit.on_conflict = \"keep-user\" for this command"
    );
    library.error(cause).fix(fix)
}
