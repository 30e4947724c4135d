//! Properties of the parser for the files of cases that `hpcshim test` runs.

use std::path::Path;

use hpcshim::admin::{Format, test};
use hpcshim::profile::toml_text;
use serde_json::Value;

use super::planning::source;

const PROFILE: &str = "preset = 'slurm'
command = { qsub.preset = 'pbs', qrsh.preset = 'gridengine', bsub.preset = 'lsf' }
resource_names = { gpus = 'gpu', mem = 'mem' }
submit.licenses.clc = 1
rule = [
  { name = 'closed', when.queue = 'closed', refuse = 'Not for ${{ user }}.' },
  { when = [{ group = 'guests' }, { env.A = 'b', cwd = '~/*' }], warn = 'w' },
  { when = { 'cpus * time' = '> 1d' }, submit.set.queue = 'long' },
  { when = { script.line = 'rm *' }, dry_run = true, refuse = 'No.' },
]";

/// Each `[[test]]` is counted once, and has one line in the list of results, whatever its name is.
///
/// Cases that have the quoted input as the job's name and as a comment in its script must be
/// accepted. The name arrives unchanged, and only the case with the wrong expectation fails.
pub fn check(input: &[u8], scratch: &Path) {
    if let Some((report, text)) = reports(input, scratch) {
        let count = |name: &str| report[name].as_u64().unwrap() as usize;
        let cases = report["tests"].as_array().unwrap().len();
        assert_eq!(count("passed") + count("failed"), cases);
        assert_eq!(text.lines().skip(1).take_while(|line| !line.is_empty()).count(), cases);
    }
    let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains('\0')) else { return };
    let name = format!("x{text}");
    // A case's texts are not expanded.
    let quoted = |text: &str| toml_text::to_expand(text.as_bytes());
    let script = quoted(&format!("#!/bin/sh\ntrue\n# {text}"));
    let in_quotes = quoted(&format!("sbatch -p main -J '{}' j", name.replace('\'', r"'\''")));
    let listed = format!("['sbatch', '-pclosed', '-J', {}, 'j']", quoted(&name));
    let cases = [(&in_quotes, "false"), (&listed, "'closed'"), (&listed, "false")];
    let cases = cases.map(|(run, refused)| {
        format!("[[test]]\nname = 'n'\nrun = {run}\nscript = {script}\nrefused = {refused}\n")
    });
    let (report, _) = reports(cases.concat().as_bytes(), scratch).unwrap();
    let has_passed = |index: usize| report["tests"][index]["failures"][0].is_null();
    assert_eq!([0, 1, 2].map(has_passed), [true, true, false], "{report}");
    assert_eq!(report["tests"][0]["result"]["name"], name);
}

/// Returns the report on a file as JSON and as text, or `None` if the file has a mistake.
fn reports(cases: &[u8], scratch: &Path) -> Option<(Value, String)> {
    let files = [scratch.join("cases.toml")];
    std::fs::write(&files[0], cases).unwrap();
    let report = |json| test::report(source(PROFILE), &files, Format { json }).ok();
    let (json, text) = (report(true)?, report(false).unwrap());
    let json: Value = serde_json::from_slice(&json.text).unwrap();
    assert_eq!(text.is_fine, json["failed"] == 0);
    Some((json, String::from_utf8(text.text).unwrap()))
}
