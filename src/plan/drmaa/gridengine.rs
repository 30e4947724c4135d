//! An SGE_ROOT of links to the real one, but with an `sge_request` of its own.

use std::path::{Path, PathBuf};

use super::{read_defaults, tree_for};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::{Error, Result};
use crate::launchers::gridengine::cell;
use crate::plan::{Environment, Tree, TreeEntry};
use crate::profile::Origin;

/// `None` if the cell's defaults already end with the words that `words_for` asks for.
pub fn private_root(
    env: &Environment,
    words_for: impl Fn(&[u8]) -> Vec<Word>,
    at: Origin,
) -> Result<Option<(PathBuf, Tree)>> {
    let Some(real_root) =
        env.get(b"SGE_ROOT").map(Bytes::as_path).filter(|root| root.is_absolute())
    else {
        return Err(Error::new(
            "DRMAA on Grid Engine needs SGE_ROOT, which is not set to an absolute path",
        )
        .at(at)
        .fix("set env.SGE_ROOT in the profile"));
    };
    let below_root = [cell(env), Path::new("common"), Path::new("sge_request")];
    let mut request = read_defaults(&real_root.join(below_root.iter().collect::<PathBuf>()))?;
    let words = words_for(&request);
    if words.is_empty() {
        return Ok(None);
    }
    request.extend([b"\n", &words.join(&b' ')[..], b"\n"].concat());

    let (mut tree, root) = tree_for(env, (real_root, cell(env), &request));
    let (mut real, mut own) = (real_root.to_owned(), root.clone());
    for replaced in below_root {
        let unreadable =
            |error| Error::io("list", &real, error).at(at).fix("check SGE_ROOT and SGE_CELL");
        for entry in real.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            if entry.file_name() != replaced {
                tree.entries.push((own.join(entry.file_name()), TreeEntry::Link(entry.path())));
            }
        }
        real.push(replaced);
        own.push(replaced);
    }
    tree.entries.push((own, TreeEntry::File(request)));
    Ok(Some((root, tree)))
}
