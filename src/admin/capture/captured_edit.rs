//! Infers the edit of a variable that reproduces what the text did for every sampled caller.
//!
//! Candidate edits are derived from the sample with the markers, and then verified against all
//! samples.

use super::callers::{Sample, Samples, marker};
use super::shell::{VariableNames, Variables};
use super::template::Template;
use crate::base::bytes::{Bytes, Word};
use crate::base::list::{self, ListEdit};

/// The prefixes of the variables in which Lmod and Environment Modules count the references to a
/// list's entries. The list's own name follows the prefix.
const COUNTERS: [&[u8]; 2] = [b"__LMOD_REF_COUNT_", b"__MODULES_SHARE_"];

/// What the text does to one environment variable, in a form that a profile can express.
///
/// `find` infers it from the samples, and `capture::report` writes it to the profile's `[env]` or
/// `[libraries]` table.
pub enum CapturedEdit {
    /// The text leaves the variable as it is.
    Unchanged,
    /// The text replaces the value. The new value may refer to the caller's variables.
    Set(Template),
    Unset,
    /// The text adds entries to a list or removes entries from it. The entries may contain markers.
    List(ListEdit),
}

/// Returns an edit of the variable `name` that reproduces every sample, or `None` if a profile
/// cannot express what the text does. No edit at all is preferred to a list edit, and a list edit
/// to a new value.
pub fn find(name: &[u8], samples: &Samples) -> Option<CapturedEdit> {
    let all = || [&samples.real, &samples.marked].into_iter().chain(&samples.others);
    let reproduces =
        |edit: &CapturedEdit| all().all(|sample| edit.reproduces(name, sample, &samples.varied));
    let Some(value) = samples.marked.after.get(name) else {
        return Some(CapturedEdit::Unset).filter(reproduces);
    };

    let own = samples.marked.before.get(name).filter(|_| samples.varied.contains(name));
    // If the text could only be run with the variable's real value, that value takes the place of
    // the marker.
    let own = own.or(samples.real.before.get(name)).map(Word::as_slice);
    let lists = separators(name, &samples.marked.after).filter_map(|separator| {
        let edit = list_edit(name, value, own?, separator, &samples.real)?;
        Some(CapturedEdit::List(edit))
    });
    let value = with_plain_markers(value, &samples.marked);
    let plain = Template::parse(&value, &samples.varied);
    let variants =
        samples.others.iter().filter_map(|other| plain.conditional_variants(name, other));
    let variants: Vec<Template> = variants.flatten().collect();
    let values = [plain].into_iter().chain(variants).map(CapturedEdit::Set);
    [CapturedEdit::Unchanged].into_iter().chain(lists).chain(values).find(reproduces)
}

/// Returns the edit that gives the variable exactly the value that the real caller got. This is the
/// fallback for a variable for which no edit reproduces every sample.
pub fn for_real_caller(name: &[u8], real: &Sample) -> CapturedEdit {
    match real.after.get(name) {
        value if value == real.before.get(name) => CapturedEdit::Unchanged,
        Some(value) => CapturedEdit::Set(Template::parse(value, &VariableNames::new())),
        None => CapturedEdit::Unset,
    }
}

/// Returns the separators to try when treating the variable `name` as a list.
///
/// A space is tried only if a module system counts references to the variable's entries. Otherwise
/// a value with spaces is likely to be a list of flags, which may legitimately repeat.
fn separators(name: &[u8], after: &Variables) -> impl Iterator<Item = u8> {
    let is_counted = COUNTERS.iter().any(|prefix| after.contains_key(&[prefix, name].concat()));
    let all: &[u8] = if list::is_loader_list(name) || name == b"PATH" { b":" } else { b":,;| " };
    all.iter().copied().filter(move |&separator| separator != b' ' || is_counted)
}

/// Returns `value` with each marked search path reduced to its bare marker. In the marked sample, a
/// search path such as PATH has further entries after its marker.
fn with_plain_markers(value: &[u8], marked: &Sample) -> Word {
    let mut value = value.to_vec();
    for (name, own) in &marked.before {
        if own.starts_with(&marker(name))
            && let Some(at) = value.find(own)
        {
            value.splice(at..at + own.len(), marker(name));
        }
    }
    value
}

/// Derives a list edit by locating `own`, the caller's original entries, in the new `value`. The
/// entries before them were prepended and the entries after them were appended. The entries to
/// remove are those that the real caller lost. Returns `None` if the original entries are not
/// found.
fn list_edit(
    name: &[u8],
    value: &[u8],
    own: &[u8],
    separator: u8,
    real: &Sample,
) -> Option<ListEdit> {
    let split = |value: &[u8]| entries(name, value, separator);
    let (new, own) = (split(value), split(own));
    let first = new.iter().position(|entry| Some(entry) == own.first())?;
    let last = new.iter().rposition(|entry| Some(entry) == own.last())?;
    let [before, after] = [&real.before, &real.after]
        .map(|all| all.get(name).map(|it| split(it)).unwrap_or_default());
    Some(ListEdit {
        front: new[..first].to_vec(),
        back: new[last + 1..].to_vec(),
        remove: before.into_iter().filter(|entry| !after.contains(entry)).collect(),
        separator: Some(separator).filter(|&it| it != b':'),
    })
}

/// Splits a list into its entries. Empty entries are dropped, because `X=/new:$X` leaves one by
/// accident when X is unset.
fn entries(name: &[u8], value: &[u8], separator: u8) -> Vec<Word> {
    let other = if separator == b':' { list::other_separator(name) } else { separator };
    let all = value.split(|&byte| byte == separator || byte == other);
    all.filter(|entry| !entry.is_empty()).map(<[u8]>::to_vec).collect()
}

impl CapturedEdit {
    /// Returns whether applying this edit to the variable `name` gives the result that the text
    /// gave in this sample.
    fn reproduces(
        &self,
        name: &[u8],
        Sample { before, after }: &Sample,
        varied: &VariableNames,
    ) -> bool {
        let (old, new) = (before.get(name), after.get(name));
        match self {
            Self::Unchanged => old == new,
            Self::Unset => new.is_none(),
            Self::Set(template) => new == Some(&template.expand(before)),
            Self::List(edit) => {
                let separator = edit.separator.unwrap_or(b':');
                let split =
                    |value: Option<&Word>| entries(name, value.map_or(b"", |it| it), separator);
                let expand = |list: &[Word]| -> Vec<Word> {
                    list.iter()
                        .flat_map(|it| split(Some(&Template::parse(it, varied).expand(before))))
                        .collect()
                };
                let (front, back, mut kept, mut new) =
                    (expand(&edit.front), expand(&edit.back), split(old), split(new));
                kept.retain(|entry| !edit.remove.contains(entry));
                // If the text adds an entry that the caller already has, the entry may move, stay
                // in place or appear twice. So its position is left out of the comparison.
                let is_in_both =
                    |it: &Word| (front.contains(it) || back.contains(it)) && kept.contains(it);
                let mut expected = [&front[..], &kept, &back].concat();
                let has_all = expected.iter().all(|entry| new.contains(entry));
                for list in [&mut expected, &mut new] {
                    let mut seen = VariableNames::new();
                    list.retain(|entry| !is_in_both(entry) && seen.insert(entry.clone()));
                }
                has_all && expected == new
            }
        }
    }
}
