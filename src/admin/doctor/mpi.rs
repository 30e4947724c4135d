//! Checks that an MPI preset fits the launcher that it finds. Under `preset = "mpi"`, also keeps
//! the other checks to the MPI whose module is loaded.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::linked::LinkedCommand;
use crate::admin::commands::Command;
use crate::admin::findings::{Findings, Severity};
use crate::admin::links::directory_of;
use crate::base::bytes::{Bytes, show, show_path};
use crate::base::error::Error;
use crate::base::source::Source;
use crate::mpi;
use crate::policy::Machine;
use crate::presets::Preset;
use crate::profile::{Variable, VariableSetting, toml_text};

/// Compares the preset of each MPI launcher with the program that it finds on this machine.
pub fn check(linked: &[LinkedCommand], findings: &mut Findings) {
    // mpirun and mpiexec are usually one program, which is reported once.
    let mut seen = BTreeSet::new();
    let has_mpi =
        linked.iter().any(|it| it.plan.is_some() && it.command.role().is_unresolved_mpi());
    for LinkedCommand { command, plan } in linked {
        let settings = &command.settings;
        if command.machine == Machine::Offline || settings.remote.is_some() {
            continue;
        }
        if let Some(program) = plan.as_ref().map(|plan| plan.exec.real_program()) {
            if let Some((severity, problem)) = wrong_mpi(command, program)
                && seen.insert(program.as_path().canonicalize().ok())
            {
                findings.add(severity, "wrong-mpi", problem);
            }
        } else if command.role().is_unresolved_mpi()
            && settings.refuse.is_none()
            && !has_mpi
            && seen.insert(None)
        {
            let cause = format!("no MPI's {} was found, so none has been checked", command.name);
            findings.warn(
                "no-mpi",
                Error::new(cause).fix("load an MPI's module, and run doctor again"),
            );
        }
    }
}

/// Returns the problem if the command's preset does not fit the MPI launcher that it has found. It
/// is an error if the profile adds to that launcher's arguments, because every call then fails.
fn wrong_mpi(command: &Command, program: &[u8]) -> Option<(Severity, Error)> {
    let (role, settings) = (command.role(), &command.settings);
    let preset = role.launcher.filter(|it| it.preset.is_mpi() && it.launcher.shares_name)?.preset;
    let (path, name) = (show(program), preset.name());
    let problem = match (mpi::any::family_of(program), role.is_unresolved_mpi()) {
        (Some(found), false) if found.name != name => Error::new(format!(
            "the preset is {name}, but {path} takes the options of {}",
            found.title
        ))
        .fix(format!(
            "set preset = \"mpi\", which follows the loaded module, or \"{}\"",
            found.name
        )),
        (None, true) => Error::new(format!(
            "{path} is not known to be Open MPI's launcher or Hydra, so nothing can be added to \
             its arguments"
        ))
        .fix("set `preset` to openmpi or mpich if it takes their options"),
        _ => return None,
    };
    let sets_variable = |it: &Variable| !matches!(it.value, VariableSetting::Unset);
    let adds_arguments = settings.env.iter().any(sets_variable)
        || !(settings.forward.is_empty() && settings.args_before_program.is_empty())
        || !(settings.libraries.path.is_empty() && settings.libraries.preload.is_empty());
    let at = Preset::all_in(settings).rfind(|(it, _)| it.name() == name).map(|(_, at)| at);
    Some((Severity::error_if(adds_arguments), problem.at_if_known(at)))
}

/// Drops the plan of each launcher that another MPI than the loaded one supplies, such as the
/// system's mpirun.openmpi. Its trial and its libraries would be judged with the loaded module's
/// variables, under which nobody runs it.
pub fn skip_other_mpis(linked: &mut [LinkedCommand]) {
    let directory_of_program = |linked: &LinkedCommand| -> Option<PathBuf> {
        linked.plan.as_ref()?.exec.real_program().as_path().parent()?.canonicalize().ok()
    };
    let mpirun = linked.iter().find(|it| it.command.name == "mpirun");
    let Some(loaded) = mpirun.and_then(directory_of_program) else { return };
    for other in linked.iter_mut().filter(|it| it.command.link_depends_on_module()) {
        if directory_of_program(other).is_some_and(|directory| directory != loaded) {
            other.plan = None;
        }
    }
}

/// Removes the launchers that have no link because their module was not loaded during `install`,
/// and gives one warning for them all.
pub fn remove_unlinked(linked: &mut Vec<LinkedCommand>, source: &Source, findings: &mut Findings) {
    let Some(directory) = directory_of(source) else { return };
    let has_no_link = |it: &mut LinkedCommand| {
        it.command.link_depends_on_module()
            && directory.join(&it.command.name).symlink_metadata().is_err()
    };
    let names: Vec<&str> =
        linked.extract_if(.., has_no_link).map(|it| it.command.name.as_str()).collect();
    if names.is_empty() {
        return;
    }
    let cause = format!(
        "{} has no link for {}, so a direct call runs without the profile",
        show_path(&directory),
        names.join(" or ")
    );
    let tables: String = names
        .iter()
        .map(|name| format!("\n[command.{}]", toml_text::value(name.as_bytes())))
        .collect();
    let fix =
        format!("if users make such calls, add this to the profile and install again:{tables}");
    findings.warn("unlinked-mpi", Error::new(cause).fix(fix));
}
