//! Counts the outcomes of the replayed calls, in total and for each rule.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::verdict::{Gap, Outcome, Verdict};
use crate::base::bytes::{lossy, path_bytes, show};
use crate::base::place::FileId;
use crate::policy::RuleOutcome;
use crate::profile::Profile;

/// The limit on `Tally::others`. A damaged or foreign log may give any number of reasons for its
/// refusals, and each reason would get a row.
const MAX_OTHER_ROWS: usize = 100;

/// The results of a replay so far. It keeps only counts and examples, and not the calls themselves.
/// Neither depends on the order in which calls are added and tallies are summed.
#[derive(Default)]
pub struct Tally {
    pub total: Counts,
    /// One row for each rule, in the order of the profile.
    pub rules: Vec<Row>,
    /// The index in `rules` for each rule's position in the profile.
    rule_indices: BTreeMap<(FileId, usize), usize>,
    /// The rows for outcomes that no rule accounts for, by their labels.
    pub others: BTreeMap<String, Row>,
    /// The sum of the rows for which `others` has no room.
    pub elsewhere: Option<Row>,
    /// How many calls each gap has left undecided.
    pub gaps: BTreeMap<Gap, usize>,
    /// An entry for each file that has more than blank lines, by its index among the arguments.
    pub files: BTreeMap<usize, FileCounts>,
}

#[derive(Default)]
pub struct FileCounts {
    pub has_call: bool,
    pub damaged: usize,
    /// The number of the first damaged line, if it is known.
    pub first_damaged: Option<usize>,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub calls: usize,
    pub refused: usize,
    pub allowed: usize,
    pub changed: usize,
    pub same: usize,
    pub unknown: usize,
}

/// One row of the report: the calls that are attributed to one rule, or to one other cause.
#[derive(Default, Serialize)]
pub struct Row {
    /// `FILE:LINE`, or a few words.
    pub place: String,
    file: Option<String>,
    line: Option<usize>,
    pub name: Option<String>,
    pub dry_run: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// The calls that the rule would refuse if it had no `dry_run`, and if no earlier rule refused.
    pub would_refuse: usize,
    /// The calls of which the record does not tell whether the rule matches.
    pub may_match: usize,
    #[serde(serialize_with = "as_number")]
    pub users: BTreeSet<u64>,
    #[serde(serialize_with = "without_rank")]
    pub example: Option<(Rank, Example)>,
}

/// A row's example is the call with the lowest rank. Calls are ordered by the importance of their
/// outcome, then by whether the rule would refuse them, and then by their position in the input.
type Rank = (Outcome, bool, Position);
/// Where a call stands in the input: the number of its batch, and its number in that.
pub type Position = (u64, usize);

#[derive(Serialize)]
pub struct Example {
    pub time: String,
    pub user: String,
    pub command: String,
    pub args: Vec<String>,
    /// The job's id, in a replay of sacct.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

/// What the tally needs to identify a call: its position, its user, and how to show it.
pub struct Recorded<'r> {
    pub position: Position,
    /// A number that tells the call's user from the others.
    pub user: u64,
    pub example: &'r dyn Fn() -> Example,
}

impl Tally {
    pub fn new(profile: &Profile) -> Self {
        let mut tally = Self::default();
        for rule in profile.all_rules() {
            tally.rule_indices.insert(rule.at.key(), tally.rules.len());
            tally.rules.push(Row {
                file: Some(lossy(path_bytes(rule.at.file()))),
                line: Some(rule.at.line()),
                name: rule.name().map(String::from),
                dry_run: rule.is_dry_run(),
                ..Row::labelled(rule.at.to_string())
            });
        }
        tally
    }

