//! Prints what `explain` has found: the Plan, the facts of the job and the result of each rule.

use std::path::Path;

use serde_json::{Value, json};

use crate::admin::output::{FAINT, count, paint};
use crate::base::bytes::{Word, lossy, shell_word, show, show_lines, show_path};
use crate::base::error::Error;
use crate::grammar::Input;
use crate::job::{Caller, Facts, JobKind, Reason};
use crate::plan::{Plan, Prelude};
use crate::policy::{Call, Evaluation, Notice, RuleResult};
use crate::profile::fact::UNREADABLE;
use crate::profile::is_given;

/// Without `--all`, the rules that did not match are only counted if there are more than this.
const MAX_OTHER_RULES: usize = 3;

/// The title and the lines of one part of the text report.
type Section = (&'static str, Vec<String>);

/// Everything that is known about one call.
pub struct Explanation<'e> {
    pub call: Call<'e>,
    pub caller: &'e dyn Caller,
    pub evaluation: &'e Evaluation<'e>,
    /// The Plan of a link's call, unless that is refused. A server executes nothing.
    pub plan: Option<&'e Plan<'e>>,
    pub refusal: Option<&'e Error>,
}

impl Explanation<'_> {
    pub fn text(&self, lists_all_rules: bool) -> String {
        let notices = notices(self.evaluation);
        let rule_lines = |has_matched| -> Vec<String> {
            let results = self.evaluation.rule_results.iter();
            results
                .filter(|it| it.has_matched() == has_matched)
                .map(RuleResult::to_string)
                .collect()
        };
        let mut others = rule_lines(false);
        if others.len() > MAX_OTHER_RULES && !lists_all_rules {
            others = vec![format!("{} rules do not apply; `explain --all` says why", others.len())];
        }
        let leading = [
            ("rules", rule_lines(true)),
            ("says", notices.iter().flat_map(|text| text.lines()).map(String::from).collect()),
        ];
        let of_plan = self.plan.into_iter().flat_map(sections);
        let why = self.reasons().iter().map(Reason::to_string).collect();
        let closing = [
            ("changes", self.changes_on_server()),
            ("why", why),
            ("job", self.job_lines()),
            ("others", others),
        ];
        let mut lines = Vec::new();
        for (title, items) in leading.into_iter().chain(of_plan).chain(closing) {
            for (index, item) in items.iter().enumerate() {
                let margin = if index == 0 { title } else { "" };
                lines.push(format!("{} {item}\n", paint(FAINT, format!("{margin:8}"))));
            }
        }
        lines.concat()
    }

    /// Returns one line for each component of the job, with the facts that are given and not zero.
    fn job_lines(&self) -> Vec<String> {
        let line = |facts: Facts| {
            let given = facts.named().filter_map(|(fact, value)| match value {
                Ok(value) => Some(format!("{fact}={}", fact.shown(Some(&value.filter(is_given)?)))),
                Err(_) => Some(format!("{fact}={UNREADABLE}")),
            });
            given.collect::<Vec<_>>().join(" ")
        };
        self.users_facts().map(line).collect()
    }

    pub fn json(&self) -> Value {
        let reason = |reason: &Reason| {
            json!({
                "file": reason.at.map(|at| at.file().to_string_lossy()),
                "line": reason.at.map(|at| at.line()),
                "subject": reason.subject,
                "text": reason.text,
                "request": reason.merged,
            })
        };
        let rule = |result: &RuleResult| {
            json!({
                "file": result.at.file().to_string_lossy(),
                "line": result.at.line(),
                "name": result.name,
                "matched": result.has_matched(),
                "text": result.text(),
            })
        };
        let variable =
            |(name, value): (&[u8], Option<&[u8]>)| (lossy(name), json!(value.map(lossy)));
        let input =
            |it: &Input| json!({ "descriptor": it.descriptor, "bytes": it.content.length() });
        let words = |argv: &[Word]| argv.iter().map(|word| lossy(word)).collect::<Value>();
        let first = |it: &Prelude| json!({ "argv": words(&it.argv), "bytes": it.input.len() });

        let exec = self.plan.map(|plan| &plan.exec);
        let files = self.plan.into_iter().flat_map(files).map(Path::to_string_lossy);
        let components: Vec<_> = self.users_facts().map(Facts::to_json).collect();
        json!({
            "first": exec.and_then(|exec| exec.prelude.as_ref()).map(first),
            "program": exec.map(|exec| lossy(&exec.program)),
            "argv": exec.map(|exec| words(&exec.argv)),
            "env": exec.iter().flat_map(|exec| exec.env.changed()).map(variable).collect::<Value>(),
            "inputs": exec.iter().flat_map(|exec| &exec.inputs).map(input).collect::<Value>(),
            "files": files.collect::<Value>(),
            "reasons": self.reasons().iter().map(reason).collect::<Value>(),
            "job": components.first(),
            "components": components,
            "result": facts_after_rules(self.evaluation, self.caller),
            "rules": self.evaluation.rule_results.iter().map(rule).collect::<Value>(),
            "warnings": notices(self.evaluation),
            "refusal": self.refusal.map(Error::to_string),
            "via": self.call.via(),
            "modifies": self.call.modifies(),
        })
    }

    /// Returns the facts of each component of the job, as the user asked for it.
    fn users_facts(&self) -> impl Iterator<Item = Facts<'_>> {
        let Self { evaluation, caller, .. } = *self;
        let job = evaluation.users_job.known().into_iter();
        job.flat_map(move |job| Facts::of_each_component(job, &evaluation.settings, caller))
    }

    fn reasons(&self) -> &[Reason<'_>] {
        match (self.plan, &self.evaluation.verdict) {
            (Some(plan), _) => &plan.reasons,
            (None, Ok(accepted)) if self.refusal.is_none() => accepted.reasons.as_slice(),
            _ => &[],
        }
    }

    /// Returns the options that the server's hook would change. A link's changes need no lines,
    /// because they can be seen in its `argv`.
    fn changes_on_server(&self) -> Vec<String> {
        self.call.server.and_then(|_| self.evaluation.change_summary()).unwrap_or_default()
    }
}

