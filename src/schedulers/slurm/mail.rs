//! The events of `--mail-type` (common/proc_args.c, `parse_mail_type`).
//!
//! Before 25.05, each `--mail-type` adds to the earlier ones instead of overriding them
//! (common/slurm_opt.c, `arg_set_mail_type`). A call cannot tell the release, so they add up here.

use std::collections::BTreeSet;

use crate::base::bytes::{Bytes, Word};
use crate::job::JobOption;

pub const KEY: &[u8] = b"--mail-type";
const TYPES: &str = "NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT TIME_LIMIT \
    TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50 ARRAY_TASKS";
const IN_ALL: &str = "BEGIN END FAIL REQUEUE INVALID_DEPEND STAGE_OUT";

pub fn is_valid(list: &[u8]) -> bool {
    list.to_ascii_uppercase().fields(b',').all(|it| it.is_one_of(TYPES))
}

/// Returns the events of a list. `NONE` cancels the others in its own list.
pub fn events(list: &[u8]) -> BTreeSet<Word> {
    let mut events = BTreeSet::new();
    for name in list.to_ascii_uppercase().fields(b',').filter(|name| name.is_one_of(TYPES)) {
        match name {
            b"NONE" => return BTreeSet::new(),
            b"ALL" => events.extend(IN_ALL.as_bytes().words().map(<[u8]>::to_vec)),
            name => _ = events.insert(name.to_vec()),
        }
    }
    events
}

/// Whether `list` has an event that `other` lacks.
pub fn adds_to(list: &[u8], other: &[u8]) -> bool {
    !events(list).is_subset(&events(other))
}

/// Merges two `--mail-type` options into one. The result has the source of the earlier one if that
/// adds an event, because whether `set` can take the event back depends on where it was asked for.
pub fn joined(earlier: &JobOption, later: &JobOption) -> JobOption {
    if !adds_to(&earlier.value, &later.value) {
        return later.clone();
    }
    let mut option = JobOption::new(KEY, &earlier.value[..], earlier.source.clone());
    if adds_to(&later.value, &earlier.value) {
        option.value = [&earlier.value[..], &later.value].join(&b',');
    }
    option
}

/// Translates the letters of `#PBS -m abe` (sbatch/xlate.c, `_xlate_pbs_mail_type`).
pub fn from_pbs(letters: &[u8]) -> Word {
    let letters = letters.to_ascii_lowercase();
    if letters.contains(&b'n') {
        return b"NONE".to_vec();
    }
    let names = [(b'b', "BEGIN"), (b'e', "END"), (b'a', "FAIL")].into_iter();
    let names = names.filter(|(letter, _)| letters.contains(letter)).map(|(_, name)| name);
    names.collect::<Vec<_>>().join(",").into_bytes()
}
