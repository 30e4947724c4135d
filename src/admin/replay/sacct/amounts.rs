//! What a row tells of a job's nodes, CPUs, GPUs and memory. That is often only a range, because
//! requests that differ in a fact leave the same record.

use super::layout::Row;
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
        let holds = |number| test.holds_without_variables(Some(&FactValue::Number(number)));
        let answer = holds(value);
        [least, most].into_iter().chain(inside).all(|number| holds(number) == answer)
    }
}

impl Amounts {
    /// `are_gpus_tracked` says whether other rows show that the accounting counts GPUs.
    pub fn of(row: &Row, are_gpus_tracked: bool) -> Self {
        let asked = |column, name| {
            let texts = [row.get(column), resource(row, "ReqTRES", name)];
            texts.into_iter().flatten()
        };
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
        let nodes = or_up_to(asked("ReqNodes", "node").find_map(count), granted_nodes);
        let mut cpus = or_up_to(asked("ReqCPUS", "cpu").find_map(count), granted_cpus);
        let has_resources = row.first_of(&["ReqTRES"]).is_some();
        let gpus = gpus(row).or((has_resources && are_gpus_tracked).then_some(0.0));

        let mut memory = asked("ReqMem", "mem").find_map(memory);

        // In Slurm 22.05, ReqCPUS ignores `--cpus-per-gpu` and counts only the tasks, and ReqMem
        // covers only those CPUs. For a job with GPUs, both may therefore be too low.
        if let (Some(Range(least, most)), Some(gpus @ 1.0..)) = (&mut cpus, gpus) {
            let is_waiting = row.get("AllocTRES").is_some_and(<[u8]>::is_empty);
            *most = match granted_cpus {
                Some(granted) if !is_waiting => granted.1.max(*most),
                _ if is_waiting || *least <= gpus => f64::INFINITY,
                _ => *most,
            };
            if let Some(Memory::Total(total)) = &mut memory {
                total.1 *= *most / *least;
            }
        }
        Self { nodes, granted_nodes: granted_nodes.map_or(1.0, |it| it.0), cpus, gpus, memory }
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
        let parts = cpus.1.max(nodes.1).max(self.gpus.unwrap_or(0.0));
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
        Some(Range((least / self.gpus.unwrap_or(1.0).max(1.0)).ceil(), most.ceil()))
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

/// Returns the number of GPUs, if the row counts them without regard to their type.
pub fn gpus(row: &Row) -> Option<f64> {
    resource(row, "ReqTRES", "gres/gpu").and_then(units::decimal)
}

/// Returns each type of GPU with its count. A type shows only if the accounting tracks it.
pub fn gpu_types(row: &Row) -> Vec<Word> {
    let typed = resources(row, "ReqTRES")
        .filter_map(|(name, count)| Some([name.strip_prefix(b"gres/gpu:")?, count].join(&b':')));
    typed.collect()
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
