//! What the loader would fail at, or get wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Linked;
use crate::admin::findings::{Findings, Severity};
use crate::admin::linker::{self, Library, Nearby, Rule, State, System, Usage, Visit};
use crate::base::bytes::{Bytes, Word, path_bytes, show, show_path};
use crate::base::disk::paths_in;
use crate::base::error::Error;
use crate::plan::{Environment, libraries};
use crate::profile::toml_text;
use crate::profile::{Expander, Settings, Source};

/// Returns how many files were read.
pub fn check(
    linked: &[Linked],
    source: &Source,
    env: &Environment,
    findings: &mut Findings,
) -> usize {
    let system = System::probe();
    let mut nearby = Nearby::new(&system, env);
    let mut files = BTreeSet::new();
    for Linked { command, plan } in linked {
        let Some(survey) = plan.as_ref().and_then(|plan| linker::survey(&system, plan)) else {
            continue;
        };
        let (settings, expander) = (&command.settings, Expander::new(source, env));
        let directories = libraries::directories(settings, &expander);
        let program = survey.root.path().unwrap_or(Path::new(""));
        let mut check = Check {
            system: &system,
            nearby: &mut nearby,
            findings,
            settings,
            directories,
            program,
        };
        check.setuid();
        survey.root.walk(&mut |visit| {
            if let State::Found { path, is_repeat: false, .. } = &visit.library.state {
                files.insert(path_bytes(path).to_vec());
            }
            check.library(visit);
        });
        survey.problems.into_iter().for_each(|problem| findings.error("configuration", problem));
    }
    files.len()
}

struct Check<'c, 's> {
    system: &'c System,
    nearby: &'c mut Nearby<'s>,
    findings: &'c mut Findings,
    settings: &'c Settings<'c>,
    /// `libraries.path`.
    directories: Vec<Word>,
    program: &'c Path,
}

impl Check<'_, '_> {
    fn setuid(&mut self) {
        let libraries = &self.settings.libraries;
        if self.system.object(self.program).is_ok_and(|object| object.is_setuid) {
            let cause = format!(
                "{} is setuid or setgid, so the loader ignores LD_LIBRARY_PATH and LD_PRELOAD",
                show_path(self.program)
            );
            let fix = "give it an RPATH (patchelf --force-rpath --set-rpath DIR FILE), or list the directory in /etc/ld.so.conf.d";
            self.findings.add(
                Severity::error_if(!libraries.path.is_empty() || !libraries.preload.is_empty()),
                "setuid",
                Error::new(cause).fix(fix),
            );
        }
    }

    fn library(&mut self, visit: Visit) {
        let library = visit.library;
        // A plugin that cannot load is skipped. One that loads the wrong copy is run.
        let if_required = Severity::error_if(visit.usage == Usage::Required);
        let if_used = Severity::error_if(visit.usage != Usage::Unused);
        let needs =
            || format!("{} needs {}", describe_needer(visit, self.program), show(&library.name));
        match &library.state {
            State::Missing { tried } => {
                let notes: String = tried
                    .iter()
                    .filter_map(|place| place.note.as_ref())
                    .map(|note| format!(" ({note})"))
                    .collect();
                let problem = Error::new(format!("{}, which was not found{notes}", needs()));
                let fix = self.fix_for(library);
                self.findings.add(if_required, "missing-library", problem.fix(fix));
            }
            State::Broken { path, why } => {
                let problem = Error::new(format!("{} cannot be loaded: {why}", show_path(path)));
                self.findings.add(
                    if_required,
                    "broken-file",
                    problem.fix("replace it with a whole copy, built for this machine"),
                );
            }
            State::Found { path, .. } if !library.missing_versions.is_empty() => {
                let versions = library.missing_versions.join(&b' ');
                let problem = Error::new(format!(
                    "{} with the symbol version {}, which {} lacks",
                    needs(),
                    show(&versions),
                    show_path(path)
                ));
                let fix = self.fix_for(library);
                self.findings.add(if_required, "symbol-version", problem.fix(fix));
            }
            State::Found { path, rule: Rule::Rpath, is_repeat: false } => {
                if let Some(directory) = self.directory_with_other_copy(library, path) {
                    // One finding for a whole family, whoever needs it: the fix is the same.
                    let what = linker::family_of(&library.name)
                        .map_or(show(&library.name).to_string(), |(family, _)| family.to_owned());
                    let cause = format!(
                        "an RPATH beats libraries.path: {what} comes from {}, not from {}",
                        show_path(path.parent().unwrap_or(path)),
                        show_path(&directory)
                    );
                    self.findings.add(
                        if_used,
                        "rpath",
                        Error::new(cause).fix(preload_fix(&directory, &library.name)),
                    );
                }
            }
            _ => {}
        }
        for (family, members) in &library.mixed {
            let list: Vec<String> =
                members.iter().map(|path| show_path(path).to_string()).collect();
            let fix = preload_fix(
                members[0].parent().unwrap_or(&members[0]),
                path_bytes(&members[0]).file_name(),
            );
            self.findings.add(
                if_used,
                "mixed-family",
                Error::new(format!(
                    "the libraries of {family} come from more than one prefix: {}",
                    list.join(", ")
                ))
                .fix(fix),
            );
        }
    }

