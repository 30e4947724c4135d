//! Files that work for this user and would fail for others.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Linked;
use crate::admin::findings::{Findings, Severity};
use crate::base::bytes::{Bytes, path_bytes, shell_word, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::plan::edits::Edits;
use crate::plan::libraries;
use crate::profile::{Expander, Source};

pub fn check(linked: &[Linked], source: &Source, env: &Environment, findings: &mut Findings) {
    check_readable(&source.path, findings);
    if let Some(directory) = crate::admin::links::directory_of(source) {
        check_readable(&directory, findings);
    }
    for settings in linked
        .iter()
        .map(|linked| &linked.command.settings)
        .filter(|settings| settings.remote.is_none())
    {
        let expander = Expander::new(source, env);
        let preloads =
            Edits::new(settings, &expander).map(|edits| edits.preload_files).unwrap_or_default();
        let directories = libraries::directories(settings, &expander);
        for path in preloads.into_iter().map(|(path, _)| path).chain(directories) {
            check_readable(path.as_path(), findings);
        }
    }
}

fn check_readable(path: &Path, findings: &mut Findings) {
    let Ok(real) = path.canonicalize() else { return };
    let closed = real.ancestors().filter_map(|step| Some((step, step.metadata().ok()?))).filter(
        |(_, metadata)| metadata.mode() & if metadata.is_dir() { 0o001 } else { 0o004 } == 0,
    );
    for (step, metadata) in closed {
        let (what, bit) = if metadata.is_dir() { ("enter", 'x') } else { ("read", 'r') };
        let fix = format!(
            "if others are to use the profile: chmod o+{bit} {}",
            show(&shell_word(path_bytes(step)))
        );
        // A researcher's own files, and a directory for one group, are closed on purpose.
        let is_slip = !metadata.is_dir() && metadata.uid() == 0;
        findings.add(
            Severity::error_if(is_slip),
            "permissions",
            Error::new(format!("other users cannot {what} {}", show_path(step))).fix(fix),
        );
    }
}
