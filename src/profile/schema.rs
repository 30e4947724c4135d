//! The keys of a whole file, for validation, the manual page and the JSON Schema.

use super::rule::RuleHead;
use super::settings::Settings;
pub use super::shape::{Key, Level, Names, Shape};

/// The keys at the top of a file.
pub static PROFILE: &[Key] =
    &keys_at::<{ count_at(Level::Top) + OF_FILE.len() }>(Level::Top, OF_FILE);

const COMMAND: &[Key] = &keys_at::<{ count_at(Level::Command) }>(Level::Command, &[]);

/// A rule has its own keys, and most of a command's.
pub static RULE: &[Key] =
    &keys_at::<{ count_at(Level::Rule) + RuleHead::KEYS.len() }>(Level::Rule, RuleHead::KEYS);

/// The keys of a rule that a hook cannot print.
pub const NOT_FROM_HOOK: [&str; 4] = ["when", "unless", "hook", "target"];

/// The keys that are no settings of a command.
const OF_FILE: &[Key] = &[INCLUDE_KEY, COMMANDS_KEY];

pub const INCLUDE_KEY: Key = Key {
    name: "include",
    shape: Shape::List(&Shape::Text),
    help: "Profiles or link directories on which this file builds. Its own keys add to theirs, \
        and false clears one.",
    only: Some(Level::Top),
};

pub const COMMANDS_KEY: Key = Key {
    name: "command",
    shape: Shape::Map(Names::Commands, &Shape::Table(COMMAND)),
    help: "A table for one command, laid over the rest key by key. \
        In it, false turns an inherited key or table off.",
    only: Some(Level::Top),
};

// These run in the compiler, which has no iterators, so that a call builds no table.

const fn may_stand(key: &Key, level: Level) -> bool {
    use Level::{Command, File, Rule, Top};
    matches!(
        (key.only, level),
        (None, _)
            | (Some(Top), Top)
            | (Some(Command), Command | Rule)
            | (Some(File), Top | Command)
    )
}

const fn count_at(level: Level) -> usize {
    let (mut count, mut index) = (0, 0);
    while index < Settings::KEYS.len() {
        count += may_stand(&Settings::KEYS[index], level) as usize;
        index += 1;
    }
    count
}

/// The keys of `Settings` that may stand at `level`, and `more` behind them.
const fn keys_at<const COUNT: usize>(level: Level, more: &[Key]) -> [Key; COUNT] {
    let mut keys = [INCLUDE_KEY; COUNT];
    let (mut count, mut index) = (0, 0);
    while index < Settings::KEYS.len() {
        if may_stand(&Settings::KEYS[index], level) {
            keys[count] = Settings::KEYS[index];
            count += 1;
        }
        index += 1;
    }
    keys.split_at_mut(count).1.copy_from_slice(more);
    keys
}
