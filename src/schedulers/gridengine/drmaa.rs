//! Applies the site's licences and forwarded variables to programs that submit through libdrmaa.
//!
//! The library runs no client, but it reads the cell's `sge_request`. So the program gets an
//! SGE_ROOT that consists of links into the real one, except for an extended copy of that file.

use std::path::{Path, PathBuf};

use super::merge::Merger;
use super::parse::{CELL_FILE, cell, parse_lines};
use super::{additions, write};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::{Error, Result};
use crate::family::drmaa::{DrmaaDefaults, DrmaaInput, TreeEntry, read_defaults};
use crate::job::{Decision, Reasons, Segment};

/// Returns the replacement SGE_ROOT, or `None` if the real one needs no change.
pub fn build_defaults(input: &mut DrmaaInput) -> Result<Option<DrmaaDefaults>> {
    let (env, at) = (input.env, input.at);
    if input.licenses.is_empty() && input.forwarding.is_empty() {
        return Ok(None);
    }
    let real_root = env.get(b"SGE_ROOT").unwrap_or_default().as_path();
    if !real_root.is_absolute() {
        let cause = "DRMAA on Grid Engine needs SGE_ROOT, which is not set to an absolute path";
        return Err(Error::new(cause).at(at).fix("set env.SGE_ROOT in the profile"));
    }
    let below_root = [cell(env), Path::new("common"), Path::new("sge_request")];
    let mut defaults = read_defaults(&real_root.join(below_root.iter().collect::<PathBuf>()))?;
    let Some(line) = line_to_add(&defaults, input) else { return Ok(None) };
    defaults.extend([b"\n", &line[..], b"\n"].concat());

    let mut replacement = DrmaaDefaults::new("SGE_ROOT", env, (real_root, cell(env), &defaults));
    let (mut real, mut own) = (real_root.to_owned(), replacement.path.clone());
    for replaced in below_root {
        let unreadable =
            |error| Error::io("list", &real, error).at(at).fix("check SGE_ROOT and SGE_CELL");
        for entry in real.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            if entry.file_name() != replaced {
                let link = TreeEntry::Link(entry.path());
                replacement.tree.entries.push((own.join(entry.file_name()), link));
            }
        }
        real.push(replaced);
        own.push(replaced);
    }
    replacement.tree.entries.push((own, TreeEntry::File(defaults)));
    Ok(Some(replacement))
}

/// Returns the line that must be appended to the cell's defaults for the licences and the forwarded
/// variables to reach each job. Returns `None` if the defaults end with it already, as when one
/// wrapped program starts another.
fn line_to_add(defaults: &[u8], input: &mut DrmaaInput) -> Option<Word> {
    let mut merger = Merger::default();
    merger.add_source(parse_lines(defaults, b"", &CELL_FILE, &|_| Word::new(), 0));
    let mut decision = Decision::new(1, Reasons::unwanted());
    additions::add_licenses(input.licenses, &merger.options, &mut decision);
    additions::forward(input.forwarding, &merger.variables(), &mut decision);
    input.conflicts.append(&mut decision.conflicts);

    let mut segment = Segment::default();
    write::write_additions(&decision.changes[0], &mut segment);
    let line =
        segment.iter().map(|option| option.words.join(&b' ')).collect::<Vec<_>>().join(&b' ');
    let lacks_variables = segment.iter().any(|option| option.key == b"-v");
    (lacks_variables || !defaults.trim_ascii_end().ends_with(&line)).then_some(line)
}
