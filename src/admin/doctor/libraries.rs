//! What the loader would fail at, or get wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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

/// Returns how many files were read.
pub fn check(
    linked: &[LinkedCommand],
    tried: &TrialResults,
    env: &Environment,
    findings: &mut Findings,
) -> usize {
    let system = &System::probe();
    let nearby = &mut LibraryFinder::new(system, env);
    let mut files = BTreeSet::new();
    let mut harmless = BTreeSet::new();
    // Those that have been seen to load come first, and speak for the others.
    let (loading, others): (Vec<_>, Vec<_>) =
        linked.iter().partition(|it| tried.loading.contains(&it.command.name));
    for LinkedCommand { command, plan } in loading.into_iter().chain(others) {
        let Some(survey) = plan.as_ref().and_then(|plan| linker::survey(system, plan)) else {
            continue;
        };
        let directories = libraries::directories(&command.settings, &Expander::new(env));
        let program = survey.root.path().unwrap_or(Path::new(""));
        let has_loaded = tried.loading.contains(&command.name);
        let harmless = &mut harmless;
        let mut check =
            LibraryCheck { system, nearby, findings, directories, program, has_loaded, harmless };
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

struct LibraryCheck<'c, 's> {
    system: &'c System,
    nearby: &'c mut LibraryFinder<'s>,
    findings: &'c mut Findings,
    /// `libraries.path`.
    directories: Vec<Word>,
    program: &'c Path,
    /// Whether the real program has shown that it loads, whatever the model says.
    has_loaded: bool,
    /// The model's faults in spite of which a real program has loaded.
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
        // A plugin that cannot load is skipped. One that loads the wrong copy is run.
        let is_fatal = visit.usage == PluginNeed::Required && !self.has_loaded;
        if let Some((check, problem)) = self.why_it_fails(visit) {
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
        if let Some(problem) = self.rpath_that_wins(visit.library) {
            self.findings.add(if_used, "rpath", problem);
        }
        for mixed in &visit.library.mixed {
            self.findings.add(if_used, "mixed-family", mixed_problem(mixed));
        }
    }

    /// With the name of the check.
    fn why_it_fails(&mut self, visit: Visit) -> Option<(&'static str, Error)> {
        let (library, program) = (visit.library, self.program);
        let needs = || format!("{} needs {}", describe_needer(visit, program), show(&library.name));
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

    /// A library that loads well, but not from `libraries.path`, which has another copy.
    fn rpath_that_wins(&self, library: &Library) -> Option<Error> {
        let State::Found { path, rule: LoadReason::Rpath, is_repeat: false } = &library.state
        else {
            return None;
        };
        if !library.missing_versions.is_empty() {
            return None;
        }
        let directory = self.directory_with_other_copy(library, path)?;
        // One finding for a whole suite, whoever needs it: the fix is the same.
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

    /// The directory from which `libraries.path` would supply the library, if that is another file.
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

    fn fix_for(&mut self, library: &Library) -> String {
        let name = &library.name;
        let Some(directory) = self.nearby.find(name, &library.missing_versions, self.program)
        else {
            if name.contains(&b'/') {
                return "install it, or correct the path that names it".into();
            }
            let example = "libraries.path = [\"/path/to/lib\"]";
            return format!("install it, or name its directory in the profile:\n{example}");
        };
        if matches!(
            library.state,
            State::Found { rule: LoadReason::Rpath | LoadReason::Preload, .. }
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
    const MOST_SHOWN: usize = 5;
    let symbols = Some(&library.undefined).filter(|symbols| !symbols.is_empty())?;
    let names: Vec<_> =
        symbols.iter().take(MOST_SHOWN).map(|it| show(&it.name).to_string()).collect();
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
    let first: &PathBuf = &members[0];
    Error::new(cause)
        .fix(preload_fix(first.parent().unwrap_or(first), path_bytes(first).file_name()))
}

fn describe_needer(Visit { needed_by, plugin, usage, .. }: Visit, program: &Path) -> String {
    let needer = needed_by.and_then(Library::path).unwrap_or(program);
    let name = show(path_bytes(needer).file_name());
    let unused = if usage == PluginNeed::Unused { ", not in use" } else { "" };
    match plugin {
        Some(plugin) if needed_by.is_none() && plugin.kind == linker::PMIX_LIBRARY => {
            "Slurm's pmix plugin".into()
        }
        Some(plugin) if needed_by.is_none() => format!("a {}", plugin.kind),
        Some(plugin) if plugin.library.path() == Some(needer) => {
            format!("{name} ({}{unused})", plugin.kind)
        }
        _ => name.to_string(),
    }
}

/// A suite must be preloaded whole.
fn preload_fix(directory: &Path, name: &[u8]) -> String {
    let mut names = vec![name.to_vec()];
    if let Some(suite) = Suite::of(name) {
        // libucp.so.0, and not libucp.so.0.0.0.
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