/// Returns the facts of the job's first component as the scheduler would get it, in JSON.
pub fn facts_after_rules(evaluation: &Evaluation, caller: &dyn Caller) -> Option<Value> {
    let job = evaluation.verdict.as_ref().ok()?.final_job()?;
    let first = Facts::of_each_component(&job, &evaluation.settings, caller).next();
    first.filter(|_| job.request.kind != JobKind::Step).map(Facts::to_json)
}

/// Returns what the caller would read on standard error if the call went on.
pub fn notices(evaluation: &Evaluation) -> Vec<String> {
    let text = |notice: &Notice| match notice {
        Notice::Warning(text) => text.clone(),
        Notice::FromHook(bytes) => show_lines(bytes.trim_ascii_end()),
    };
    evaluation.notices.iter().map(text).collect()
}

fn sections(plan: &Plan) -> [Section; 6] {
    let exec = &plan.exec;
    let quoted = |word: &[u8]| show(&shell_word(word)).to_string();
    let variable = |(name, value): (&[u8], Option<&[u8]>)| match value {
        Some(value) => format!("{}={}", show(name), quoted(value)),
        None => format!("unset {}", show(name)),
    };
    let input = |input: &Input| {
        format!("{} on descriptor {}", count(input.content.length(), "byte"), input.descriptor)
    };
    let line = |argv: &[Word]| argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    [
        ("first", exec.prelude.iter().map(|prelude| line(&prelude.argv)).collect()),
        ("program", vec![quoted(&exec.program)]),
        ("argv", vec![line(&exec.argv)]),
        ("env", exec.env.changed().map(variable).collect()),
        ("input", exec.inputs.iter().map(input).collect()),
        ("files", files(plan).map(|path| show_path(path).to_string()).collect()),
    ]
}

/// Returns the paths of the files that would be created before the program starts.
fn files<'p>(plan: &'p Plan) -> impl Iterator<Item = &'p Path> {
    plan.tree.iter().flat_map(|tree| &tree.entries).map(|(path, _)| path.as_path())
}
