//! Finds each `false` that has nothing to clear.
//!
//! A `false` only removes what an earlier layer says for the same key. It is easily taken for more:
//! `submit.set.option.exclusive = false` looks as if it took `--exclusive` away from a user.

use std::collections::BTreeMap;

use super::file::File;
use super::overlay::{Entry, Overlay};
use super::schema::COMMANDS_KEY;
use crate::base::source::Origin;

/// A key whose `false` clears nothing.
pub struct IdleFalse<'p> {
    /// The dotted key, as it would be written at the top of a file.
    pub key: String,
    pub at: Origin<'p>,
}

/// The place of a table in the order of merging. Rules come after all files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    File { index: usize, is_commands_table: bool },
    Rule { index: usize },
}

#[derive(Default)]
struct Survey<'p> {
    /// For each key and each table around it, the first layer that gives it a value.
    first_given: BTreeMap<Vec<&'p str>, Rank>,
    falses: Vec<(Vec<&'p str>, Rank, Origin<'p>)>,
    rule_count: usize,
}

/// `files` must be in the order in which they are merged.
pub(super) fn find<'p>(files: impl Iterator<Item = &'p File<'p>>) -> Vec<IdleFalse<'p>> {
    let mut survey = Survey::default();
    for (index, file) in files.enumerate() {
        survey.add_table(file.top(), &[], Rank::File { index, is_commands_table: false });
        for table in file.command_tables().into_iter().flat_map(Overlay::entries) {
            if let Some(table) = table.value.table() {
                survey.add_table(table, &[], Rank::File { index, is_commands_table: true });
            }
        }
    }
    let is_given_before =
        |key: &[&str], rank| survey.first_given.get(key).is_some_and(|&first| first < rank);
    let may_clear = |key: &[&str], rank| match key {
        // These belong to their own rule, and no other rule inherits them.
        ["name" | "hook" | "warn" | "when" | "unless"] => false,
        // A hook may print any setting.
        _ => is_given_before(key, rank) || is_given_before(&["hook"], rank),
    };
    let idle = survey.falses.iter().filter(|(key, rank, _)| !may_clear(key, *rank));
    idle.map(|(key, _, at)| IdleFalse { key: key.join("."), at: *at }).collect()
}

impl<'p> Survey<'p> {
    fn add_table(&mut self, table: Overlay<'p>, parents: &[&'p str], rank: Rank) {
        for Entry { name, value, .. } in table.entries() {
            let is_queue = name == "partition" && matches!(parents, ["submit", "set" | "defaults"]);
            let key = [parents, &[if is_queue { "queue" } else { name }]].concat();
            if value.is_false() && !is_false_a_value(&key) {
                self.falses.push((key, rank, value.at()));
                continue;
            }
            let first = self.first_given.entry(key.clone()).or_insert(rank);
            *first = rank.min(*first);
            match (&key[..], value.table()) {
                (["rule"], _) => {
                    value.items().filter_map(|rule| rule.table()).for_each(|it| self.add_rule(it))
                }
                (["when" | "unless"], _) | (_, None) => {}
                // `find` surveys the inside of a command's table, at its own rank.
                ([table, _], _) if *table == COMMANDS_KEY.name => {}
                (_, Some(table)) => self.add_table(table, &key, rank),
            }
        }
    }

    fn add_rule(&mut self, rule: Overlay<'p>) {
        self.rule_count += 1;
        self.add_table(rule, &[], Rank::Rule { index: self.rule_count });
    }
}

/// Whether `false` has a meaning of its own for this key, such as to unset a variable.
fn is_false_a_value(key: &[&str]) -> bool {
    matches!(
        key,
        ["env", _, ..]
            | ["submit", "set" | "defaults", "requeue"]
            | ["stop" | "dry_run"]
            | ["warn", "terminal"]
            | ["remote", "login"]
            | ["log", "syslog"]
    )
}
