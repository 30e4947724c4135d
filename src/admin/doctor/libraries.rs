//! Finds libraries that the dynamic loader would fail to load, or would load from the wrong place.
//!
//! The findings come from `linker::survey`, which is only a model of the loader. If a trial has
//! shown that the real program loads, a predicted failure is a warning instead of an error.

use std::collections::BTreeSet;
use std::path::Path;

use super::linked::LinkedCommand;
use super::trials::TrialResults;
use crate::admin::findings::{Findings, Severity};
use crate::admin::linker::{
    self, Library, LibraryFinder, LoadReason, MixedSuite, PluginNeed, State, Suite, System, Visit,
};
use crate::base::bytes::{Bytes, Word, path_bytes, show, show_path};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::plan::libraries;
use crate::profile::{Expander, Settings, toml_text};

/// Checks the libraries of every command, and returns the number of ELF files that were read.
pub fn check(
    linked: &[LinkedCommand],
    trial_results: &TrialResults,
    env: &Environment,
    findings: &mut Findings,
) -> usize {
    let system = &System::probe();
    let finder = &mut LibraryFinder::new(system, env);
    let mut files = BTreeSet::new();
    let mut harmless = BTreeSet::new();
    // The commands that loaded in a trial come first, so that the faults which they prove harmless
    // are known when the other commands are checked.
    let (loaded, others): (Vec<_>, Vec<_>) =
        linked.iter().partition(|it| trial_results.loaded.contains(&it.command.name));
    for LinkedCommand { command, plan } in loaded.into_iter().chain(others) {
        let Some(survey) = plan.as_ref().and_then(|plan| linker::survey(system, plan)) else {
            continue;
        };
        let directories = libraries::directories(&command.settings, &Expander::new(env));
        let program = survey.root.path().unwrap_or(Path::new(""));
        let has_loaded = trial_results.loaded.contains(&command.name);
        let harmless = &mut harmless;
        let mut check =
            LibraryCheck { system, finder, findings, directories, program, has_loaded, harmless };
        check.setuid(&command.settings);
        survey.root.walk(&mut |visit| {
            if let State::Found { path, is_repeat: false, .. } = &visit.library.state {
                files.insert(path_bytes(path).to_vec());
            }
            check.library(visit);
        });
        for problem in survey.problems {
            findings.add(Severity::error_if(!has_loaded), "configuration", problem);
        }
    }
    files.len()
}

/// The state for checking the libraries of one command.
struct LibraryCheck<'c, 's> {
    system: &'c System,
    finder: &'c mut LibraryFinder<'s>,
    findings: &'c mut Findings,
    /// The expanded entries of `libraries.path`.
    directories: Vec<Word>,
    program: &'c Path,
    /// Whether a trial has shown that the real program loads, whatever the model predicts.
    has_loaded: bool,
    /// The messages of the predicted faults in spite of which a real program has loaded.
    harmless: &'c mut BTreeSet<String>,
}

impl LibraryCheck<'_, '_> {
    fn setuid(&mut self, Settings { libraries, .. }: &Settings) {
        if !self.system.object(self.program).is_ok_and(|object| object.is_setuid) {
            return;
        }
        let cause = format!(
            "{} is setuid or setgid, so the loader ignores LD_LIBRARY_PATH and LD_PRELOAD",
            show_path(self.program)
        );
        let fix = "give it an RPATH (patchelf --force-rpath --set-rpath DIR FILE), \
            or list the directory in /etc/ld.so.conf.d";
        let needs_them = !libraries.path.is_empty() || !libraries.preload.is_empty();
        self.findings.add(Severity::error_if(needs_them), "setuid", Error::new(cause).fix(fix));
    }

    fn library(&mut self, visit: Visit) {
        // An optional plugin that cannot be loaded is skipped, so its failure is only a warning. A
        // plugin that loads the wrong copy of a library does run, so that is an error further down.
        let is_fatal = visit.usage == PluginNeed::Required && !self.has_loaded;
        if let Some((check, problem)) = self.load_failure(visit) {
            let cause = &problem.details().cause;
            if visit.usage == PluginNeed::Required && self.has_loaded {
                self.harmless.insert(cause.clone());
            }
            let is_fatal = is_fatal && !self.harmless.contains(cause);
            self.findings.add(Severity::error_if(is_fatal), check, problem);
        }
        if let Some(problem) = undefined_symbols(visit.library) {
            let is_fatal = is_fatal && visit.library.is_faulty();
            self.findings.add(Severity::error_if(is_fatal), "undefined-symbol", problem);
        }
        let if_used = Severity::error_if(visit.usage != PluginNeed::Unused);
        if let Some(problem) = self.overriding_rpath(visit.library) {
            self.findings.add(if_used, "rpath", problem);
        }
        for mixed in &visit.library.mixed {
            self.findings.add(if_used, "mixed-family", mixed_problem(mixed));
        }
    }

    /// Returns the name of the check and the problem, if the library cannot be loaded.
    fn load_failure(&mut self, visit: Visit) -> Option<(&'static str, Error)> {
        let (library, program) = (visit.library, self.program);
        let needs = || format!("{} needs {}", dependent_name(visit, program), show(&library.name));
        match &library.state {
            State::Missing { tried } => {
                let notes = tried.iter().filter_map(|place| place.note.as_ref());
                let notes: String = notes.map(|note| format!(" ({note})")).collect();
                let cause = format!("{}, which was not found{notes}", needs());
                Some(("missing-library", Error::new(cause).fix(self.fix_for(library))))
            }
            State::Broken { path, why } => {
                let cause = format!("{} cannot be loaded: {why}", show_path(path));
                let fix = "replace it with a whole copy, built for this machine";
                Some(("broken-file", Error::new(cause).fix(fix)))
            }
            State::Found { path, .. } if !library.missing_versions.is_empty() => {
                let cause = format!(
                    "{} with the symbol version {}, which {} lacks",
                    needs(),
                    show(&library.missing_versions.join(&b' ')),
                    show_path(path)
                );
                Some(("symbol-version", Error::new(cause).fix(self.fix_for(library))))
            }
            State::Found { .. } | State::Script { .. } => None,
        }
    }