    fn directory_with_other_copy(&self, library: &Library, found: &Path) -> Option<PathBuf> {
        let found = self.system.object(found).ok()?;
        let copy = |directory: &Word| {
            self.system.object(&directory.as_path().join(library.name.as_path())).ok()
        };
        let (directory, copy) = self
            .directories
            .iter()
            .filter_map(|directory| Some((directory, copy(directory)?)))
            .find(|(_, copy)| copy.architecture == found.architecture)?;
        (copy.identity != found.identity).then(|| directory.as_path().to_owned())
    }

    fn fix_for(&mut self, library: &Library) -> String {
        let is_beaten =
            matches!(library.state, State::Found { rule: Rule::Rpath | Rule::Preload, .. });
        match self.nearby.find(&library.name, &library.missing_versions, self.program) {
            Some(directory) if is_beaten => preload_fix(&directory, &library.name),
            Some(directory) => {
                let all = [path_bytes(&directory)].into_iter().chain(self.directories.iter().map(Word::as_slice).filter(|known| known.as_path() != directory));
                format!("put this in the profile:\nlibraries.path = {}", toml_text::list(all))
            }
            None if library.name.contains(&b'/') => "install it, or correct the path that names it".into(),
            None => "install it, or name its directory in the profile:\nlibraries.path = [\"/path/to/lib\"]".into(),
        }
    }
}

fn describe_needer(Visit { needed_by, plugin, usage, .. }: Visit, program: &Path) -> String {
    let needer = needed_by.and_then(Library::path).unwrap_or(program);
    let name = show(path_bytes(needer).file_name());
    let unused = if usage == Usage::Unused { ", not in use" } else { "" };
    match plugin {
        Some(plugin) if needed_by.is_none() => format!("a {}", plugin.kind),
        Some(plugin) if plugin.library.path() == Some(needer) => {
            format!("{name} ({}{unused})", plugin.kind)
        }
        _ => name.to_string(),
    }
}

/// A family must be preloaded whole.
fn preload_fix(directory: &Path, name: &[u8]) -> String {
    let mut names = vec![name.to_vec()];
    if let Some(family) = linker::family_of(name) {
        let files = paths_in(directory).map(|path| path_bytes(&path).file_name().to_vec());
        names = files
            .filter(|name| {
                linker::family_of(name) == Some(family) && name.fields(b'.').count() == 3
            })
            .collect();
        names.sort();
    }
    format!(
        "put this in the profile:\nlibraries.preload = [{{ dir = {}, names = {} }}]",
        toml_text::value(path_bytes(directory)),
        toml_text::list(names)
    )
}
