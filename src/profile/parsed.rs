//! Parses a profile's files, and merges them into the settings of one command.
//!
//! Each file is one layer, in which the `[command.X]` table overrides the top-level keys. The
//! layers are merged in order, and each key's type defines how a later value is merged with an
//! earlier one.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::file::File;
use super::idle_false::{self, IdleFalse};
use super::include::{self, CheckInclude, Reader};
use super::overlay::{Overlay, Value};
use super::rule::Rule;
use super::salvage;
use super::schema::{COMMANDS_KEY, INCLUDE_KEY};
use super::settings::Settings;
use super::text::Text;
use super::validate::OnError;
use crate::base::bytes::lossy;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::{Origin, Source};

const MAX_ERRORS: usize = 100;

/// A site's configuration: one TOML file and the files that it includes, parsed and validated.
///
/// A link parses the profile on every call, and so does each subcommand that reads one. The profile
/// contains the TOML of all commands. `settings` merges the part for one command into the
/// `Settings` that the evaluator and the planner work with.
pub struct Profile<'s> {
    /// The included files, in the order in which they are merged. `own` is merged last.
    included: Vec<File<'s>>,
    own: File<'s>,
}

impl<'s> Profile<'s> {
    /// Parses the file and the files that it includes, and validates every key and type. `presets`
    /// are the values that the key `preset` may have. `env` is used to expand the paths in
    /// `include`.
    pub fn parse(source: &'s Source, env: &Environment, presets: &[&str]) -> Result<Self> {
        Self::parse_with(source, env, presets, &|_| Ok(()), &Err)
    }

    /// Works like `parse`, but opens only the includes that pass `check`.
    pub fn parse_checked(
        source: &'s Source,
        env: &Environment,
        presets: &[&str],
        check: CheckInclude,
    ) -> Result<Self> {
        Self::parse_with(source, env, presets, check, &Err)
    }

    /// Returns an error for each invalid key, type and include, up to `MAX_ERRORS`. `parse` stops
    /// at the first.
    pub fn errors(source: &Source, env: &Environment, presets: &[&str]) -> Vec<Error> {
        let errors = RefCell::new(Vec::new());
        let keep = |error| {
            let mut errors = errors.borrow_mut();
            if errors.len() == MAX_ERRORS {
                return Err(error);
            }
            errors.push(error);
            Ok(())
        };
        let _ = Profile::parse_with(source, env, presets, &|_| Ok(()), &keep);
        errors.into_inner()
    }

    fn parse_with(
        source: &'s Source,
        env: &Environment,
        presets: &[&str],
        check: CheckInclude,
        on_error: OnError,
    ) -> Result<Self> {
        let own = File::parse(source, presets, on_error)?;
        let mut included = Vec::new();
        if own.root.contains_key(INCLUDE_KEY.name) {
            let parse = |source| File::parse(source, presets, on_error);
            included = include::files_below(&own, &Reader { env, check, parse: &parse, on_error })?;
        }
        Ok(Self { included, own })
    }

    /// Parses what it can of an invalid profile, for `HPCSHIM_BYPASS`. The result may be used only
    /// to find the program of this one command.
    #[cold]
    pub fn salvage(
        source: &'s Source,
        env: &Environment,
        presets: &[&str],
        command: &[u8],
    ) -> Result<Self> {
        let name = lossy(command);
        let own = salvage::parse(source, presets, &name)?;
        let first_error = RefCell::new(None);
        let on_error = |error| {
            first_error.borrow_mut().get_or_insert(error);
            Ok(())
        };
        let parse = |source| salvage::parse(source, presets, &name);
        let reader = Reader { env, check: &|_| Ok(()), parse: &parse, on_error: &on_error };
        let profile = Self { included: include::files_below(&own, &reader)?, own };

        // A file that could not be read may have said where the program is. So unless another file
        // says that, the call fails instead of falling back to PATH.
        let Settings { bin, target, remote, .. } = profile.settings(command);
        let locates_program = !bin.is_empty() || target.is_some() || remote.is_some();
        match first_error.into_inner() {
            Some(error) if !locates_program => Err(error),
            _ => Ok(profile),
        }
    }

