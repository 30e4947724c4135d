//! Planning stops at its first error. To see the next, the setting at fault is left out.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::environment::Environment;
use crate::profile::{Change, DefaultValue, Origin, Preload, Profile, Settings, Text};

/// Returns whether the command gets a link.
pub fn until_it_plans(
    command: &mut Command,
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) -> bool {
    loop {
        let error = match command.gets_link(profile, env) {
            Ok(gets_link) => return gets_link,
            Err(error) => error,
        };
        let offset = error.details().place.clone();
        findings.error("plan", error);
        if !offset.is_some_and(|offset| leave_out(&mut command.settings, offset)) {
            return true;
        }
    }
}

/// Returns whether something stood at `offset`.
fn leave_out(settings: &mut Settings, offset: crate::base::place::Place) -> bool {
    let is_found = std::cell::Cell::new(false);
    let is_here = |at: Origin| {
        is_found.set(is_found.get() || at.is_at(&offset));
        at.is_at(&offset)
    };
    let stays = |text: &Text| !is_here(text.at);

    let Settings { libraries, submit, .. } = settings;
    for texts in [
        &mut settings.args,
        &mut settings.args_after,
        &mut settings.forward,
        &mut libraries.path,
        &mut libraries.drop,
    ] {
        texts.retain(stays);
    }
    for text in [&mut submit.constraint, &mut submit.license_queue, &mut submit.drmaa] {
        text.take_if(|text| !stays(text));
    }
    libraries.command_scope.take_if(|at| is_here(*at));
    settings.own_launch_rule.take_if(|at| is_here(*at));
    submit.licenses.retain(|(name, _)| stays(name));
    submit.defaults.retain(|(name, value)| {
        stays(name) && !matches!(value, DefaultValue::Text(text) if !stays(text))
    });
    libraries.preload.retain_mut(|item| match item {
        Preload::File(text) => stays(text),
        Preload::Search { dir, names, at } => {
            let had_names = !names.is_empty();
            names.retain(stays);
            !is_here(*at) && dir.iter().all(stays) && had_names != names.is_empty()
        }
    });
    settings.env.retain(|variable| {
        stays(&variable.name)
            && match &variable.change {
                Change::Set(text) => stays(text),
                Change::Unset => true,
                Change::Edit(edit) => edit
                    .default
                    .iter()
                    .chain(&edit.prepend)
                    .chain(&edit.append)
                    .chain(&edit.remove)
                    .all(stays),
            }
    });
    is_found.get()
}
