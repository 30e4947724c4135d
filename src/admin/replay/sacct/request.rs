//! Makes up a command line that asks for what one component of a job has on record.

use super::amounts::{self, Amounts, Memory, Range};
use super::jobs::JobRows;
use super::layout::Row;
use super::submit_line::SubmitLine;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::units::{self, MIB};

/// The options that Slurm fills in if the user leaves them out, and their columns.
const NAMED: [(&str, &[&str]); 4] = [
    ("--partition", &["Partition"]),
    ("--account", &["Account"]),
    ("--qos", &["QOSREQ", "QOS"]),
    ("--job-name", &["JobName"]),
];
/// The options that bear on a job's size. Directives may have had a part in that, so the size comes
/// from the record, and these are not taken over from the command line.
pub const SIZE_KEYS: &str = "--nodes --nodelist --nodefile --ntasks --ntasks-per-node \
    --ntasks-per-gpu --ntasks-per-socket --ntasks-per-core --cpus-per-task --cpus-per-gpu \
    --mincpus --overcommit --extra-node-info --sockets-per-node --cores-per-socket \
    --threads-per-core --gres --gpus --gpus-per-node --gpus-per-socket --gpus-per-task \
    --tres-per-task --mem-per-gpu";
/// The limits of a job without `--time`. The backfill scheduler gives a year to one that has none.
const DEFAULT_LIMITS: &str = "UNLIMITED Partition_Limit 365-00:00:00 525600";

/// One component of a recorded job.
pub struct Component<'r> {
    pub row: &'r Row,
    pub amounts: Amounts,
    pub typed: SubmitLine,
    /// The options of the made-up command line.
    pub words: Vec<Word>,
    /// The keys of those options whose values are the job's own, and do not merely give its size.
    pub recorded: Vec<Word>,
    /// The number of tasks, if the user has typed it.
    pub tasks: Option<f64>,
}

impl<'r> Component<'r> {
    pub fn new(row: &'r Row, job: &JobRows, typed: SubmitLine, are_gpus_tracked: bool) -> Self {
        let amounts = Amounts::of(row, &typed, are_gpus_tracked);
        let (words, recorded) = Default::default();
        let mut component = Self { row, amounts, typed, words, recorded, tasks: None };
        component.add_typed();
        component.add_columns(job);
        component.add_size();
        component
    }

    pub fn has_recorded(&self, key: &str) -> bool {
        self.recorded.iter().any(|it| it == key.as_bytes())
    }

    pub fn has_typed(&self, keys: &str) -> bool {
        self.typed.options.iter().any(|option| option.key.is_one_of(keys))
    }

    /// What the user has typed is closer to the request than any column: the record keeps only one
    /// of several partitions, and has a size in place of `--mem=0`.
    fn add_typed(&mut self) {
        for option in self.typed.options.iter() {
            let key = &option.key[..];
            let is_taken = key.starts_with(b"--")
                && !key.is_one_of("--chdir --job-name")
                && !key.is_one_of(SIZE_KEYS);
            if let Some(value) = self.typed.value(key).filter(|_| is_taken) {
                self.words.push(if value.is_empty() { key.into() } else { assignment(key, value) });
                self.recorded.push(key.into());
            }
        }
    }

    fn add_columns(&mut self, job: &JobRows) {
        let row = self.row;
        for (key, columns) in NAMED {
            self.record(key, row.first_of(columns));
        }
        self.record("--chdir", row.first_of(&["WorkDir"]));
        // The backfill scheduler may lower a job's limit as far as `--time-min`.
        self.record("--time", time_limit(row).filter(|_| !self.typed.may_have("--time-min")));
        self.record("--constraint", row.get("Constraints"));
        match &job.array {
            Some(indices) => {
                let list = indices.count().map(|count| format!("1-{count}"));
                self.record("--array", list.as_ref().map(String::as_bytes));
            }
            None => self.record("--array", row.get("JobID").map(|_| &b""[..])),
        }
        let licenses = amounts::counts_under(b"license/", row);
        self.record("--licenses", Some(&licenses[..]).filter(|list| !list.is_empty()));
    }

    /// An empty value records that the option was not given.
    fn record(&mut self, key: &str, value: Option<&[u8]>) {
        let Some(value) = value.filter(|_| !self.has_recorded(key)) else { return };
        self.recorded.push(key.into());
        if !value.is_empty() {
            self.words.push(assignment(key.as_bytes(), value));
        }
    }

    fn add_size(&mut self) {
        let least = |range: Option<Range>| range.map_or(1.0, |range| range.0.ceil());
        let nodes = least(self.amounts.nodes);
        let cpus = least(self.amounts.cpus).max(nodes);
        let typed_tasks = self.typed.value(b"--ntasks").and_then(units::decimal);
        self.tasks = typed_tasks.filter(|&tasks| tasks >= nodes && cpus % tasks == 0.0);
        let tasks = self.tasks.unwrap_or(cpus);
        let most_nodes = self.amounts.granted_nodes.floor().max(nodes);
        let mut words = Vec::new();
        words.extend(self.amounts.nodes.map(|_| format!("--nodes={nodes}-{most_nodes}")));
        words.extend(self.amounts.cpus.map(|_| format!("--ntasks={tasks}")));
        words.extend((cpus > tasks).then(|| format!("--cpus-per-task={}", cpus / tasks)));
        let types = amounts::counts_under(b"gres/gpu:", self.row);
        match self.amounts.gpus {
            Some(1.0..) if !types.is_empty() => self.words.push(assignment(b"--gpus", &types)),
            Some(gpus @ 1.0..) => words.push(format!("--gpus={gpus}")),
            _ => {}
        }

        // A size in whole mebibytes must give the recorded total again.
        let in_mib = |bytes: f64| (bytes / MIB).ceil();
        if !self.has_recorded("--mem") && !self.has_recorded("--mem-per-cpu") {
            words.extend(self.amounts.memory.map(|memory| match memory {
                Memory::PerNode(each) => format!("--mem={}", in_mib(each.0)),
                Memory::PerCpu(each) => format!("--mem-per-cpu={}", in_mib(each.0)),
                Memory::Total(total) if in_mib(total.0) % nodes == 0.0 => {
                    format!("--mem={}", in_mib(total.0 / nodes))
                }
                Memory::Total(total) => format!("--mem-per-cpu={}", in_mib(total.0 / cpus)),
            }));
        }
        self.words.extend(words.into_iter().map(String::into_bytes));
    }
}

/// Returns the job's limit, unless it is one that a job without `--time` gets too.
fn time_limit(row: &Row) -> Option<&[u8]> {
    readable_time_limit(row).filter(|limit| !limit.is_one_of(DEFAULT_LIMITS))
}

/// Returns the limit if it is in one of sacct's forms. sacct always writes the seconds, so `1:30`
/// is a spreadsheet's work, and may mean hours or minutes.
pub fn readable_time_limit(row: &Row) -> Option<&[u8]> {
    let is_clock = |text: &&[u8]| {
        text.fields(b':').count() == 3 && text.iter().all(|it| b"0123456789:-".contains(it))
    };
    let minutes = row.get("TimelimitRaw").filter(|text| text.number::<u32>().is_some());
    let word =
        row.first_of(&["Timelimit", "TimelimitRaw"]).filter(|it| it.is_one_of(DEFAULT_LIMITS));
    row.get("Timelimit").filter(is_clock).or(minutes).or(word)
}
