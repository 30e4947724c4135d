//! Computes how many nodes, tasks, CPUs and GPUs a request to PBS amounts to, and edits its chunks.
//!
//! A request has one of three forms: `select=2:ncpus=4+1:ngpus=1`, the older `nodes=2:ppn=4`, or
//! job-wide resources, which make one chunk. Each chunk is counted as a node.

use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::units;
use crate::job::{JobOptions, Size, names_or};
use crate::profile::ResourceNames;

/// One of the `+`-separated parts of `select` or `nodes`, such as `2:ncpus=4`: a count, and the
/// resources that each of those chunks gets.
pub struct Chunk<'t>(pub &'t [u8]);

pub fn chunks(list: &[u8]) -> impl Iterator<Item = Chunk<'_>> {
    list.fields(b'+').map(|text| Chunk(text.trim_ascii()))
}

impl<'t> Chunk<'t> {
    /// Returns the chunk's leading count. It is 1 if the chunk begins with a host name or a
    /// resource.
    pub fn count(&self) -> f64 {
        self.0.fields(b':').next().and_then(units::decimal).unwrap_or(1.0)
    }

    pub fn value(&self, name: &[u8]) -> Option<&'t [u8]> {
        let mut pairs = self.0.fields(b':').filter_map(|part| part.cut(b'='));
        let (_, value) = pairs.rfind(|(found, _)| found.trim_ascii().eq_ignore_ascii_case(name))?;
        Some(value.trim_ascii())
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        number(self.value(name.as_bytes())?)
    }

    /// Returns the chunk's text with the resource set to `value`, in place of any value that it
    /// had.
    pub fn with(&self, name: &[u8], value: &[u8]) -> Word {
        let is_other = |part: &&[u8]| {
            part.cut(b'=').is_none_or(|(found, _)| !found.eq_ignore_ascii_case(name))
        };
        let mut parts: Vec<Word> =
            self.0.fields(b':').filter(is_other).map(<[u8]>::to_vec).collect();
        parts.push(assignment(name, value));
        parts.join(&b':')
    }
}

pub fn number(text: &[u8]) -> Option<f64> {
    units::decimal(text.strip_prefix(b"+").unwrap_or(text))
}

/// Parses a size into bytes. It may be a bare number, have a unit as in `4gb` or `4G`, or count
/// words of eight bytes as in `4mw`.
pub fn bytes(text: &[u8]) -> Option<f64> {
    let (number, unit) = units::split_number(text)?;
    let factor = match unit.to_ascii_lowercase().as_slice() {
        [] => 1.0,
        [b'w'] => 8.0,
        [letter, b'w'] => units::size_unit(&[*letter])? * 8.0,
        unit @ ([_] | [_, b'b']) => units::size_unit(unit)?,
        _ => return None,
    };
    if text.contains(&b'.') { None } else { Some(number * factor) }
}

pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let (gpu_names, mem_names) = (names_or(&names.gpus, "ngpus"), names_or(&names.mem, "mem"));
    let alone = |name: &[u8]| options.value(name.to_ascii_lowercase());
    let job_wide = |name: &str| number(alone(name.as_bytes())?);
    let Some(list) = options.value("select").or(options.value("nodes")) else {
        return Size {
            tasks: job_wide("mpiprocs").unwrap_or(1.0),
            cpus: job_wide("ncpus").unwrap_or(1.0),
            gpus: gpu_names.clone().find_map(alone).and_then(number).unwrap_or(0.0),
            mem: mem_names.clone().find_map(alone).and_then(bytes),
            ..Size::default()
        };
    };
    let mut size = Size { nodes: 0.0, tasks: 0.0, cpus: 0.0, ..Size::default() };
    for chunk in chunks(list) {
        let processes = chunk.number("ppn");
        let cpus_each = chunk.number("cpp").or(chunk.number("ncpus")).unwrap_or(1.0);
        let cpus = processes.unwrap_or(1.0) * cpus_each;
        let gpus = gpu_names.clone().find_map(|name| chunk.value(name)).and_then(number);
        size.nodes += chunk.count();
        size.tasks += chunk.count() * processes.or(chunk.number("mpiprocs")).unwrap_or(1.0);
        size.cpus += chunk.count() * cpus;
        size.gpus += chunk.count() * gpus.unwrap_or(0.0);
        if let Some(mem) = mem_names.clone().find_map(|name| chunk.value(name)).and_then(bytes) {
            size.mem = Some(mem.max(size.mem.unwrap_or(0.0)));
            size.mem_per_cpu =
                Some((mem / cpus.max(1.0)).ceil().max(size.mem_per_cpu.unwrap_or(0.0)));
        }
    }
    // Next to `nodes`, job-wide resources are totals that the server divides among the nodes.
    size.cpus = job_wide("ncpus").unwrap_or(size.cpus);
    size.gpus = gpu_names.clone().find_map(alone).and_then(number).unwrap_or(size.gpus);
    if let Some(total) = mem_names.clone().find_map(alone).and_then(bytes) {
        size.mem = Some((total / size.nodes.max(1.0)).ceil());
    }
    size
}
