//! The edit of a variable that does for every sampled caller what the text did.
//!
//! Edits are guessed from the caller with the markers, and then held against all the others.

use super::callers::{Sample, Samples, marker};
use super::shell::{Names, Variables};
use super::template::Template;
use crate::base::bytes::{Bytes, Word};
use crate::base::list::{self, ListEdit};

/// A module system counts the references to a list's entries, in a variable with such a prefix.
const COUNTERS: [&[u8]; 2] = [b"__LMOD_REF_COUNT_", b"__MODULES_SHARE_"];

pub enum Change {
    /// The text leaves it as it is.
    Nothing,
    Set(Template),
    Unset,
    /// Its entries may hold markers.
    List(ListEdit),
}

/// `None` if a profile cannot say it.
pub fn find(name: &[u8], samples: &Samples) -> Option<Change> {
    let all = || [&samples.real, &samples.marked].into_iter().chain(&samples.others);
    let fits = |change: &Change| all().all(|sample| change.fits(name, sample, &samples.varied));
    let Some(value) = samples.marked.after.get(name) else {
        return Some(Change::Unset).filter(fits);
    };

    let own = samples.marked.before.get(name).filter(|_| samples.varied.contains(name));
    // Where the text could only be run with the real value, that stands in for the marker.
    let own = own.or(samples.real.before.get(name)).map(Word::as_slice);
    let lists = separators(name, &samples.marked.after).filter_map(|separator| {
        let edit = list_edit(name, value, own?, separator, &samples.real)?;
        Some(Change::List(edit))
    });
    let value = with_plain_marker(name, value, &samples.marked);
    let plain = Template::of(&value, &samples.varied);
    let choices = samples.others.iter().filter_map(|other| plain.with_choice_from(name, other));
    let choices: Vec<Template> = choices.flatten().collect();
    let values = [plain].into_iter().chain(choices).map(Change::Set);
    [Change::Nothing].into_iter().chain(lists).chain(values).find(fits)
}

/// What this caller got, for a variable that no edit fits.
pub fn as_seen(name: &[u8], real: &Sample) -> Change {
    match real.after.get(name) {
        value if value == real.before.get(name) => Change::Nothing,
        Some(value) => Change::Set(Template::of(value, &Names::new())),
        None => Change::Unset,
    }
}

/// Flags, which have spaces between them, may well repeat. Only a module makes a list of them.
fn separators(name: &[u8], after: &Variables) -> impl Iterator<Item = u8> {
    let is_counted = COUNTERS.iter().any(|prefix| after.contains_key(&[prefix, name].concat()));
    let all: &[u8] = if list::is_loader_list(name) || name == b"PATH" { b":" } else { b":,;| " };
    all.iter().copied().filter(move |&separator| separator != b' ' || is_counted)
}

/// PATH has further entries behind its marker.
fn with_plain_marker(name: &[u8], value: &[u8], marked: &Sample) -> Word {
    let mut value = value.to_vec();
    for (name, own) in
        marked.before.iter().filter(|(it, own)| *it == name || own.starts_with(&marker(it)))
    {
        if own.starts_with(&marker(name))
            && let Some(at) = value.find(own)
        {
            value.splice(at..at + own.len(), marker(name));
        }
    }
    value
}

/// What stands around the caller's own entries, and which of the real caller's are gone.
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

/// Without the empty ones, which `X=/new:$X` leaves by accident.
fn entries(name: &[u8], value: &[u8], separator: u8) -> Vec<Word> {
    let other = if separator == b':' { list::other_separator(name) } else { separator };
    let all = value.split(|&byte| byte == separator || byte == other);
    all.filter(|entry| !entry.is_empty()).map(<[u8]>::to_vec).collect()
}

impl Change {
    fn fits(&self, name: &[u8], Sample { before, after }: &Sample, varied: &Names) -> bool {
        let (old, new) = (before.get(name), after.get(name));
        match self {
            Self::Nothing => old == new,
            Self::Unset => new.is_none(),
            Self::Set(template) => new == Some(&template.fill(before)),
            Self::List(edit) => {
                let separator = edit.separator.unwrap_or(b':');
                let split =
                    |value: Option<&Word>| entries(name, value.map_or(b"", |it| it), separator);
                let fill = |list: &[Word]| -> Vec<Word> {
                    list.iter()
                        .flat_map(|it| split(Some(&Template::of(it, varied).fill(before))))
                        .collect()
                };
                let (front, back, mut kept, mut new) =
                    (fill(&edit.front), fill(&edit.back), split(old), split(new));
                kept.retain(|entry| !edit.remove.contains(entry));
                // An entry that the caller has already may move, stay, or come twice.
                let is_in_both =
                    |it: &Word| (front.contains(it) || back.contains(it)) && kept.contains(it);
                let mut expected = [&front[..], &kept, &back].concat();
                let has_all = expected.iter().all(|entry| new.contains(entry));
                for list in [&mut expected, &mut new] {
                    let mut seen = Names::new();
                    list.retain(|entry| !is_in_both(entry) && seen.insert(entry.clone()));
                }
                has_all && expected == new
            }
        }
    }
}
