//! Replays Slurm's accounting, as `sacct -P` exports it.
//!
//! Lines become rows (`rows.rs`, `layout.rs`), and rows become calls (`jobs.rs`). For each call,
//! `request.rs` makes up a command line that asks for what is on record. That goes through the
//! evaluator like any other, and `caller.rs` tells the evaluator which facts it may rely on.

mod amounts;
mod caller;
mod columns;
mod gaps;
mod jobs;
mod layout;
mod outcome;
mod request;
mod rows;
mod submit_line;

use std::collections::{BTreeMap, BTreeSet};

use super::input::Input;
use super::rule_cache::RuleCache;
use super::tally::{FileCounts, Tally};
use super::workers;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use jobs::{Grouper, JobRows};
use layout::Row;
use rows::RowReader;

const BATCH_CALLS: usize = 200;
/// The most calls that are buffered while no row has shown that the accounting tracks GPUs.
const LOOK_AHEAD_CALLS: usize = 10_000;

/// Reads the calls of all files, for the workers to take in turns.
struct CallReader<'r> {
    input: Input<'r>,
    column_names: &'r [String],
    /// The file that is being read, with its index.
    current: Option<(usize, RowReader<'r>)>,
    files: BTreeMap<usize, FileCounts>,
    grouper: Grouper,
    /// A job without GPUs looks like one whose GPUs the accounting does not count. A cluster is
    /// added here with its first row that counts some.
    clusters_with_gpus: BTreeSet<Word>,
}

pub fn replay(
    source: &Source,
    env: &Environment,
    input: Input,
    column_names: &[String],
) -> Result<Tally> {
    if !column_names.is_empty() && layout::used_count(column_names) == 0 {
        return Err(Error::new("--columns names no column that replay reads")
            .fix(format!("use sacct's own names, such as {}", columns::USED.join(", "))));
    }
    let (current, files, grouper, clusters_with_gpus) = Default::default();
    let mut reader =
        CallReader { input, column_names, current, files, grouper, clusters_with_gpus };
    let next_batch = || {
        let calls = reader.next_calls()?;
        Ok(calls.map(|calls| (calls, reader.clusters_with_gpus.clone())))
    };
    type Batch = (Vec<JobRows>, BTreeSet<Word>);
    let replay = |(calls, clusters_with_gpus): Batch, cache: &mut RuleCache, tally: &mut Tally| {
        for job in &calls {
            let are_gpus_tracked = clusters_with_gpus.contains(cluster_of(job.first()));
            outcome::replay(job, are_gpus_tracked, cache, tally);
        }
    };
    let mut tally = workers::run(source, env, next_batch, replay)?;
    tally.files = reader.files;
    Ok(tally)
}

impl CallReader<'_> {
    fn next_calls(&mut self) -> Result<Option<Vec<JobRows>>> {
        let mut calls = Vec::new();
        while calls.len()
            < if self.clusters_with_gpus.is_empty() { LOOK_AHEAD_CALLS } else { BATCH_CALLS }
        {
            let block = self.input.next_block()?;
            if self.current.as_ref().map(|it| it.0) != block.as_ref().map(|it| it.file) {
                self.finish_file(&mut calls)?;
            }
            let Some(block) = block else {
                calls.extend(std::iter::from_fn(|| self.grouper.take_open()).take(BATCH_CALLS));
                break;
            };
            let begin = || RowReader::new(self.input.path(block.file), self.column_names);
            let mut rows = self.current.take().map_or_else(begin, |(_, rows)| rows);
            for line in block.lines() {
                let row = rows.add(line)?;
                calls.extend(self.group(row, &mut rows));
            }
            self.current = Some((block.file, rows));
        }
        Ok(Some(calls).filter(|calls| !calls.is_empty()))
    }

    fn finish_file(&mut self, calls: &mut Vec<JobRows>) -> Result<()> {
        let Some((file, mut rows)) = self.current.take() else { return Ok(()) };
        let row = rows.finish()?;
        calls.extend(self.group(row, &mut rows));
        self.files.extend(rows.counts.map(|counts| (file, counts)));
        Ok(())
    }

    fn group(&mut self, row: Option<Row>, rows: &mut RowReader) -> Option<JobRows> {
        let row = row.filter(|row| !jobs::is_step(row))?;
        rows.counts.get_or_insert_default().has_call = true;
        if !self.clusters_with_gpus.contains(cluster_of(&row)) && amounts::gpus(&row).is_some() {
            self.clusters_with_gpus.insert(cluster_of(&row).into());
        }
        self.grouper.add(row)
    }
}

fn cluster_of(row: &Row) -> &[u8] {
    row.get("Cluster").unwrap_or_default()
}
