//! What a row tells of a job's nodes, CPUs, GPUs and memory. That is often only a range, because
//! requests that differ in a fact leave the same record.

use super::layout::Row;
use super::submit_line::SubmitLine;
use crate::base::bytes::{Bytes, Word};
use crate::base::units::{self, MIB};
use crate::profile::Test;
use crate::profile::fact::{FactValue, Measure};

/// The least and the most that a fact can have been.
#[derive(Clone, Copy)]
pub struct Range(pub f64, pub f64);

/// The totals of one component of a job. Each is `None` if the row does not tell it.
pub struct Amounts {
    pub nodes: Option<Range>,
    /// The number of nodes that were allocated to the job, or 1 if the row does not tell.
    pub granted_nodes: f64,
    pub cpus: Option<Range>,
    pub gpus: Option<f64>,
    /// The most GPUs for each of which the job may have asked for memory.
    most_gpus: f64,
    pub memory: Option<Memory>,
}

/// The value of ReqMem. Since Slurm 21.08 it is a total. Earlier releases give it per node or per
/// CPU, with the suffix `n` or `c`.
#[derive(Clone, Copy)]
pub enum Memory {
    Total(Range),
    PerNode(Range),
    PerCpu(Range),
}

impl Range {
    pub fn exactly(number: f64) -> Self {
        Self(number, number)
    }

    pub fn times(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1)
    }

    pub fn divided_by(self, other: Self) -> Self {
        Self(self.0 / other.1, self.1 / other.0)
    }

    /// Whether the test gives the same answer throughout the range as for `value`. Without a test,
    /// the range must be that one value.
    pub fn agrees_with(self, value: f64, test: Option<&Test>) -> bool {
        let Self(least, most) = self;
        let Some(test) = test.filter(|_| (least, most) != (value, value)) else {
            return (least, most) == (value, value);
        };
        // The answer can change only at a number that the test names.
        let parse = if test.measure() == Measure::Size { units::size } else { units::decimal };
        let parts = test.text().as_bytes().split(|byte| b"<>=!,\"'[]\n#".contains(byte));
        let bounds = parts.filter_map(|part| parse(part.trim_ascii()));
        let near = bounds.flat_map(|bound| [bound.next_down(), bound, bound.next_up()]);
        let inside = near.filter(|number| (least..=most).contains(number));
        let passes = |number| test.passes_without_variables(Some(&FactValue::Number(number)));
        let answer = passes(value);
        [least, most].into_iter().chain(inside).all(|number| passes(number) == answer)
    }
}

impl Amounts {
    /// `are_gpus_tracked` says whether other rows show that the accounting counts GPUs.
    pub fn of(row: &Row, typed: &SubmitLine, are_gpus_tracked: bool) -> Self {
        let granted = |columns, name| {
            let text = resource(row, "AllocTRES", name).or(row.first_of(columns));
            text.and_then(count).filter(|number| number.0 > 0.0)
        };
        let granted_nodes = granted(&["NNodes", "AllocNodes"], "node");
        let granted_cpus = granted(&["NCPUS", "AllocCPUS"], "cpu");
        let or_up_to = |asked: Option<Range>, granted: Option<Range>| {
            let asked = asked.filter(|number| number.0 >= 1.0);
            asked.or(granted.map(|granted| Range(1.0, granted.1)))
        };
        let mut nodes = or_up_to(asked_nodes(row), granted_nodes);
        let mut cpus = or_up_to(asked_cpus(row), granted_cpus);
        let has_resources = row.first_of(&["ReqTRES"]).is_some();
        let gpus = gpus(row).or((has_resources && are_gpus_tracked).then_some(0.0));

        // Until a job starts, NNodes and NCPUS only repeat the request.
        let is_waiting = row.get("AllocTRES").is_some_and(<[u8]>::is_empty);
        let may_hide_gpus = is_waiting && !has_resources || typed.may_have("--mem-per-gpu");
        let most_gpus = (gpus.or(resource(row, "AllocTRES", "gres/gpu").and_then(units::decimal)))
            .unwrap_or(if may_hide_gpus { f64::INFINITY } else { 0.0 });

        // The recorded request may be too low, but the allocation never is. Without an allocation,
        // a count has no upper bound if there is a sign of an option that the record ignores.
        let raise = |count: &mut Range, granted: Option<Range>, has_sign: bool| match granted {
            Some(granted) if !is_waiting => count.1 = count.1.max(granted.1),
            _ if has_sign => count.1 = f64::INFINITY,
            _ => {}
        };
        // Slurm 22.05 records one node for `-n3 --ntasks-per-node=2`.
        let has_fixed_nodes = typed.value(b"--nodes").and_then(units::decimal).is_some();
        if let Some(nodes) = nodes.as_mut().filter(|_| !has_fixed_nodes) {
            raise(nodes, granted_nodes, typed.may_have("--ntasks-per-node --gpus-per-node"));
        }
        // ReqCPUS ignores `--mincpus`, which adds CPUs unless the tasks are counted. In Slurm 22.05
        // it ignores `--cpus-per-gpu` too.
        let has_tasks = typed.value(b"--ntasks").is_some();
        let has_gpus = most_gpus >= 1.0 || typed.may_have("--cpus-per-gpu");
        if let Some(cpus) = cpus.as_mut().filter(|_| has_gpus || !has_tasks) {
            let has_sign = typed.may_have("--mincpus --cpus-per-gpu")
                || gpus.is_some_and(|gpus| gpus >= 1.0 && is_waiting || cpus.0 <= gpus);
            raise(cpus, granted_cpus, has_sign);
        }

        // A total in ReqMem covers only the nodes and CPUs that the record counts.
        let mut memory = asked(row, "ReqMem", "mem").find_map(memory);
        if let Some(Memory::Total(total)) = &mut memory {
            let ratios = [nodes, cpus].into_iter().flatten().map(|count| count.1 / count.0);
            let most = total.1 * ratios.fold(1.0, f64::max);
            total.1 = granted_memory(row).map_or(most, |granted| granted.1.clamp(total.1, most));
        }
        let granted_nodes = granted_nodes.map_or(1.0, |it| it.0);
        Self { nodes, granted_nodes, cpus, gpus, most_gpus, memory }
    }

