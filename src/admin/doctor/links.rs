//! The link directory, and whether callers and jobs reach it.

use std::path::{Path, PathBuf};

use super::Linked;
use crate::admin::findings::{Findings, Severity};
use crate::admin::links::{Made, Manifest, directory_of, is_link};
use crate::base::bytes::{Bytes, path_bytes, shell_word, show, show_path};
use crate::base::elf::is_hpcshim;
use crate::base::elf::{self, Startup};
use crate::base::error::Error;
use crate::plan::edits::Edits;
use crate::plan::{Environment, Reasons};
use crate::profile::toml_text;
use crate::profile::{Expander, Source, lookup};

pub fn check(linked: &[Linked], source: &Source, env: &Environment, findings: &mut Findings) {
    let directory = directory_of(source);
    let link = directory
        .iter()
        .flat_map(|directory| linked.iter().map(|linked| directory.join(&linked.command.name)))
        .find(|path| is_link(path));
    if let Ok(binary) = link.map_or_else(std::env::current_exe, |link| link.canonicalize())
        && let Ok(Startup::Dynamic { .. }) = elf::startup(&binary)
    {
        let cause = format!(
            "{} is not static, so a caller's LD_PRELOAD or broken library path enters it",
            show_path(&binary)
        );
        findings.warn(
            "not-static",
            Error::new(cause)
                .fix("use a package, or build it with cargo build --release in a checkout"),
        );
    }
    if let Some(directory) = &directory {
        check_links(linked, directory, findings);
        check_callers_path(linked, directory, env, findings);
    }
    linked
        .iter()
        .for_each(|one| check_jobs_path(one, linked, directory.as_deref(), source, env, findings));
}

fn check_links(linked: &[Linked], directory: &Path, findings: &mut Findings) {
    let quoted = shell_word(path_bytes(directory));
    let mut stale = |cause: String| {
        findings.error(
            "stale-link",
            Error::new(cause).fix(format!("hpcshim install -p {0} --dir {0}", show(&quoted))),
        )
    };
    for path in linked
        .iter()
        .map(|linked| directory.join(&linked.command.name))
        .filter(|path| !is_link(path))
    {
        stale(match path.read_link() {
            Ok(target) if !path.exists() => format!(
                "{} leads to {}, which does not exist",
                show_path(&path),
                show_path(&target)
            ),
            _ if path.exists() => format!("{} is not a link to hpcshim", show_path(&path)),
            _ => format!("{} is missing", show_path(&path)),
        });
    }
    for made in Manifest::read(directory).ok().flatten().unwrap_or_default().0 {
        let is_wanted = made.name() == Path::new(lookup::FILE_NAME)
            || linked.iter().any(|linked| made.name() == Path::new(&linked.command.name));
        if matches!(made, Made::Link { .. }) && made.is_there(directory) && !is_wanted {
            stale(format!(
                "{} is stale: the profile, or the installation, no longer has that command",
                show_path(&directory.join(made.name()))
            ));
        }
    }
}

/// The first program of that name on PATH.
fn first_on_path(name: &str, env: &Environment) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.is_file() && nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok()
    };
    env.search_path().map(|directory| directory.as_path().join(name)).find(is_program)
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn check_callers_path(
    linked: &[Linked],
    directory: &Path,
    env: &Environment,
    findings: &mut Findings,
) {
    let fix = format!("export PATH={}:\"$PATH\"", show(&shell_word(path_bytes(directory))));
    if !env.search_path().any(|entry| is_same(entry.as_path(), directory)) {
        let cause = format!(
            "{} is not on PATH, which is fine only if the links are called by their full paths",
            show_path(directory)
        );
        return findings.warn("not-on-path", Error::new(cause).fix(fix));
    }
    let firsts = linked.iter().filter_map(|linked| first_on_path(&linked.command.name, env));
    let mut hiding: Vec<PathBuf> = firsts
        .filter(|path| !path.parent().is_some_and(|found| is_same(found, directory)))
        .collect();
    hiding.sort();
    for group in hiding.chunk_by(|one, other| one.parent() == other.parent()) {
        let names =
            group.iter().map(|path| path_bytes(path).file_name()).collect::<Vec<_>>().join(&b' ');
        let cause = format!(
            "{} comes earlier on PATH, and hides the links {}",
            show_path(group[0].parent().unwrap_or(&group[0])),
            show(&names)
        );
        findings.error("hidden-link", Error::new(cause).fix(&fix));
    }
}

/// A job inherits PATH as the profile leaves it, and calls srun or mpirun by that.
fn check_jobs_path(
    one: &Linked,
    linked: &[Linked],
    directory: Option<&Path>,
    source: &Source,
    caller: &Environment,
    findings: &mut Findings,
) {
    let settings = &one.command.settings;
    let Some(variable) = settings
        .env
        .iter()
        .find(|variable| variable.name.text == "PATH")
        .filter(|_| one.plan.is_some())
    else {
        return;
    };
    let stand_in = path_bytes(directory.unwrap_or(Path::new("/the/link/directory")));
    let mut env = caller.clone();
    env.set(&b"PATH"[..], Some([stand_in, b":", caller.get(b"PATH").unwrap_or_default()].concat()));
    let before = env.clone();
    let Ok(edits) = Edits::new(settings, &Expander::new(source, &before)) else { return };
    edits.apply(&mut env, false, &mut Reasons::new(false));

    let mut ahead = env.search_path().take_while(|entry| entry.as_path() != stand_in.as_path());
    let hides = |entry: &&[u8]| {
        linked
            .iter()
            .map(|linked| entry.as_path().join(&linked.command.name))
            .any(|path| path.is_file() && !is_hpcshim(&path))
    };
    if let Some(entry) = ahead.find(hides) {
        // Otherwise the real programs inherit all that a link would give them.
        let matters = settings.libraries.command_scope.is_some()
            || settings.submit.first_rule().is_some()
            || !settings.forward.is_empty();
        let cause = format!(
            "the profile puts {} ahead of the links on PATH, which hides them from a job's own calls",
            show(entry)
        );
        let fix = format!(
            "name it in `bin`, and put it behind the links:\nbin = {}\nenv.PATH = {{ append = {} }}",
            toml_text::value(entry),
            toml_text::list([entry])
        );
        findings.add(
            Severity::error_if(matters),
            "hidden-link",
            Error::new(cause).at(variable.name.at).fix(fix),
        );
    }
}
