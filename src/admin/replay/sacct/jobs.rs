//! Groups rows into calls: a job, all elements of an array, or all components of a heterogeneous
//! job. Steps are left out.

use std::collections::{BTreeMap, HashSet};

use super::layout::Row;
use crate::base::bytes::{Bytes, Word, fingerprint};
use crate::job::{MAX_COMPONENTS, indices};

/// The rows of one call.
pub struct JobRows {
    /// Each component's offset and row, in order. An array has the row of its first element.
    pub components: Vec<(usize, Row)>,
    pub array: Option<ArrayIndices>,
    /// How many calls began before this one.
    pub number: u64,
}

/// The indices of an array's elements that have been seen.
#[derive(Default)]
pub struct ArrayIndices {
    /// The first and the last of each run of elements that have rows of their own.
    runs: Vec<(u64, u64)>,
    /// The lists of those that have not started, as in `3-99:2`.
    waiting: Vec<Word>,
}

/// Collects the rows of all files, because a job that runs at the end of a month is in two exports.
#[derive(Default)]
pub struct Grouper {
    /// A hash for each plain job. A job that was requeued may have a row for each of its runs.
    seen: HashSet<u64>,
    /// The arrays and heterogeneous jobs. They are complete only at the end of the input, since
    /// their rows need not be adjacent.
    open: BTreeMap<u64, JobRows>,
    calls: u64,
}

/// A step's id has a dot. In an export without ids, a step is known by the columns that it lacks.
pub fn is_step(row: &Row) -> bool {
    if let Some(id) = row.job_id() {
        return id.cut(b'.').is_some_and(|(_, step)| !step.starts_with(b"."));
    }
    match ["User", "Partition", "Timelimit", "ReqTRES"].iter().find_map(|name| row.get(name)) {
        Some(value) => value.is_empty(),
        None => row.get("JobName").is_some_and(|name| name.is_one_of("batch extern")),
    }
}

impl Grouper {
    /// Returns the call if this row is all of it.
    pub fn add(&mut self, row: Row) -> Option<JobRows> {
        let id = row.job_id().unwrap_or_default().to_vec();
        let (base, suffix) = id.split_at(id.iter().take_while(|it| it.is_ascii_digit()).count());
        // Ids repeat between clusters, and after they have wrapped around. Submit cannot tell one
        // user's two jobs apart, because a requeued job gets a new time too.
        let parts = [Some(base), row.get("Cluster"), row.user()];
        let key = fingerprint(&parts.map(|part| part.unwrap_or_default().into()));
        let mut begin = || {
            self.calls += 1;
            JobRows { components: Vec::new(), array: None, number: self.calls }
        };
        match suffix {
            [b'_', index @ ..] => {
                let job = self.open.entry(key).or_insert_with(begin);
                job.array.get_or_insert_default().add(index);
                job.insert(0, row);
            }
            [b'+', offset @ ..] => {
                let offset = offset.number().unwrap_or(0).min(MAX_COMPONENTS - 1);
                self.open.entry(key).or_insert_with(begin).insert(offset, row);
            }
            _ if id.is_empty() || self.seen.insert(key) => {
                return Some(JobRows { components: vec![(0, row)], ..begin() });
            }
            _ => {}
        }
        None
    }

    /// Returns one of the calls that were waiting for the end of the input.
    pub fn take_open(&mut self) -> Option<JobRows> {
        self.open.pop_first().map(|(_, job)| job)
    }
}

impl JobRows {
    pub fn first(&self) -> &Row {
        &self.components[0].1
    }

    fn insert(&mut self, offset: usize, row: Row) {
        if let Err(index) = self.components.binary_search_by_key(&offset, |it| it.0) {
            self.components.reserve_exact(1);
            self.components.insert(index, (offset, row));
        }
    }
}

impl ArrayIndices {
    fn add(&mut self, text: &[u8]) {
        match (text.number::<u64>(), self.runs.last_mut()) {
            (Some(index), Some((_, last))) if last.checked_add(1) == Some(index) => *last = index,
            (Some(index), _) => self.runs.push((index, index)),
            (None, _) => {
                let list = text.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]"));
                let list = list.and_then(|list| list.fields(b'%').next());
                self.waiting.push(list.unwrap_or_default().into());
            }
        }
    }

    /// Returns `None` if sacct has cut a list short, as it does at 64 bytes.
    pub fn count(&self) -> Option<f64> {
        let runs = self.runs.iter().map(|(first, last)| format!("{first}-{last}").into_bytes());
        indices::count(&runs.chain(self.waiting.iter().cloned()).collect::<Vec<_>>().join(&b','))
    }
}