    /// Returns the main file, which is the one that was looked up or named on the command line.
    pub fn source(&self) -> &'s Source {
        self.own.source
    }

    /// Iterates over all files of the profile, in the order in which they are merged.
    pub fn files(&self) -> impl Iterator<Item = &'s Source> {
        self.layers().map(|file| file.source)
    }

    /// Iterates over the items of `include` in all files.
    pub fn includes(&self) -> impl Iterator<Item = Text<'_>> {
        let lists = self.layers().filter_map(|file| file.top().get(INCLUDE_KEY.name));
        lists.flat_map(|list| list.items().filter_map(|item| item.text()).collect::<Vec<_>>())
    }

    /// Merges the settings of one command from all files. No rule has been applied to the result.
    pub fn settings(&self, command: &[u8]) -> Settings<'_> {
        let Ok(name) = str::from_utf8(command) else { return self.common_settings() };
        // `command.X = false` drops the tables of that name in the files before it.
        let mut first_with_table = 0;
        for (index, file) in self.layers().enumerate().skip(1) {
            if file.command_table(name).is_some_and(|table| table.is_false()) {
                first_with_table = index;
            }
        }
        let mut settings = Settings::default();
        for (index, file) in self.layers().enumerate() {
            let own = if index >= first_with_table { file.command_table(name) } else { None };
            settings.add_table(file.top().under(own));
        }
        settings
    }

    /// Returns the settings of any command that has no `[command.X]` table.
    pub fn common_settings(&self) -> Settings<'_> {
        let mut settings = Settings::default();
        self.layers().for_each(|file| settings.add_table(file.top()));
        settings
    }

    /// Returns the rules of all commands, without duplicates.
    pub fn all_rules(&self) -> Vec<Rule<'_>> {
        let mut rules = self.common_settings().rule;
        rules.extend(self.commands().iter().flat_map(|name| self.settings(name.bytes()).rule));
        let mut seen = BTreeSet::new();
        rules.retain(|rule| seen.insert(rule.at.key()));
        rules
    }

    /// Returns the position of each list of rules in a `[command.X]` table of this command that
    /// replaces the rules at the top level of its own file.
    pub fn rules_that_replace(&self, command: &str) -> Vec<Origin<'_>> {
        fn rules_of(table: Overlay<'_>) -> Option<Value<'_>> {
            table.get("rule").filter(|rules| rules.items().any(|rule| rule.table().is_some()))
        }
        let with_rules = self.layers().filter(|file| rules_of(file.top()).is_some());
        with_rules
            .filter_map(|file| Some(rules_of(file.command_table(command)?.table()?)?.at()))
            .collect()
    }

    /// Returns the names that have a `[command.X]` table. A name is repeated if several files have
    /// a table for it.
    pub fn commands(&self) -> Vec<Text<'_>> {
        let mut names: Vec<Text> = Vec::new();
        for file in self.layers() {
            if file.top().get(COMMANDS_KEY.name).is_some_and(|all| all.is_false()) {
                names.clear();
            }
            for entry in file.command_tables().into_iter().flat_map(Overlay::entries) {
                if entry.value.is_false() {
                    names.retain(|name| name.text != entry.key.text);
                } else {
                    names.push(entry.key);
                }
            }
        }
        names
    }

    pub fn idle_falses(&self) -> Vec<IdleFalse<'_>> {
        idle_false::find(self.layers())
    }

    fn layers(&self) -> impl Iterator<Item = &File<'s>> {
        self.included.iter().chain([&self.own])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::requested::EntryValue;
    use crate::profile::settings::VariableSetting;

    const COMMON: &str = "libraries = { path = ['/a', '/b'], drop = 'x*' }
        env = { A = { prepend = '/a' }, B = 1 }
        submit.defaults = { time = 5, requeue = true }";

    /// Summarises the settings of the command `c`, whose table has the text `own`.
    fn summary(own: &str) -> String {
        let source = Source::new("profile".into(), format!("{COMMON}\n[command.c]\n{own}"));
        let profile = Profile::parse(&source, &Environment::new(&[]), &[]).unwrap();
        let settings = profile.settings(b"c");
        let libraries = settings.libraries.path.iter().chain(&settings.libraries.drop);
        let mut words: Vec<String> = libraries.map(|text| text.text.to_string()).collect();
        for variable in &settings.env {
            let change = match &variable.value {
                VariableSetting::Set(text) => format!("={}", text.text),
                VariableSetting::Unset => "-".into(),
                VariableSetting::Edit(edit) => {
                    format!("<{}>{}", edit.prepend.len(), edit.append.len())
                }
            };
            words.push(format!("{}{change}", variable.name.text));
        }
        for default in &settings.submit.defaults {
            words.push(match &default.value {
                EntryValue::Text(text) => format!("{}={}", default.key, text.text),
                EntryValue::Switch(is_on) => format!("{}={is_on}", default.key),
                EntryValue::Computed { .. } => unreachable!("only a rule has expressions"),
            });
        }
        words.join(" ")
    }

    #[test]
    fn a_commands_table_is_laid_over_the_rest_key_by_key() {
        let cases = [
            ("", "/a /b x* A<1>0 B=1 requeue=true time=5"),
            ("libraries.path = '/c'", "/c x* A<1>0 B=1 requeue=true time=5"),
            ("libraries = false", "A<1>0 B=1 requeue=true time=5"),
            ("env.A.append = '/z'", "/a /b x* B=1 A<0>1 requeue=true time=5"),
            ("env.B = false", "/a /b x* A<1>0 B- requeue=true time=5"),
            ("submit.defaults.time = false", "/a /b x* A<1>0 B=1 requeue=true"),
            ("submit.defaults.requeue = false", "/a /b x* A<1>0 B=1 time=5"),
            ("submit = false\nenv = false", "/a /b x*"),
        ];
        for (own, expected) in cases {
            assert_eq!(summary(own), expected, "{own}");
        }
    }
}
