//! The keys of a whole file, for validation, the manual page and the JSON Schema.

use super::settings::Settings;
pub use super::shape::{Key, Level, Names, Shape};

/// The keys at the top of a file. The last place is left to `COMMANDS_KEY`.
pub static PROFILE: &[Key] = &keys_at::<{ count_at(Level::Top) + 1 }>(Level::Top, COMMANDS_KEY);

const COMMAND: &[Key] = &keys_at::<{ count_at(Level::Command) }>(Level::Command, Settings::KEYS[0]);

pub const COMMANDS_KEY: Key = Key {
    name: "command",
    shape: Shape::Map(Names::Commands, &Shape::Table(COMMAND)),
    help: "A table for one command, laid over the rest key by key. \
        In it, false turns an inherited key or table off.",
    only: Some(Level::Top),
};

// These run in the compiler, which has no iterators, so that a call builds no table.

const fn may_stand(key: &Key, level: Level) -> bool {
    match key.only {
        Some(only) => only as u8 == level as u8,
        None => true,
    }
}

const fn count_at(level: Level) -> usize {
    let (mut count, mut index) = (0, 0);
    while index < Settings::KEYS.len() {
        count += may_stand(&Settings::KEYS[index], level) as usize;
        index += 1;
    }
    count
}

/// The keys of `Settings` that may stand at `level`, and `rest` in any place behind them.
const fn keys_at<const COUNT: usize>(level: Level, rest: Key) -> [Key; COUNT] {
    let mut keys = [rest; COUNT];
    let (mut count, mut index) = (0, 0);
    while index < Settings::KEYS.len() {
        if may_stand(&Settings::KEYS[index], level) {
            keys[count] = Settings::KEYS[index];
            count += 1;
        }
        index += 1;
    }
    keys
}
