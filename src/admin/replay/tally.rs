//! Counts the outcomes of the replayed calls, in total and for each rule.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use super::outcome::{Outcome, Replayed};
use crate::admin::cli::Format;
use crate::admin::output::{BAD, FAINT, GOOD, Report, count, paint};
use crate::base::bytes::{lossy, path_bytes, shell_word, show};
use crate::base::error::Error;
use crate::base::place::FileId;
use crate::policy::RuleOutcome;
use crate::profile::Profile;

const MAX_EXAMPLE_CHARACTERS: usize = 120;
/// The limit on `Tally::others`. A damaged or foreign log may give any number of reasons for its
/// refusals, and each reason would get a row.
const MAX_OTHER_ROWS: usize = 100;

/// The results of a replay so far. `replay::report` adds each call to it, and then has it make the
/// report. It keeps only counts and examples, and not the calls themselves.
#[derive(Default)]
pub struct Tally {
    total: Counts,
    /// One row for each rule, in the order of the profile.
    rules: Vec<Row>,
    /// The index in `rules` for each rule's position in the profile.
    rule_indices: BTreeMap<(FileId, usize), usize>,
    /// The rows for outcomes that no rule accounts for, by their labels.
    others: BTreeMap<String, Row>,
}

#[derive(Default, Serialize)]
struct Counts {
    calls: usize,
    refused: usize,
    allowed: usize,
    changed: usize,
    same: usize,
    unknown: usize,
}

/// One row of the report: the calls that are attributed to one rule, or to one other cause.
#[derive(Default, Serialize)]
struct Row {
    /// The row's label, which is `FILE:LINE` or a few words.
    place: String,
    file: Option<String>,
    line: Option<usize>,
    #[serde(flatten)]
    counts: Counts,
    #[serde(serialize_with = "as_number")]
    users: BTreeSet<u32>,
    example: Option<Example>,
}

#[derive(Serialize)]
struct Example {
    time: String,
    user: String,
    command: String,
    args: Vec<String>,
    #[serde(skip)]
    outcome: Outcome,
}

impl Tally {
    pub fn new(profile: &Profile) -> Self {
        let mut tally = Self::default();
        for rule in profile.all_rules() {
            tally.rule_indices.insert(rule.at.key(), tally.rules.len());
            let (file, line) = (Some(lossy(path_bytes(rule.at.file()))), Some(rule.at.line()));
            tally.rules.push(Row { place: rule.at.to_string(), file, line, ..Row::default() });
        }
        tally
    }

    pub fn add(&mut self, replayed: &Replayed) {
        let Replayed { line, evaluation, outcome, .. } = *replayed;
        self.total.add(outcome);
        let refusal = evaluation.verdict.as_ref().err().and_then(|it| it.details().place.as_ref());
        let mut is_due_to_rule = outcome == Outcome::Same;
        for result in &evaluation.rule_results {
            // A rule is charged with the call's outcome only if it can have caused that outcome.
            let rule_outcome = match (result.outcome, outcome) {
                (RuleOutcome::Refused, Outcome::Refused)
                | (RuleOutcome::Matched, Outcome::Changed)
                | (RuleOutcome::Unknown, Outcome::Unknown) => outcome,
                _ if result.has_matched() => Outcome::Same,
                _ => continue,
            };
            is_due_to_rule |= rule_outcome == outcome;
            if let Some(&row) = self.rule_indices.get(&result.at.key()) {
                self.rules[row].add(rule_outcome, replayed);
            }
        }
        if !is_due_to_rule {
            let place = match (outcome, refusal, &line.refusal) {
                (Outcome::Refused, Some(place), _) => place.label.clone(),
                (Outcome::Allowed, _, Some(message)) => {
                    format!("formerly {}", message.split(": ").next().unwrap_or_default())
                }
                _ => "outside the rules".into(),
            };
            let is_full = self.others.len() >= MAX_OTHER_ROWS && !self.others.contains_key(&place);
            let place =
                if is_full { "elsewhere".into() } else { show(place.as_bytes()).to_string() };
            self.others
                .entry(place.clone())
                .or_insert_with(|| Row { place, ..Row::default() })
                .add(outcome, replayed);
        }
    }

