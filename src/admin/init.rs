//! `init`: a working profile for an installation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::installation::Files;
use super::linker::{self, FAMILIES, Nearby, State, System, Usage};
use super::output::Report;
use super::{commands, links};
use crate::base::bytes::{Bytes, path_bytes, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::preset::Preset;
use crate::profile::toml_text;
use crate::profile::{Profile, Source};

/// Each directory that is added can bring libraries that need another.
const MOST_ROUNDS: usize = 8;

pub fn report(prefix: &Path, caller: &Environment) -> Result<Report> {
    let mut prefix = links::absolute(prefix)?;
    prefix.read_dir().map_err(|error| {
        Error::io("inspect", &prefix, error)
            .fix("name the directory that holds the installation's bin and lib")
    })?;
    if prefix.ends_with("bin") {
        prefix.pop();
    }
    toml_text::check(path_bytes(&prefix))?;
    let files = Files::below(&prefix);
    let Some((preset, bin)) = files.programs() else { return for_ucx(&prefix, &files) };

    let mut head = format!("# The {} installation in {}.\n", preset.name(), show_path(&prefix));
    head +=
        &format!("preset = \"{}\"\nbin = {}\n", preset.name(), toml_text::value(path_bytes(bin)));
    let variables = files.variables(preset, bin);
    let mut tail = match (variables.is_empty(), preset.is_mpi()) {
        (false, _) => "\n# Where the clients find their configuration.\n".to_owned(),
        (true, false) => "\n# No configuration lies in the prefix, so the clients use the one that they were built for.\n".to_owned(),
        (true, true) => String::new(),
    };
    for (name, value) in variables {
        toml_text::check(&value)?;
        tail += &format!("env.{name} = {}\n", toml_text::value(value));
    }

    // The profile must work for callers who lack what this one happens to have.
    let mut env = commands::for_checks(caller);
    env.set(LIBRARY_PATH, None);
    env.set(PRELOAD, None);
    let system = System::probe();
    let mut needs = Needs {
        nearby: Nearby::new(&system, caller),
        own: ["lib", "lib64"].map(|below| prefix.join(below)),
        directories: Vec::new(),
        missing: BTreeMap::new(),
    };
    for _ in 0..MOST_ROUNDS {
        let known = needs.directories.len();
        needs.add_from(
            &Source::new(
                prefix.join("hpcshim.toml"),
                [&head, &needs.text(), &tail].map(String::as_str).concat(),
            ),
            &system,
            &env,
        )?;
        if needs.directories.len() == known {
            break;
        }
    }
    Ok(Report { is_fine: needs.missing.is_empty(), ..Report::fine(head + &needs.text() + &tail) })
}

/// A UCX alone has no launcher, and goes under the Open MPI that is on PATH.
fn for_ucx(prefix: &Path, files: &Files) -> Result<Report> {
    let Some(directory) = files.find("libucp.so.0").and_then(Path::parent) else {
        return Err(Error::new(format!(
            "found no scheduler, MPI launcher or UCX in {}",
            show_path(prefix)
        ))
        .fix(
            "name the directory that holds its bin, or use hpcshim capture on its set-up script",
        ));
    };
    Ok(Report::lines(&[
        format!("# The UCX in {}, under the Open MPI on PATH.", show_path(prefix)),
        format!("preset = \"{}\"\n", Preset::OpenMpi.name()),
        "# Preloaded, because an RPATH in Open MPI would beat a library path.".into(),
        format!(
            "libraries.preload = [{{ dir = {}, names = {} }}]",
            toml_text::value(path_bytes(directory)),
            toml_text::list(FAMILIES[0].1.iter().map(|stem| format!("{stem}.so.0")))
        ),
    ]))
}

struct Needs<'s> {
    nearby: Nearby<'s>,
    /// The prefix's own library directories.
    own: [PathBuf; 2],
    /// Each with the reason for it.
    directories: Vec<(PathBuf, String)>,
    missing: BTreeMap<Vec<u8>, String>,
}

impl Needs<'_> {
    fn add_from(&mut self, source: &Source, system: &System, env: &Environment) -> Result<()> {
        self.missing.clear();
        let profile = Profile::parse(source)?;
        for command in commands::candidates(&profile)? {
            let plan = match command.plan(&profile, env) {
                Err(error) if command.is_absent(&error) => continue,
                plan => plan?,
            };
            let Some(survey) = linker::survey(system, &plan) else { continue };
            let program = survey.root.path().unwrap_or(Path::new(""));
            survey.root.walk(&mut |visit| {
                let (library, Some(needer)) =
                    (visit.library, visit.needed_by.filter(|_| visit.usage != Usage::Unused))
                else {
                    return;
                };
                let reason =
                    format!("{} needs {}", show(needer.name.file_name()), show(&library.name));
                let identity = |path: &Path| {
                    system.object(path).ok().map(|object| (object.architecture, object.identity))
                };
                let directory = match &library.state {
                    _ if library.is_faulty() => {
                        self.nearby.find(&library.name, &library.missing_versions, program)
                    }
                    // The system has another release of a library that came with the clients.
                    State::Found { path, rule, .. }
                        if rule.is_systems() && !program.starts_with("/usr/bin") =>
                    {
                        let is_other_copy = |copy: PathBuf| {
                            identity(&copy)
                                .zip(identity(path))
                                .is_some_and(|(own, found)| own.0 == found.0 && own.1 != found.1)
                        };
                        self.own
                            .iter()
                            .find(|directory| is_other_copy(directory.join(library.name.as_path())))
                            .cloned()
                    }
                    _ => None,
                };
                match directory {
                    Some(directory)
                        if self.directories.iter().all(|(known, _)| *known != directory) =>
                    {
                        self.directories.push((directory, reason))
                    }
                    None if library.is_faulty() && visit.usage == Usage::Required => {
                        _ = self.missing.insert(library.name.clone(), reason)
                    }
                    _ => {}
                }
            });
        }
        Ok(())
    }

    fn text(&self) -> String {
        let mut text: String = self
            .directories
            .iter()
            .map(|(directory, reason)| {
                format!("# {reason}, which is in {}.\n", show_path(directory))
            })
            .collect();
        text.extend(self.missing.values().map(|reason| {
            format!(
                "# TO DO: {reason}, which was not found. Add its directory to libraries.path.\n"
            )
        }));
        if !self.directories.is_empty() {
            text += &format!(
                "libraries.path = {}\n",
                toml_text::list(
                    self.directories.iter().map(|(directory, _)| path_bytes(directory))
                )
            );
        }
        if text.is_empty() { text } else { format!("\n{text}") }
    }
}
