//! Checks that the link directory is up to date, and that calls from inside a job reach its links.

use std::path::Path;

use super::linked::LinkedCommand;
use crate::admin::findings::{Findings, Severity};
use crate::admin::links::{Manifest, ManifestEntry, directory_of, is_link};
use crate::admin::paths::show_quoted;
use crate::base::bytes::{Bytes, Word, path_bytes, show, show_path};
use crate::base::elf::{self, Startup, is_hpcshim};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::Source;
use crate::job::Reasons;
use crate::plan::edits::Edits;
use crate::profile::{Expander, Scope, Settings, lookup, toml_text};

/// `from_modules` names the commands that only some MPI modules have. Their links are not stale
/// while another module is loaded.
pub fn check(
    linked: &[LinkedCommand],
    from_modules: &[String],
    source: &Source,
    env: &Environment,
    findings: &mut Findings,
) {
    let names: Vec<&str> = linked.iter().map(|linked| linked.command.name.as_str()).collect();
    let directory = directory_of(source);
    check_binary(&names, directory.as_deref(), findings);
    if let Some(directory) = &directory {
        check_links(&names, from_modules, directory, findings);
    }
    // A job's PATH is worth checking even before a link directory exists, so a placeholder is used.
    let directory = directory.unwrap_or("/the/link/directory".into());
    for LinkedCommand { command, .. } in linked.iter().filter(|linked| linked.plan.is_some()) {
        check_jobs_path(&command.settings, &names, &directory, env, findings);
    }
}

/// Warns if hpcshim is linked dynamically. This checks the binary that the links lead to, or the
/// running one if there are no links.
fn check_binary(names: &[&str], directory: Option<&Path>, findings: &mut Findings) {
    let link = directory
        .and_then(|directory| names.iter().map(|name| directory.join(name)).find(|it| is_link(it)));
    if let Ok(binary) = link.map_or_else(std::env::current_exe, |link| link.canonicalize())
        && let Ok(Startup::Dynamic { .. }) = elf::startup(&binary)
    {
        let cause = format!(
            "{} is not static, so a caller's LD_PRELOAD or broken library path enters it",
            show_path(&binary)
        );
        let fix = "use a package, or build it with cargo build --release in a checkout";
        findings.warn("not-static", Error::new(cause).fix(fix));
    }
}

/// Reports each link that is missing or broken, or that the profile does not call for.
fn check_links(names: &[&str], from_modules: &[String], directory: &Path, findings: &mut Findings) {
    let is_relative =
        directory.join(lookup::FILE_NAME).read_link().is_ok_and(|it| it.is_relative());
    let flag = if is_relative { " --relative" } else { "" };
    let fix = format!("hpcshim install{flag} -p {0} --dir {0}", show_quoted(directory));
    let mut report = |path: &Path, what: &str| {
        findings.error("stale-link", Error::new(format!("{} {what}", show_path(path))).fix(&fix));
    };
    for path in names.iter().map(|name| directory.join(name)).filter(|path| !is_link(path)) {
        if path.exists() {
            report(&path, "is not a link to hpcshim");
        } else if let Ok(target) = path.read_link() {
            report(&path, &format!("leads to {}, which does not exist", show_path(&target)));
        } else {
            report(&path, "is missing");
        }
    }
    for entry in Manifest::read(directory).ok().flatten().unwrap_or_default().0 {
        let mut wanted = names
            .iter()
            .copied()
            .chain(from_modules.iter().map(String::as_str))
            .chain([lookup::FILE_NAME]);
        let is_wanted = wanted.any(|name| entry.name() == Path::new(name));
        if matches!(entry, ManifestEntry::Link { .. }) && entry.is_intact(directory) && !is_wanted {
            let what = "is stale: the profile, or the installation, no longer has that command";
            report(&directory.join(entry.name()), what);
        }
    }
}

/// Reports a profile that puts the real programs ahead of the links on PATH. A job inherits that
/// PATH, so its own calls of srun or mpirun would bypass the links.
fn check_jobs_path(
    settings: &Settings,
    names: &[&str],
    directory: &Path,
    caller: &Environment,
    findings: &mut Findings,
) {
    let Some(variable) = settings.env.iter().rfind(|variable| variable.name.text == "PATH") else {
        return;
    };
    let mut before = caller.clone();
    let links_first = [path_bytes(directory), b":", caller.get(b"PATH").unwrap_or_default()];
    before.set(&b"PATH"[..], Some(links_first.concat()));
    let Ok(edits) = Edits::new(settings, &Expander::new(&before)) else { return };
    let mut after = before.clone();
    edits.apply(&mut after, false, &mut Reasons::unwanted());

    let has_real_program = |entry: &&[u8]| {
        let mut paths = names.iter().map(|name| entry.as_path().join(name));
        paths.any(|path| path.is_file() && !is_hpcshim(&path))
    };
    let mut ahead = after.search_path().take_while(|entry| entry.as_path() != directory);
    let Some(entry) = ahead.find(has_real_program) else { return };

    // Without one of these settings, the real programs inherit from the job everything that a link
    // would give them, so bypassing the links is harmless.
    let is_fatal = settings.libraries.scope_at(Scope::Command).is_some()
        || settings.submit.first_setting().is_some()
        || !settings.args_before_program.is_empty()
        || !settings.forward.is_empty();
    // A profile for a container takes its own links off the job's PATH on purpose.
    let has_link = |entry: &Word| names.iter().any(|name| is_link(&entry.as_path().join(name)));
    if !is_fatal && edits.of_list(b"PATH").iter().any(|edit| edit.remove.iter().any(has_link)) {
        return;
    }
    let cause = format!(
        "the profile puts {} ahead of the links on PATH, which hides them from a job's own calls",
        show(entry)
    );
    let fix = format!(
        "name it in `bin`, and put it behind the links:\nbin = {}\nenv.PATH = {{ append = {} }}",
        toml_text::value(entry),
        toml_text::list([entry])
    );
    findings.add(Severity::error_if(is_fatal), "hidden-link", variable.name.error(cause).fix(fix));
}