    pub fn report(self, damaged: usize, format: Format) -> Report {
        let mut report = if format.json {
            let mut object = json!(self.total);
            object["damaged"] = json!(damaged);
            object["rules"] = json!(self.rules);
            object["others"] = self.others.values().map(|row| json!(row)).collect();
            Report::json(&object)
        } else {
            self.text(damaged)
        };
        if damaged > 0 && self.total.calls == 0 {
            let fix = "name the log as hpcshim wrote it; \
                a compressed one goes through zcat, as in zcat LOG.gz | hpcshim replay -";
            report.warnings.push(Error::new("no line of the log is a call").fix(fix));
        }
        Report { is_fine: self.total.refused == 0, ..report }
    }

    fn text(&self, damaged: usize) -> Report {
        let rows = || self.rules.iter().chain(self.others.values());
        let width = rows().map(|row| row.place.chars().count()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for row in rows() {
            lines.push(format!("{:width$}  {}", row.place, row.summary()));
            lines.extend(
                row.example.iter().map(|example| paint(FAINT, format!("    {}", example.text()))),
            );
        }
        let Counts { calls, refused, allowed, changed, same, unknown } = self.total;
        let refused =
            paint(if refused == 0 { GOOD } else { BAD }, format!("{refused} newly refused"));
        let skipped = if damaged == 0 {
            String::new()
        } else {
            format!(" Skipped {}.", count(damaged, "damaged line"))
        };
        let gap = if lines.is_empty() { "" } else { "\n" };
        lines.push(format!(
            "{gap}{}: {refused}, {allowed} newly allowed, \
            {changed} changed, {same} the same, {unknown} \
            unknown.{skipped}",
            count(calls, "call")
        ));
        Report::lines(&lines)
    }
}

impl Counts {
    fn add(&mut self, outcome: Outcome) {
        self.calls += 1;
        *match outcome {
            Outcome::Refused => &mut self.refused,
            Outcome::Allowed => &mut self.allowed,
            Outcome::Changed => &mut self.changed,
            Outcome::Same => &mut self.same,
            Outcome::Unknown => &mut self.unknown,
        } += 1;
    }
}

impl Row {
    /// Counts a call. The row's example is the first call that has the most important outcome.
    fn add(&mut self, outcome: Outcome, replayed: &Replayed) {
        let line = replayed.line;
        self.counts.add(outcome);
        self.users.insert(line.uid);
        if self.example.as_ref().is_none_or(|example| outcome < example.outcome) {
            let user = replayed.user.as_deref().map_or(line.uid.to_string(), lossy);
            let (time, command, args) =
                (line.time.clone(), line.command.clone(), line.args.clone());
            self.example = Some(Example { time, user, command, args, outcome });
        }
    }

    fn summary(&self) -> String {
        let Counts { calls, refused, allowed, changed, unknown, .. } = self.counts;
        if calls == 0 {
            return "no call".into();
        }
        let kinds = [
            (refused, "newly refused"),
            (allowed, "newly allowed"),
            (changed, "changed"),
            (unknown, "unknown"),
        ];
        let kinds: Vec<String> = kinds
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, kind)| format!("{number} {kind}"))
            .collect();
        let kinds =
            if kinds.is_empty() { String::new() } else { format!(": {}", kinds.join(", ")) };
        let text =
            format!("{} by {}{kinds}", count(calls, "call"), count(self.users.len(), "user"));
        if refused > 0 { paint(BAD, text) } else { text }
    }
}

impl Example {
    fn text(&self) -> String {
        let words =
            [&self.command].into_iter().chain(&self.args).map(|word| shell_word(word.as_bytes()));
        let whole = [format!("{} {}:", self.time, self.user).into_bytes()]
            .into_iter()
            .chain(words)
            .collect::<Vec<_>>()
            .join(&b' ');
        let whole = show(&whole).to_string();
        let start: String = whole.chars().take(MAX_EXAMPLE_CHARACTERS).collect();
        if start.len() < whole.len() { start + " ..." } else { start }
    }
}

fn as_number<S: serde::Serializer>(
    users: &BTreeSet<u32>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    users.len().serialize(serializer)
}
