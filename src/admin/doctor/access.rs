//! Finds files that the user who runs `doctor` can read, but other users cannot.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::linked::LinkedCommand;
use crate::admin::findings::{Findings, Severity};
use crate::admin::links::directory_of;
use crate::admin::paths::show_quoted;
use crate::base::bytes::{Bytes, show_path};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::Source;
use crate::plan::edits::Edits;
use crate::plan::libraries;
use crate::profile::{Expander, Profile};

const OTHERS_ENTER: u32 = 0o001;
const OTHERS_READ: u32 = 0o004;

/// Checks the profile's files, the link directory and the local libraries. `named` is the file
/// through which the profile was named, which tells where the link directory is.
pub fn check(
    linked: &[LinkedCommand],
    profile: &Profile,
    named: &Source,
    env: &Environment,
    findings: &mut Findings,
) {
    for file in profile.files() {
        check_readable(&file.path, findings);
    }
    if let Some(directory) = directory_of(named) {
        check_readable(&directory, findings);
    }
    for settings in linked.iter().map(|linked| &linked.command.settings) {
        if settings.remote.is_some() {
            continue;
        }
        let expander = Expander::new(env);
        for file in Edits::new(settings, &expander).unwrap_or_default().preload_files {
            check_readable(file.word.as_path(), findings);
        }
        for directory in libraries::directories(settings, &expander) {
            check_readable(directory.as_path(), findings);
        }
    }
}

/// Reports the file and each directory above it, if its mode shuts other users out.
pub fn check_readable(path: &Path, findings: &mut Findings) {
    let Ok(real) = path.canonicalize() else { return };
    for ancestor in real.ancestors() {
        let Ok(metadata) = ancestor.metadata() else { continue };
        let (needed, verb, letter) = if metadata.is_dir() {
            (OTHERS_ENTER, "enter", 'x')
        } else {
            (OTHERS_READ, "read", 'r')
        };
        if metadata.mode() & needed != 0 {
            continue;
        }
        let cause = format!("other users cannot {verb} {}", show_path(ancestor));
        let quoted = show_quoted(ancestor);
        let fix = format!("if others are to use the profile: chmod o+{letter} {quoted}");
        // A researcher's own files, and a directory for one group, may be closed on purpose. Only
        // an unreadable file of root's is taken for a mistake.
        let is_mistake = !metadata.is_dir() && metadata.uid() == 0;
        findings.add(Severity::error_if(is_mistake), "permissions", Error::new(cause).fix(fix));
    }
}
