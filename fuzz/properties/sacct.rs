//! The reader of sacct's exports.

use std::path::Path;

use hpcshim::admin::{Format, ReplayInput, replay};
use hpcshim::base::environment::Environment;
use serde_json::Value;

use super::planning::{CALLER, source};

const GZIP: &[u8] = b"\x1f\x8b";
const PROFILE: &str = "preset = 'slurm'\nrule = [\n\
    { when = { time = '> 1h', queue = 'gpu' }, refuse = 'No.' },\n\
    { when = [{ mem = '> 1G' }, { cpus-per-gpu = '> 2' }, { max-nodes = 2 }], warn = 'w' },\n\
    { when = [{ array = '> 2' }, { option.nice = 1 }], warn = 'w' },\n\
    { when = { 'mem-total / cpus' = '> 1G' }, warn = 'w' },\n\
    { when = { gpu-type = 'a*', workdir = '/a*' }, submit.set.qos = 'low' },\n]";

/// Each call has one outcome, and no line counts twice.
///
/// Must be accepted, and be refused by a rule: a row with the input, quoted, as the job's name.
pub fn check(input: &[u8], scratch: &Path) {
    let replayed = |export: &[u8], columns: &str| -> Option<Value> {
        let files = vec![scratch.join("export")];
        std::fs::write(&files[0], export).unwrap();
        let columns = columns.split_terminator(',').map(String::from).collect();
        let (input, env) = (ReplayInput { sacct: true, columns, files }, Environment::new(&CALLER));
        let report = replay::report(&source(PROFILE), &input, Format { json: true }, &env).ok()?;
        Some(serde_json::from_slice(&report.text).unwrap())
    };
    for report in ["", "JobID,JobName,ReqTRES"].iter().filter_map(|it| replayed(input, it)) {
        let sum =
            |names: &str| names.split(' ').map(|it| report[it].as_u64().unwrap()).sum::<u64>();
        let lines = input.split(|&byte| byte == b'\n').count() as u64;
        assert!(sum("calls damaged") <= lines || input.starts_with(GZIP));
        assert_eq!(sum("refused changed same unknown"), sum("calls"));
    }
    let name = String::from_utf8_lossy(input).replace('"', "\"\"").replace('\n', " ");
    let export = format!("JobID,JobName,Partition,Timelimit\n1,\"{name}\",gpu,02:00:00\n");
    assert_eq!(replayed(export.as_bytes(), "").unwrap()["refused"], 1);
}
