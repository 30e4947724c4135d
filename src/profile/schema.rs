//! Lists the keys that are valid at each level of a profile. Validation, the manual page and the
//! JSON Schema are all derived from these lists.

use super::rule::HeadKeys;
use super::settings::Settings;
pub use super::shape::{Key, Level, Names, Shape};

/// The keys that are valid at the top level of a file.
pub static PROFILE: &[Key] =
    &keys_at::<{ count_at(Level::Top) + FILE_KEYS.len() }>(Level::Top, FILE_KEYS);

/// The keys that are valid in a `[command.X]` table.
const COMMAND: &[Key] = &keys_at::<{ count_at(Level::Command) }>(Level::Command, &[]);

/// The keys that are valid in a rule: the rule's own keys, and most of a command's.
pub static RULE: &[Key] =
    &keys_at::<{ count_at(Level::Rule) + HeadKeys::KEYS.len() }>(Level::Rule, HeadKeys::KEYS);

/// The keys of a rule that are not allowed in a hook's output.
pub const NOT_FROM_HOOK: [&str; 6] = ["name", "dry_run", "when", "unless", "hook", "target"];

/// The keys that structure a file, as opposed to the settings of a command.
const FILE_KEYS: &[Key] = &[INCLUDE_KEY, COMMANDS_KEY];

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

// These functions run at compile time, so that a call does not have to build the lists. They use
// `while` because a `const fn` cannot use iterators.

const fn is_allowed_at(key: &Key, level: Level) -> bool {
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
        count += is_allowed_at(&Settings::KEYS[index], level) as usize;
        index += 1;
    }
    count
}

/// Returns the keys of `Settings` that are allowed at `level`, followed by `more`.
const fn keys_at<const COUNT: usize>(level: Level, more: &[Key]) -> [Key; COUNT] {
    let mut keys = [INCLUDE_KEY; COUNT];
    let (mut count, mut index) = (0, 0);
    while index < Settings::KEYS.len() {
        if is_allowed_at(&Settings::KEYS[index], level) {
            keys[count] = Settings::KEYS[index];
            count += 1;
        }
        index += 1;
    }
    keys.split_at_mut(count).1.copy_from_slice(more);
    keys
}
