//! What sacct's record of a job may lack, in the words of the report.

use super::layout::Row;
use super::{amounts, request};
use crate::admin::replay::verdict::Gap;

pub const fn gap(column: &'static str, why: &'static str) -> Gap {
    Gap { column: Some(column), why }
}

pub const fn never(why: &'static str) -> Gap {
    Gap { column: None, why }
}

pub const CLIENT: Gap = gap("SubmitLine", "it is not known which client was called");
pub const OPTION: Gap =
    gap("SubmitLine", "an option is known only if it was typed on the command line");
pub const HOOK: Gap = never("a hook would need the whole request");
pub const VARIABLE: Gap = never("sacct does not have the caller's variables");
pub const AMBIGUOUS: Gap =
    never("a value has the delimiter in it; export with --delimiter=$'\\x1f'");
pub const FILLED_IN: Gap = gap("SubmitLine", "Slurm may have filled in a value that was not given");
pub const BY_PROFILE: Gap = never("the profile has changed a size that is known only in part");
pub const NODES: Gap = gap("ReqNodes", "the number of nodes is not on record");
pub const CPUS: Gap = gap("ReqCPUS", "the number of CPUs is not on record");
const TIME: Gap = gap("Timelimit", "the time limit is not on record");
pub const ALL_MEMORY: Gap = gap("SubmitLine", "--mem=0 is recorded as the size of a node");
pub const MEMORY: Gap = gap("ReqMem", "the memory is not on record");
pub const GPUS: Gap = gap("ReqTRES", "GPUs show only if AccountingStorageTRES lists gres/gpu");
pub const SPREAD: Gap = gap("SubmitLine", "the totals do not tell the tasks or each node's share");

/// The options that have a column of their own.
const OF_OPTIONS: [(&str, Gap); 11] = [
    ("--partition", gap("Partition", "no partition is on record")),
    ("--account", gap("Account", "no account is on record")),
    ("--qos", gap("QOS", "no QOS is on record")),
    ("--job-name", gap("JobName", "no name is on record")),
    ("--time", TIME),
    ("--chdir", gap("WorkDir", "no directory is on record")),
    ("--array", gap("JobID", "an array's indices are missing, or need SLURM_BITSTR_LEN=0")),
    ("--constraint", gap("Constraints", "the constraint is not on record")),
    ("--licenses", gap("ReqTRES", "a licence shows only if AccountingStorageTRES lists it")),
    ("--mem", MEMORY),
    ("--mem-per-cpu", MEMORY),
];

/// Replaces a gap that calls a value missing, if the row has that value but it is of no use.
pub fn for_row(missing: Gap, row: &Row) -> Gap {
    let has = |column| row.first_of(&[column]).is_some();
    match missing {
        NODES if amounts::asked_nodes(row).is_some() => {
            never("the record may count too few nodes, as it does under --ntasks-per-node")
        }
        CPUS if amounts::asked_cpus(row).is_some() => {
            never("the record may count too few CPUs, as it does under --mincpus or --cpus-per-gpu")
        }
        TIME if request::readable_time_limit(row).is_some() => {
            never("the time limit may be the partition's, or lowered under --time-min")
        }
        NODES if has("ReqNodes") => gap("ReqNodes", "the number of nodes is unreadable"),
        CPUS if has("ReqCPUS") => gap("ReqCPUS", "the number of CPUs is unreadable"),
        MEMORY if has("ReqMem") => gap("ReqMem", "the memory is unreadable, or 0"),
        TIME if has("Timelimit") || has("TimelimitRaw") => {
            gap("Timelimit", "the time limit is unreadable; a spreadsheet may have rewritten it")
        }
        _ => missing,
    }
}

/// Returns the gap for an option that is not on record. `is_key` recognises the option's key.
pub fn of_option(is_key: impl Fn(&str) -> bool) -> Gap {
    OF_OPTIONS.iter().find(|(key, _)| is_key(key)).map_or(OPTION, |&(_, gap)| gap)
}
