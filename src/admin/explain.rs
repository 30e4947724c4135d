//! `explain`: a Plan, printed.

use std::io::{IsTerminal, stdin};

use serde_json::{Value, json};

use super::cli::CommandWords;
use super::output::{FAINT, Report, count, paint};
use crate::base::bytes::{Bytes, lossy, path_bytes, shell_word, show, show_path};
use crate::base::error::Result;
use crate::launchers::Reading;
use crate::plan::{Call, Environment, Plan, Reason};
use crate::profile::{Profile, Source};

pub fn report(
    source: &Source,
    words: &CommandWords,
    as_json: bool,
    env: &Environment,
) -> Result<Report> {
    let profile = Profile::parse(source)?;
    let (command, args) = words.split();
    let settings = profile.settings(command.file_name());
    let reading = if stdin().is_terminal() { Reading::NoInput } else { Reading::Everything };
    let plan = Plan::new(
        &profile,
        &settings,
        Call { command, args: &args, env, reading, wants_reasons: true },
    )?;
    Ok(if as_json { json(&plan) } else { text(&plan) })
}

fn text(plan: &Plan) -> Report {
    let quoted = |word: &[u8]| show(&shell_word(word)).to_string();
    let variable = |(name, value): (&[u8], Option<&[u8]>)| match value {
        Some(value) => format!("{}={}", show(name), quoted(value)),
        None => format!("unset {}", show(name)),
    };
    let sections = [
        ("program", vec![quoted(&plan.program)]),
        ("argv", vec![plan.argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")]),
        ("env", plan.env.changed().map(variable).collect()),
        (
            "input",
            plan.inputs
                .iter()
                .map(|input| {
                    format!(
                        "{} on descriptor {}",
                        count(input.bytes.len(), "byte"),
                        input.descriptor
                    )
                })
                .collect(),
        ),
        (
            "files",
            plan.tree
                .iter()
                .flat_map(|tree| &tree.entries)
                .map(|(path, _)| show_path(path).to_string())
                .collect(),
        ),
        ("why", plan.reasons.iter().map(Reason::to_string).collect()),
    ];
    let mut lines = Vec::new();
    for (title, items) in sections {
        let titles = [title].into_iter().chain(std::iter::repeat(""));
        lines.extend(
            titles
                .zip(items)
                .map(|(title, item)| format!("{} {item}", paint(FAINT, format!("{title:8}")))),
        );
    }
    Report::lines(&lines)
}

fn json(plan: &Plan) -> Report {
    let reason = |reason: &Reason| {
        json!({
            "file": reason.at.map(|at| lossy(path_bytes(at.file()))),
            "line": reason.at.map(|at| at.line()),
            "subject": reason.subject,
            "text": reason.text,
            "request": reason.request,
        })
    };
    let changed = plan.env.changed().map(|(name, value)| (lossy(name), json!(value.map(lossy))));
    let inputs = plan
        .inputs
        .iter()
        .map(|input| json!({ "descriptor": input.descriptor, "bytes": input.bytes.len() }));
    let files =
        plan.tree.iter().flat_map(|tree| &tree.entries).map(|(path, _)| lossy(path_bytes(path)));
    Report::json(&json!({
        "program": lossy(&plan.program),
        "argv": plan.argv.iter().map(|word| lossy(word)).collect::<Value>(),
        "env": changed.collect::<Value>(),
        "inputs": inputs.collect::<Value>(),
        "files": files.collect::<Value>(),
        "reasons": plan.reasons.iter().map(reason).collect::<Value>(),
    }))
}
