//! Turns the tally of a replay into its report, as text or as JSON.

use serde_json::json;

use super::tally::{Counts, Example, Row, Tally};
use crate::admin::cli::{Format, ReplayInput};
use crate::admin::output::{BAD, FAINT, GOOD, Report, count, paint};
use crate::base::bytes::{shell_word, show, show_path};
use crate::base::error::Error;
use crate::profile::rule_label;

const MAX_EXAMPLE_CHARACTERS: usize = 120;
const ASSUMPTION: &str =
    "A recorded value counts as asked for, though Slurm may have filled it in or changed it.";

pub struct Summary<'s> {
    pub tally: Tally,
    pub options: &'s ReplayInput,
}

impl Summary<'_> {
    pub fn report(&self, format: Format) -> Report {
        let report = if format.json { self.json() } else { self.text() };
        let Counts { calls, refused, .. } = self.tally.total;
        let error = (calls == 0).then(|| Error::new("there is no call to replay").fix(self.fix()));
        Report { is_fine: refused == 0 && calls > 0, warnings: self.warnings(), error, ..report }
    }

    fn warnings(&self) -> Vec<Error> {
        let mut warnings = Vec::new();
        for (&file, counts) in &self.tally.files {
            let path = show_path(&self.options.files[file]);
            if let Some(line) = counts.first_damaged {
                let cause = format!("{path}:{line}: the row does not fit the columns");
                let fix = "check the names of the columns, or export again with a --delimiter \
                    that no value has";
                warnings.push(Error::new(cause).fix(fix));
            }
            if !counts.has_call {
                warnings.push(Error::new(format!("{path} has lines, but no call")));
            }
        }
        warnings
    }

    fn fix(&self) -> &'static str {
        match self.options.sacct {
            true => "export jobs with sacct --parsable2, --allusers and a --starttime",
            false => "name a log that `log.file` has written, or add --sacct for sacct's output",
        }
    }

    fn damaged(&self) -> usize {
        self.tally.files.values().map(|file| file.damaged).sum()
    }

    fn other_rows(&self) -> impl Iterator<Item = &Row> {
        self.tally.others.values().chain(&self.tally.elsewhere)
    }

    fn json(&self) -> Report {
        let mut object = json!(self.tally.total);
        object["damaged"] = json!(self.damaged());
        object["rules"] = json!(self.tally.rules);
        object["others"] = self.other_rows().map(|row| json!(row)).collect();
        if self.options.sacct {
            let gaps = self.tally.gaps.iter();
            let gaps =
                gaps.map(|(it, n)| json!({ "column": it.column, "why": it.why, "calls": n }));
            object["gaps"] = gaps.collect();
            object["note"] = json!(ASSUMPTION);
        }
        Report::json(&object)
    }

    fn text(&self) -> Report {
        let rows = || self.tally.rules.iter().chain(self.other_rows());
        let label = |row: &Row| rule_label(&row.place, row.name.as_deref());
        let width = rows().map(|row| label(row).chars().count()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for row in rows() {
            lines.push(format!("{:width$}  {}", label(row), row_text(row)));
            let example = row.example.iter().map(|(_, example)| example_text(example));
            lines.extend(example.map(|text| paint(FAINT, format!("    {text}"))));
        }
        if !lines.is_empty() {
            lines.push(String::new());
        }
        for (gap, &calls) in &self.tally.gaps {
            let column = gap.column.map(|name| format!(" Column: {name}.")).unwrap_or_default();
            lines.push(format!("For {}, {}.{column}", count(calls, "call"), gap.why));
        }
        lines.extend(self.options.sacct.then(|| ASSUMPTION.into()));

        let Counts { calls, refused, allowed, changed, same, unknown } = self.tally.total;
        let refused =
            paint(if refused == 0 { GOOD } else { BAD }, format!("{refused} newly refused"));
        let skipped = match self.damaged() {
            0 => String::new(),
            damaged => format!(" Skipped {}.", count(damaged, "damaged line")),
        };
        lines.push(format!(
            "{}: {refused}, {allowed} newly allowed, {changed} changed, {same} the same, \
            {unknown} unknown.{skipped}",
            count(calls, "call")
        ));
        Report::lines(&lines)
    }
}

fn row_text(row: &Row) -> String {
    let Counts { calls, refused, allowed, changed, unknown, .. } = row.counts;
    let kinds = [
        (refused, "newly refused"),
        (allowed, "newly allowed"),
        (changed, "changed"),
        (unknown, "unknown"),
    ];
    let kinds = kinds.iter().filter(|(number, _)| *number > 0);
    let kinds: Vec<String> = kinds.map(|(number, kind)| format!("{number} {kind}")).collect();
    let mut text = match calls {
        0 => "no call".into(),
        _ => format!("{} by {}", count(calls, "call"), count(row.users.len(), "user")),
    };
    if !kinds.is_empty() {
        text += &format!(": {}", kinds.join(", "));
    }
    if row.would_refuse > refused {
        let how = if row.dry_run { "without dry_run" } else { "by itself" };
        text += &format!("; {how} it would refuse {}", row.would_refuse);
    }
    if row.may_match > unknown {
        text += &format!("; it may match {} more", row.may_match - unknown);
    }
    if refused > 0 { paint(BAD, text) } else { text }
}

fn example_text(example: &Example) -> String {
    let Example { time, user, command, args, job } = example;
    let job = job.as_ref().map(|id| format!("job {id}")).unwrap_or_default();
    let heading = [time, &job, user].map(String::as_str).into_iter().filter(|it| !it.is_empty());
    let heading = heading.collect::<Vec<_>>().join(" ") + ":";
    let words = [command].into_iter().chain(args).map(|word| shell_word(word.as_bytes()));
    let whole: Vec<_> = [heading.into_bytes()].into_iter().chain(words).collect();
    let whole = show(&whole.join(&b' ')).to_string();
    let start: String = whole.chars().take(MAX_EXAMPLE_CHARACTERS).collect();
    if start.len() < whole.len() { start + " ..." } else { start }
}