    /// Returns a problem if the library loads through an RPATH, although `libraries.path` has
    /// another copy of it.
    fn overriding_rpath(&self, library: &Library) -> Option<Error> {
        let State::Found { path, reason: LoadReason::Rpath, is_repeat: false } = &library.state
        else {
            return None;
        };
        if !library.missing_versions.is_empty() {
            return None;
        }
        let directory = self.directory_with_other_copy(library, path)?;
        // The message names the suite and not what needs it, so that a whole suite gets one
        // finding. The fix is the same for all of its libraries.
        let what = match Suite::of(&library.name) {
            Some(suite) => suite.name.to_owned(),
            None => show(&library.name).to_string(),
        };
        let cause = format!(
            "an RPATH beats libraries.path: {what} comes from {}, not from {}",
            show_path(path.parent().unwrap_or(path)),
            show_path(directory)
        );
        Some(Error::new(cause).fix(preload_fix(directory, &library.name)))
    }

    /// Returns the directory from which `libraries.path` would supply the library, unless the copy
    /// there is the same file as `found`.
    fn directory_with_other_copy(&self, library: &Library, found: &Path) -> Option<&Path> {
        let found = self.system.object(found).ok()?;
        for directory in self.directories.iter().map(|directory| directory.as_path()) {
            if let Ok(copy) = self.system.object(&directory.join(library.name.as_path()))
                && copy.architecture == found.architecture
            {
                return if copy.identity == found.identity { None } else { Some(directory) };
            }
        }
        None
    }

    /// Returns the fix for a library that is missing or lacks a symbol version. If a suitable copy
    /// is installed nearby, the fix has the line that makes the profile use it.
    fn fix_for(&mut self, library: &Library) -> String {
        let name = &library.name;
        let Some(directory) = self.finder.find(name, &library.missing_versions, self.program)
        else {
            if name.contains(&b'/') {
                return "install it, or correct the path that names it".into();
            }
            let example = "libraries.path = [\"/path/to/lib\"]";
            return format!("install it, or name its directory in the profile:\n{example}");
        };
        if matches!(
            library.state,
            State::Found { reason: LoadReason::Rpath | LoadReason::Preload, .. }
        ) {
            return preload_fix(&directory, name);
        }
        let known = self.directories.iter().map(Word::as_slice);
        let others = known.filter(|known| known.as_path() != directory);
        let all = toml_text::list([path_bytes(&directory)].into_iter().chain(others));
        format!("put this in the profile:\nlibraries.path = {all}")
    }
}

fn undefined_symbols(library: &Library) -> Option<Error> {
    const MAX_SHOWN: usize = 5;
    let symbols = Some(&library.undefined).filter(|symbols| !symbols.is_empty())?;
    let names: Vec<_> =
        symbols.iter().take(MAX_SHOWN).map(|it| show(&it.name).to_string()).collect();
    let when = if library.is_faulty() { "" } else { ", so a call of that would end the program" };
    let cause = format!(
        "{} needs {}, which no library defines{when}",
        show_path(library.path()?),
        names.join(", ")
    );
    Some(
        Error::new(cause)
            .fix("add the library that does to libraries.preload, or build it against these"),
    )
}

fn mixed_problem(MixedSuite { suite, members }: &MixedSuite) -> Error {
    let list: Vec<String> = members.iter().map(|path| show_path(path).to_string()).collect();
    let cause = format!(
        "the libraries of {} come from more than one prefix: {}",
        suite.name,
        list.join(", ")
    );
    let first = &members[0];
    Error::new(cause)
        .fix(preload_fix(first.parent().unwrap_or(first), path_bytes(first).file_name()))
}

/// Names the program, library or plugin that needs the visited library, for a message.
fn dependent_name(Visit { needed_by, plugin, usage, .. }: Visit, program: &Path) -> String {
    let dependent = needed_by.and_then(Library::path).unwrap_or(program);
    let name = show(path_bytes(dependent).file_name());
    let unused = if usage == PluginNeed::Unused { ", not in use" } else { "" };
    match plugin {
        Some(plugin) if needed_by.is_none() && plugin.kind == linker::PMIX_LIBRARY => {
            "Slurm's pmix plugin".into()
        }
        Some(plugin) if needed_by.is_none() => format!("a {}", plugin.kind),
        Some(plugin) if plugin.library.path() == Some(dependent) => {
            format!("{name} ({}{unused})", plugin.kind)
        }
        _ => name.to_string(),
    }
}

/// Returns the fix that preloads a library from `directory`. For a member of a suite it preloads
/// all the members, because they must not be mixed with those of another copy.
fn preload_fix(directory: &Path, name: &[u8]) -> String {
    let mut names = vec![name.to_vec()];
    if let Some(suite) = Suite::of(name) {
        // A soname has three parts: this accepts libucp.so.0, and not libucp.so.0.0.0.
        let is_soname = |name: &Word| suite.has(name) && name.fields(b'.').count() == 3;
        let files = paths_in(directory).map(|path| path_bytes(&path).file_name().to_vec());
        names = files.filter(is_soname).collect();
        names.sort();
    }
    format!(
        "put this in the profile:\nlibraries.preload = [{{ dir = {}, names = {} }}]",
        toml_text::value(path_bytes(directory)),
        toml_text::list(names)
    )
}
