//! `submit.drmaa`: rules for a program that submits through a library.
//!
//! No link is in its way, so the rules go into the files from which the library takes its defaults.

mod gridengine;
pub mod slurm;

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use super::Tree;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result, is_absent};
use crate::launchers::{Launch, Rules, gridengine as grid, lsf, pbs};
use crate::preset::{Grammar, Preset};
use crate::profile::{Expander, Origin, Text};

/// Whether a command submits through the library. The scheduler's own clients never do.
pub fn applies(preset: Option<Preset>, grammar: Option<Grammar>, program: &[u8]) -> bool {
    grammar.is_none() && !preset.is_some_and(|preset| preset.has(program.file_name()))
}

/// What to paste into an application whose library reads no defaults.
pub fn native_specification(preset: Preset, rules: &Rules) -> Option<String> {
    let words = match preset {
        Preset::Lsf if !rules.licenses.is_empty() => lsf::native_words(rules),
        Preset::Pbs | Preset::Torque => pbs::native_words(preset, rules),
        _ => Vec::new(),
    };
    (!words.is_empty()).then(|| show(&words.join(&b' ')).to_string())
}

#[inline(never)]
pub fn carry<'a>(
    launch: &mut Launch<'a, '_>,
    library: &Text<'a>,
    expander: &Expander,
) -> Result<Option<Tree>> {
    let settings = launch.settings;
    if settings.remote.is_some() {
        return Err(library
            .error("`drmaa` needs files on this host, and [remote] runs the command on another")
            .fix("set remote = false for this command"));
    }
    let Some(preset) = settings.preset.filter(|preset| !preset.is_mpi()) else {
        return Err(library
            .error("`drmaa` needs to know the scheduler")
            .fix("set `preset` to slurm, gridengine, pbs, torque or lsf"));
    };
    let path = expander.path(library)?;
    if let Err(error) = path.as_path().metadata() {
        return Err(Error::io("find the DRMAA library", path.as_path(), error)
            .at(library.at)
            .fix("correct the path"));
    }
    launch.env.set(&b"DRMAA_LIBRARY_PATH"[..], Some(path));
    launch.reasons.add(Some(library.at), "DRMAA_LIBRARY_PATH", || "is set".into());

    let rules = Rules::new(settings, preset, expander)?;
    let slurm_only = rules
        .constraint
        .as_ref()
        .map(|rule| rule.at)
        .or(rules.defaults.first().map(|rule| rule.at));
    if let Some(at) = slurm_only {
        launch.conflict(Error::new("slurm-drmaa lets an application replace a constraint or a default, so this rule cannot be carried").at(at).fix(
            "turn it off in this command's table (submit.constraint = false, submit.defaults = false), and put it in the application's native specification",
        ))?;
    }
    if let Some(specification) = native_specification(preset, &rules) {
        let cause = format!(
            "the DRMAA library of {} reads no defaults, so the rules cannot be carried",
            preset.name()
        );
        let fix = format!(
            "add `{specification}` to the application's native specification, then set submit.on_conflict = \"keep-user\" for this command"
        );
        launch.conflict(Error::new(cause).at(library.at).fix(fix))?;
    }
    match preset {
        Preset::GridEngine if !rules.licenses.is_empty() || launch.forwarded.first().is_some() => {
            let words =
                |request: &[u8]| grid::words_for_request_file(request, &rules, &launch.forwarded);
            let root = gridengine::private_root(&launch.env, words, library.at)?;
            Ok(root.map(|(root, tree)| announce(launch, "SGE_ROOT", &root, tree, library.at)))
        }
        Preset::Slurm if !rules.licenses.is_empty() => {
            let (file, tree) = slurm::private_configuration(launch, &rules, library.at)?;
            Ok(Some(announce(launch, "SLURM_DRMAA_CONF", &file, tree, library.at)))
        }
        _ => Ok(None),
    }
}

fn announce<'a>(
    launch: &mut Launch<'a, '_>,
    variable: &'static str,
    path: &Path,
    tree: Tree,
    at: Origin<'a>,
) -> Tree {
    launch.env.set(variable.as_bytes(), Some(path_bytes(path).to_vec()));
    launch
        .reasons
        .add(Some(at), variable, || "leads to the site's defaults with the licences added".into());
    tree
}

/// An empty tree, and a path in it that is named for `content`, so that calls can share it.
fn tree_for(env: &super::Environment, content: impl Hash) -> (Tree, PathBuf) {
    let private = match env.xdg_directory("XDG_STATE_HOME", ".local/state") {
        Some(state) => state.join("hpcshim/drmaa"),
        None => format!("/tmp/hpcshim-drmaa-{}", nix::unistd::geteuid()).into(),
    };
    let mut hasher = fnv::FnvHasher::default();
    content.hash(&mut hasher);
    let path = private.join(format!("{:016x}", hasher.finish()));
    (Tree { private, entries: Vec::new() }, path)
}

/// A file of defaults, which is empty if it is absent.
fn read_defaults(path: &Path) -> Result<Word> {
    match std::fs::read(path) {
        Err(error) if !is_absent(&error) => {
            Err(Error::io("read the site's defaults in", path, error).fix("make the file readable"))
        }
        content => Ok(content.unwrap_or_default()),
    }
}
