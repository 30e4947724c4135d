//! Finds the manual pages of the real programs, for a modulefile.
//!
//! man looks for pages beside each directory of PATH. It no longer finds those of an installation
//! when the links stand on PATH in place of its `bin`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::admin::commands::Command;
use crate::base::bytes::{Bytes, path_bytes};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::plan::RealProgram;

/// The prefixes whose pages man finds in any case.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];

/// Returns the directories for MANPATH that have a page of one of the commands' programs.
pub fn of(commands: &[Command], installer: &Environment) -> Vec<PathBuf> {
    // PATH is made useless here, so that only the programs that the profile itself locates are
    // found. Any other program is on its callers' own PATH, where man finds its pages anyway.
    let mut env = installer.clone();
    env.set(&b"PATH"[..], Some("/dev/null".into()));
    let directory_of = |command: &Command| match &command.plan(&env).ok()?.exec.client {
        RealProgram::Local { path, .. } => directory_with_page(path.as_path()),
        RealProgram::Remote { .. } => None,
    };
    commands.iter().filter_map(directory_of).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Returns the `share/man` or `man` directory that has the program's page. It is looked for one and
/// two levels above the program's directory, because LSF and Grid Engine have an extra level for
/// each architecture.
fn directory_with_page(program: &Path) -> Option<PathBuf> {
    let start = [path_bytes(program).file_name(), b"."].concat();
    let has_page = |directory: &PathBuf| {
        let mut pages = ["man1", "man8"].into_iter().flat_map(|it| paths_in(&directory.join(it)));
        pages.any(|page| path_bytes(&page).file_name().starts_with(&start))
    };
    let is_system = |prefix: &Path| SYSTEM_PREFIXES.iter().any(|it| prefix == Path::new(it));
    let prefixes = program.ancestors().skip(2).take(2).take_while(|prefix| !is_system(prefix));
    prefixes.flat_map(|prefix| [prefix.join("share/man"), prefix.join("man")]).find(has_page)
}
