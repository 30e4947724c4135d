//! `explain`: a Plan, printed.

use std::io::{IsTerminal, stdin};
use std::path::Path;

use serde_json::{Value, json};

use super::cli::{CommandWords, Format};
use super::output::{FAINT, Report, count, paint};
use crate::base::bytes::{Bytes, Word, lossy, path_bytes, shell_word, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::grammar::Input;
use crate::plan::{self, Call, Machine, Plan, Prelude, Reading, Reason};

pub fn report(
    source: &Source,
    words: &CommandWords,
    format: Format,
    machine: Machine,
    env: &Environment,
) -> Result<Report> {
    let (command, args) = words.split();
    // Nobody expects to have to type a script.
    let reading = if stdin().is_terminal() { Reading::NoInput } else { Reading::Everything };
    let call = Call { command, args: &args, env, reading, machine, wants_reasons: true };
    let profile = call.read_profile(source)?;
    let settings = profile.settings(command.file_name());
    let mut plan = plan::plan(&profile, &settings, call)?;
    // The link would leave that to the client. Here it would look as if no rule applied.
    if let Some(error) = plan.absent_script.take() {
        return Err(error);
    }
    Ok(if format.json { json(&plan) } else { text(&plan) })
}

fn text(plan: &Plan) -> Report {
    let exec = &plan.exec;
    let quoted = |word: &[u8]| show(&shell_word(word)).to_string();
    let variable = |(name, value): (&[u8], Option<&[u8]>)| match value {
        Some(value) => format!("{}={}", show(name), quoted(value)),
        None => format!("unset {}", show(name)),
    };
    let input = |input: &Input| {
        format!("{} on descriptor {}", count(input.bytes.len(), "byte"), input.descriptor)
    };
    let line = |argv: &[Word]| argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    let sections = [
        ("first", exec.prelude.iter().map(|prelude| line(&prelude.argv)).collect()),
        ("program", vec![quoted(&exec.program)]),
        ("argv", vec![line(&exec.argv)]),
        ("env", exec.env.changed().map(variable).collect()),
        ("input", exec.inputs.iter().map(input).collect()),
        ("files", files(plan).map(|path| show_path(path).to_string()).collect()),
        ("why", plan.reasons.iter().map(Reason::to_string).collect()),
    ];
    let mut lines = Vec::new();
    for (title, items) in sections {
        for (index, item) in items.iter().enumerate() {
            let margin = if index == 0 { title } else { "" };
            lines.push(format!("{} {item}", paint(FAINT, format!("{margin:8}"))));
        }
    }
    Report::lines(&lines)
}

fn json(plan: &Plan) -> Report {
    let exec = &plan.exec;
    let reason = |reason: &Reason| {
        json!({
            "file": reason.at.map(|at| lossy(path_bytes(at.file()))),
            "line": reason.at.map(|at| at.line()),
            "subject": reason.subject,
            "text": reason.text,
            "request": reason.request,
        })
    };
    let changed = exec.env.changed().map(|(name, value)| (lossy(name), json!(value.map(lossy))));
    let input =
        |input: &Input| json!({ "descriptor": input.descriptor, "bytes": input.bytes.len() });
    let words = |argv: &[Word]| argv.iter().map(|word| lossy(word)).collect::<Value>();
    let first =
        |prelude: &Prelude| json!({ "argv": words(&prelude.argv), "bytes": prelude.input.len() });
    Report::json(&json!({
        "first": exec.prelude.as_ref().map(first),
        "program": lossy(&exec.program),
        "argv": words(&exec.argv),
        "env": changed.collect::<Value>(),
        "inputs": exec.inputs.iter().map(input).collect::<Value>(),
        "files": files(plan).map(|path| lossy(path_bytes(path))).collect::<Value>(),
        "reasons": plan.reasons.iter().map(reason).collect::<Value>(),
    }))
}

fn files<'p>(plan: &'p Plan) -> impl Iterator<Item = &'p Path> {
    plan.tree.iter().flat_map(|tree| &tree.entries).map(|(path, _)| path.as_path())
}
