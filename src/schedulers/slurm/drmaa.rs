//! Applies the site's licences to programs that submit jobs through slurm-drmaa.
//!
//! The library runs no client, so hpcshim gives it a configuration file in which every job category
//! asks for the licences.

use std::path::PathBuf;

use super::drmaa_conf::{self, ConfValue, Dictionary};
use super::licenses::{self, Licenses};
use crate::base::bytes::{Bytes, Word, assignment, show, show_path};
use crate::base::error::{Error, Result};
use crate::family::drmaa::{DrmaaDefaults, DrmaaInput, TreeEntry, read_defaults};

const VARIABLE: &str = "SLURM_DRMAA_CONF";
const CATEGORIES: &[u8] = b"job_categories";

/// Returns the configuration that adds the site's licences, or `None` if the site has none. A
/// constraint cannot be enforced this way, and is recorded as a conflict.
pub fn build_defaults(input: &mut DrmaaInput) -> Result<Option<DrmaaDefaults>> {
    if let Some(constraint) = input.constraint.last() {
        let cause =
            "slurm-drmaa lets an application replace a constraint, so this rule cannot be carried";
        let fix = "turn it off in this command's table (submit.constraint = false), \
            and put it in the application's native specification";
        input.conflicts.push(Error::new(cause).at(constraint.at).fix(fix));
    }
    if input.licenses.is_empty() {
        return Ok(None);
    }

    let mut configuration = read_configuration(input)?;
    let mut categories = match configuration.remove(CATEGORIES) {
        Some(ConfValue::Dictionary(categories)) => categories,
        _ => Dictionary::new(),
    };
    // The library uses the category `default` for a job that names none.
    categories.entry(b"default".to_vec()).or_insert(ConfValue::Text(Word::new()));
    for (name, category) in &mut categories {
        let ConfValue::Text(specification) = category else { continue };
        if let Some(licensed) = with_licenses(specification, input) {
            *specification = licensed;
        } else {
            let cause = format!(
                "the job category {} asks for one licence or another, \
                    and none can be added to that",
                show(name)
            );
            let fix = "remove the | from its --licenses";
            input.conflicts.push(Error::new(cause).at(input.at).fix(fix));
        }
    }
    configuration.insert(CATEGORIES.to_vec(), ConfValue::Dictionary(categories));

    let text = drmaa_conf::print(&configuration);
    let mut replacement = DrmaaDefaults::new(VARIABLE, input.env, &text);
    replacement.tree.entries.push((replacement.path.clone(), TreeEntry::File(text)));
    Ok(Some(replacement))
}

/// Parses and merges the library's configuration files in its own order, in which a later file
/// wins.
fn read_configuration(input: &DrmaaInput) -> Result<Dictionary> {
    let path_in = |name: &str| input.env.get_nonempty(name.as_bytes()).map(Bytes::as_path);
    let files = [
        Some(PathBuf::from("/etc/slurm_drmaa.conf")),
        path_in("HOME").map(|home| home.join(".slurm_drmaa.conf")),
        path_in(VARIABLE).map(PathBuf::from),
    ];
    let mut configuration = Dictionary::new();
    for file in files.into_iter().flatten() {
        let Some(own) = drmaa_conf::parse(&read_defaults(&file)?) else {
            let cause = format!("{} is not in slurm-drmaa's syntax", show_path(&file));
            return Err(Error::new(cause).at(input.at).fix("correct that file"));
        };
        drmaa_conf::merge(&mut configuration, own);
    }
    Ok(configuration)
}

/// Returns a category's options with a single `--licenses`, which merges the category's last list
/// with the site's licences. Returns `None` if that list has alternatives that prevent the merge.
fn with_licenses(specification: &[u8], input: &DrmaaInput) -> Option<Word> {
    let (mut kept, mut own) = (Vec::new(), &b""[..]);
    let mut words = specification.words();
    while let Some(word) = words.next() {
        if word == b"-L" {
            own = words.next().unwrap_or_default();
        } else if let Some(list) = word.strip_prefix(b"--licenses=").or(word.strip_prefix(b"-L")) {
            own = list;
        } else {
            kept.push(word.to_vec());
        }
    }
    let list = Licenses::of_list(own).raised(input.licenses)?;
    kept.push(assignment(licenses::KEY.as_bytes(), &list));
    Some(kept.join(&b' '))
}
