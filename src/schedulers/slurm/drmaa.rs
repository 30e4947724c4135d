//! A configuration for slurm-drmaa in which every job category asks for the licences.

use std::path::PathBuf;

use super::drmaa_conf::{self, ConfValue, Dictionary};
use super::licenses::{self, Licenses};
use crate::base::bytes::{Bytes, Word, assignment, show, show_path};
use crate::base::error::{Error, Result};
use crate::family::drmaa::{DrmaaDefaults, DrmaaInput, TreeEntry, read_defaults};

const VARIABLE: &str = "SLURM_DRMAA_CONF";
const CATEGORIES: &[u8] = b"job_categories";

pub fn carry(carrier: &mut DrmaaInput) -> Result<Option<DrmaaDefaults>> {
    if let Some(constraint) = carrier.constraint.last() {
        let cause =
            "slurm-drmaa lets an application replace a constraint, so this rule cannot be carried";
        let fix = "turn it off in this command's table (submit.constraint = false), \
            and put it in the application's native specification";
        carrier.conflicts.push(Error::new(cause).at(constraint.at).fix(fix));
    }
    if carrier.licenses.is_empty() {
        return Ok(None);
    }

    let mut configuration = read_configuration(carrier)?;
    let mut categories = match configuration.remove(CATEGORIES) {
        Some(ConfValue::Dictionary(categories)) => categories,
        _ => Dictionary::new(),
    };
    // A job that names no category gets this one.
    categories.entry(b"default".to_vec()).or_insert(ConfValue::Text(Word::new()));
    for (name, category) in &mut categories {
        let ConfValue::Text(specification) = category else { continue };
        if let Some(licensed) = with_licenses(specification, carrier) {
            *specification = licensed;
        } else {
            let cause = format!(
                "the job category {} asks for one licence or another, \
                    and none can be added to that",
                show(name)
            );
            let fix = "remove the | from its --licenses";
            carrier.conflicts.push(Error::new(cause).at(carrier.at).fix(fix));
        }
    }
    configuration.insert(CATEGORIES.to_vec(), ConfValue::Dictionary(categories));

    let text = drmaa_conf::print(&configuration);
    let mut redirect = DrmaaDefaults::new(VARIABLE, carrier.env, &text);
    redirect.tree.entries.push((redirect.path.clone(), TreeEntry::File(text)));
    Ok(Some(redirect))
}

/// All the library's files, in its order: a later one wins.
fn read_configuration(carrier: &DrmaaInput) -> Result<Dictionary> {
    let path_in = |name: &str| carrier.env.get_nonempty(name.as_bytes()).map(Bytes::as_path);
    let files = [
        Some(PathBuf::from("/etc/slurm_drmaa.conf")),
        path_in("HOME").map(|home| home.join(".slurm_drmaa.conf")),
        path_in(VARIABLE).map(PathBuf::from),
    ];
    let mut configuration = Dictionary::new();
    for file in files.into_iter().flatten() {
        let Some(own) = drmaa_conf::parse(&read_defaults(&file)?) else {
            let cause = format!("{} is not in slurm-drmaa's syntax", show_path(&file));
            return Err(Error::new(cause).at(carrier.at).fix("correct that file"));
        };
        drmaa_conf::merge(&mut configuration, own);
    }
    Ok(configuration)
}

/// A category's options with one `--licenses`, which holds its own last request and the site's.
fn with_licenses(specification: &[u8], carrier: &DrmaaInput) -> Option<Word> {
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
    let list = Licenses::of_list(own).raised(carrier.licenses)?;
    kept.push(assignment(licenses::KEY.as_bytes(), &list));
    Some(kept.join(&b' '))
}
