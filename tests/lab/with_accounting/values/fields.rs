//! Rearranges a job's record, so that each thing which a site can set is in one field.

use crate::in_slurm::Record;
use crate::with_accounting::facts::record::{is_exclusive, sizes};

/// The fields that only repeat or add up others.
const DERIVED: &str = "NumCPUs TRES ReqTRES AllocTRES TresBind MinMemoryTRES NtasksPerTRES";

pub fn fields(record: &Record) -> Record {
    let mut fields = Record::new();
    let mut add = |field: &str, value: &str| {
        let known: &mut String = fields.entry(field.into()).or_default();
        *known = format!("{known} {value}").trim_start().into();
    };
    for (key, value) in record.iter().filter(|(_, it)| !["", "(null)"].contains(&it.as_str())) {
        let plain = || value.replace("gres/", "").replace("gres:", "").replace('=', ":");
        match key.as_str() {
            key if DERIVED.split(' ').any(|derived| derived == key) => {}
            "MinMemoryNode" if value == "0" => {}
            "MinMemoryNode" | "MinMemoryCPU" | "MemPerTres" => {
                add("memory", &format!("{key}={}", plain()))
            }
            "CpusPerTres" => add(key, &plain()),
            // `CPUs/Task` repeats the item for CPUs.
            _ if key.starts_with("TresPer") => {
                for item in plain()
                    .split(',')
                    .filter(|it| !it.is_empty() && !it.ends_with(":0") && !it.starts_with("cpu"))
                {
                    let name = item.split(':').next().unwrap().replace("shard", "gpu");
                    add(&name, &format!("{key}={item}"));
                }
            }
            "ReqB:S:C:T" => {
                let counts = ["threads", "cores"].iter().zip(value.rsplit(':'));
                counts.for_each(|(field, count)| add(field, count));
            }
            "Socks/Node" => add("sockets", value),
            // The tasks of a node are a way to give their number.
            "NtasksPerN:B:S:C" => add("tasks-per-core", value.rsplit(':').next().unwrap()),
            // 22.05 shows an estimate here, which depends on more than the request.
            "NumNodes" => add(key, &sizes(record)[0].to_string()),
            // The controller drops a condition as soon as it finds it fulfilled.
            "Dependency" => {}
            _ => add(key, value),
        }
    }
    fields.insert("exclusive".into(), is_exclusive(record).to_string());
    fields
}