    pub fn memory_in_total(&self) -> Option<Range> {
        Some(match self.memory? {
            Memory::Total(total) => total,
            Memory::PerNode(each) => each.times(self.nodes?),
            Memory::PerCpu(each) => each.times(self.cpus?),
        })
    }

    /// `-n4 --mem=4G` and `-n4 --mem-per-cpu=1G` leave the same total, but the second job may get
    /// four nodes with 1G each.
    pub fn memory_per_node(&self) -> Option<Range> {
        if let Memory::PerNode(each) = self.memory? {
            return Some(each);
        }
        let (total, nodes, cpus) = (self.memory_in_total()?, self.nodes?, self.cpus?);
        let parts = cpus.1.max(nodes.1).max(self.most_gpus);
        Some(if parts == nodes.0 {
            total.divided_by(nodes)
        } else {
            Range(total.0 / parts, total.1)
        })
    }

    /// Memory that is asked for each GPU is shared by more CPUs if the GPUs are on several nodes.
    pub fn memory_per_cpu(&self) -> Option<Range> {
        if let Memory::PerCpu(each) = self.memory? {
            return Some(each);
        }
        let Range(least, most) = self.memory_in_total()?.divided_by(self.cpus?);
        Some(Range((least / self.most_gpus.max(1.0)).ceil(), most.ceil()))
    }

    /// `-N1 -G4` has four on a node, and `-G4` may have one on each of four.
    pub fn gpus_per_node(&self) -> Option<Range> {
        let gpus = self.gpus?;
        Some(Range(gpus.min(1.0), gpus))
    }
}

/// Iterates over the names and amounts in a column such as ReqTRES.
pub fn resources<'r>(row: &'r Row, column: &str) -> impl Iterator<Item = (&'r [u8], &'r [u8])> {
    row.get(column).unwrap_or_default().fields(b',').filter_map(|item| item.cut(b'='))
}

fn resource<'r>(row: &'r Row, column: &str, name: &str) -> Option<&'r [u8]> {
    resources(row, column).find(|it| it.0 == name.as_bytes()).map(|(_, amount)| amount)
}

/// Iterates over the texts that tell an amount of the request: its own column, and ReqTRES.
fn asked<'r>(row: &'r Row, column: &str, name: &str) -> impl Iterator<Item = &'r [u8]> {
    [row.get(column), resource(row, "ReqTRES", name)].into_iter().flatten()
}

pub fn asked_nodes(row: &Row) -> Option<Range> {
    asked(row, "ReqNodes", "node").find_map(count)
}

pub fn asked_cpus(row: &Row) -> Option<Range> {
    asked(row, "ReqCPUS", "cpu").find_map(count)
}

fn granted_memory(row: &Row) -> Option<Range> {
    let Memory::Total(total) = memory(resource(row, "AllocTRES", "mem")?)? else { return None };
    Some(total)
}

/// Returns the number of GPUs, if the row counts them without regard to their type.
pub fn gpus(row: &Row) -> Option<f64> {
    resource(row, "ReqTRES", "gres/gpu").and_then(units::decimal)
}

/// Returns the requested resources whose names begin with `prefix`, as a list for an option. For
/// `license/`, that may be `clc:1,ansys:2`. A resource shows only if the accounting tracks it.
pub fn counts_under(prefix: &[u8], row: &Row) -> Word {
    let items = resources(row, "ReqTRES")
        .filter_map(|(name, count)| Some([name.strip_prefix(prefix)?, count].join(&b':')));
    items.collect::<Vec<_>>().join(&b',')
}

/// sacct writes 2048 nodes as `2K`. It never writes `2.000`, which a spreadsheet may mean as 2000.
fn count(text: &[u8]) -> Option<Range> {
    let (number, unit) = units::split_number(text)?;
    match unit {
        [] if text.contains(&b'.') => None,
        [] => Some(Range::exactly(number)),
        _ => scaled(number, unit),
    }
}

/// Parses ReqMem. Zero is unknown, because it means either all of a node's memory or no request.
fn memory(text: &[u8]) -> Option<Memory> {
    let (kind, text): (fn(Range) -> Memory, _) = match text {
        [size @ .., b'n'] => (Memory::PerNode, size),
        [size @ .., b'c'] => (Memory::PerCpu, size),
        _ => (Memory::Total, text),
    };
    let (number, unit) = units::split_number(text).filter(|(number, _)| *number > 0.0)?;
    Some(kind(if unit.is_empty() { Range::exactly(number * MIB) } else { scaled(number, unit)? }))
}

/// Returns the range of values that a number with a unit, such as `1.50G`, can stand for. A whole
/// or a half is taken as exact. Any other fraction was rounded to two decimals by `--units`.
fn scaled(number: f64, unit: &[u8]) -> Option<Range> {
    let error = if (number * 2.0).fract() == 0.0 { 0.0 } else { 0.005 };
    Some(Range(number - error, number + error).times(Range::exactly(units::size_unit(unit)?)))
}