    pub fn add(&mut self, call: &Recorded, verdict: &Verdict) {
        let outcome = verdict.outcome;
        self.total.add(outcome);
        verdict.gaps.iter().for_each(|&gap| *self.gaps.entry(gap).or_default() += 1);
        let mut is_due_to_rule = outcome == Outcome::Same;
        for rule in &verdict.rules {
            let Some(&index) = self.rule_indices.get(&rule.key) else { continue };
            let row = &mut self.rules[index];
            let refuses = matches!(rule.outcome, RuleOutcome::Refused | RuleOutcome::WouldRefuse);
            row.would_refuse += usize::from(refuses);
            row.may_match += usize::from(rule.outcome == RuleOutcome::Unknown);
            // A rule is charged with the call's outcome only if it can have caused that outcome.
            let charged = match (rule.outcome, outcome) {
                _ if !rule.is_reached => None,
                (RuleOutcome::Refused, Outcome::Refused)
                | (RuleOutcome::Matched, Outcome::Changed) => Some(outcome),
                (RuleOutcome::Unknown, Outcome::Unknown) if !row.dry_run => Some(outcome),
                (RuleOutcome::Unknown, _) => None,
                _ => Some(Outcome::Same),
            };
            is_due_to_rule |= charged == Some(outcome);
            match charged {
                Some(charged) => row.add(charged, refuses, call),
                None if refuses => row.offer_example(Outcome::Same, refuses, call),
                None => {}
            }
        }
        if !is_due_to_rule {
            let label = verdict.cause.as_deref().unwrap_or("outside the rules");
            self.other_row(show(label.as_bytes()).to_string()).add(outcome, false, call);
            self.limit_others();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.total.absorb(&other.total);
        self.rules.iter_mut().zip(other.rules).for_each(|(row, other)| row.absorb(other));
        other.others.into_iter().for_each(|(label, row)| self.other_row(label).absorb(row));
        other.elsewhere.into_iter().for_each(|row| self.move_elsewhere(row));
        self.limit_others();
        other.gaps.into_iter().for_each(|(gap, calls)| *self.gaps.entry(gap).or_default() += calls);
        for (file, counts) in other.files {
            let own = self.files.entry(file).or_default();
            own.has_call |= counts.has_call;
            own.damaged += counts.damaged;
        }
    }

    fn other_row(&mut self, label: String) -> &mut Row {
        self.others.entry(label).or_insert_with_key(|label| Row::labelled(label.clone()))
    }

    /// The labels that sort first are kept, because every worker agrees on which those are.
    fn limit_others(&mut self) {
        while self.others.len() > MAX_OTHER_ROWS
            && let Some((_, row)) = self.others.pop_last()
        {
            self.move_elsewhere(row);
        }
    }

    fn move_elsewhere(&mut self, row: Row) {
        self.elsewhere.get_or_insert_with(|| Row::labelled("elsewhere".into())).absorb(row);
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

    fn absorb(&mut self, other: &Self) {
        self.calls += other.calls;
        self.refused += other.refused;
        self.allowed += other.allowed;
        self.changed += other.changed;
        self.same += other.same;
        self.unknown += other.unknown;
    }
}

impl Row {
    fn labelled(place: String) -> Self {
        Self { place, ..Self::default() }
    }

    fn add(&mut self, outcome: Outcome, refuses: bool, call: &Recorded) {
        self.counts.add(outcome);
        self.users.insert(call.user);
        self.offer_example(outcome, refuses, call);
    }

    fn offer_example(&mut self, outcome: Outcome, refuses: bool, call: &Recorded) {
        let rank = (outcome, !refuses, call.position);
        if self.prefers(rank) {
            self.example = Some((rank, (call.example)()));
        }
    }

    fn prefers(&self, rank: Rank) -> bool {
        self.example.as_ref().is_none_or(|(own, _)| rank < *own)
    }

    fn absorb(&mut self, other: Self) {
        self.counts.absorb(&other.counts);
        self.would_refuse += other.would_refuse;
        self.may_match += other.may_match;
        self.users.extend(other.users);
        if other.example.as_ref().is_some_and(|(rank, _)| self.prefers(*rank)) {
            self.example = other.example;
        }
    }
}

fn as_number<S: serde::Serializer>(users: &BTreeSet<u64>, to: S) -> Result<S::Ok, S::Error> {
    users.len().serialize(to)
}

fn without_rank<S: serde::Serializer>(
    example: &Option<(Rank, Example)>,
    to: S,
) -> Result<S::Ok, S::Error> {
    example.as_ref().map(|(_, example)| example).serialize(to)
}
