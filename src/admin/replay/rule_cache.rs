//! A profile whose rules are kept parsed between calls.

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word};
use crate::profile::{ParsedRule, Profile, Settings};

/// The most commands whose settings are cached. A log may name any number of commands, because
/// `hpcshim run` takes any.
const MAX_COMMANDS: usize = 1000;

/// One worker's profile, with the settings and the parsed rules of each command that it has met.
pub struct RuleCache<'p> {
    pub profile: &'p Profile<'p>,
    pub has_hook: bool,
    commands: BTreeMap<Word, (Box<Settings<'p>>, Vec<ParsedRule<'p>>)>,
}

impl<'p> RuleCache<'p> {
    pub fn new(profile: &'p Profile<'p>) -> Self {
        Self { profile, has_hook: has_hook(profile), commands: BTreeMap::new() }
    }

    /// Returns the settings and the rules that `policy::evaluate` needs for a command.
    pub fn of_command(&mut self, command: &[u8]) -> (Box<Settings<'p>>, &[ParsedRule<'p>]) {
        let name = command.file_name();
        if !self.commands.contains_key(name) {
            if self.commands.len() >= MAX_COMMANDS {
                self.commands.clear();
            }
            let settings = self.profile.settings(name);
            let mut rules = settings.parsed_rules();
            rules.iter_mut().for_each(|(_, head)| head.keep_parsed());
            self.commands.insert(name.to_vec(), (settings.into(), rules));
        }
        let (settings, rules) = &self.commands[name];
        (settings.clone(), rules)
    }
}

pub fn has_hook(profile: &Profile) -> bool {
    profile.all_rules().into_iter().any(|rule| rule.has("hook"))
}
