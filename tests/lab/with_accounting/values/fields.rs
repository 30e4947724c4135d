//! Rearranges a job's record, so that each thing which a site can set is in one field.

use crate::in_slurm::Record;

/// The fields that only repeat or add up others.
const DERIVED: &str = "TRES ReqTRES AllocTRES TresBind MinMemoryTRES Socks/Node NtasksPerTRES";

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
                for item in plain().split(',').filter(|it| !it.is_empty() && !it.starts_with("cpu"))
                {
                    let name = item.split(':').next().unwrap().replace("shard", "gpu");
                    add(&name, &format!("{key}={item}"));
                }
            }
            "ReqB:S:C:T" => {
                for (field, count) in
                    ["boards", "sockets", "cores", "threads"].iter().zip(value.split(':'))
                {
                    add(field, count);
                }
            }
            // The tasks of a node are a way to give their number.
            "NtasksPerN:B:S:C" => add("tasks-per-core", value.rsplit(':').next().unwrap()),
            "NumNodes" => add(key, value.split('-').next().unwrap()),
            "Dependency" => add(key, &value.replace("(unfulfilled)", "")),
            _ => add(key, value),
        }
    }
    let has = |key: &str, value: &str| record.get(key).is_some_and(|it| it == value);
    let is_exclusive = match record.get("Exclusive") {
        Some(_) => has("Exclusive", "NODE"),
        None => has("OverSubscribe", "NO"),
    };
    fields.insert("whole nodes".into(), is_exclusive.to_string());
    fields
}
