//! From a profile's text to the settings of one command.

use std::cell::RefCell;

use toml::de::DeTable;

use super::overlay::Overlay;
use super::schema::COMMANDS_KEY;
use super::settings::Settings;
use super::text::Text;
use super::validate;
use crate::base::error::{Error, Result};
use crate::base::source::Source;

const MOST_ERRORS: usize = 100;

/// A profile whose keys and types are all known to be right.
pub struct Profile<'s> {
    pub source: &'s Source,
    root: DeTable<'s>,
}

impl<'s> Profile<'s> {
    /// `presets` are the values that the key `preset` may have.
    pub fn parse(source: &'s Source, presets: &[&str]) -> Result<Self> {
        let root = DeTable::parse(source.text()).map_err(|error| {
            Error::new(format!("this is not valid TOML: {}", error.message()))
                .at(source.origin(error.span().map_or(0, |span| span.start)))
                .fix("correct the line; text needs straight quotes, as in bin = \"/opt/slurm/bin\"")
        })?;
        let root = root.into_inner();
        validate::profile(source, &root, presets, &Err)?;
        Ok(Self { source, root })
    }

    /// Every wrong key and type, where `parse` stops at the first.
    pub fn errors(source: &Source, presets: &[&str]) -> Vec<Error> {
        let errors = RefCell::new(Vec::new());
        let keep = |error| {
            let mut errors = errors.borrow_mut();
            if errors.len() == MOST_ERRORS {
                return Err(error);
            }
            errors.push(error);
            Ok(())
        };
        if let Ok(root) = DeTable::parse(source.text()) {
            let _ = validate::profile(source, root.get_ref(), presets, &keep);
        }
        errors.into_inner()
    }

    /// Every file whose settings count.
    pub fn files(&self) -> impl Iterator<Item = &'s Source> {
        std::iter::once(self.source)
    }

    /// The command's table laid over the rest.
    pub fn settings(&self, command: &[u8]) -> Settings<'_> {
        let name = str::from_utf8(command).ok();
        let own = name.and_then(|name| self.command_tables()?.get(name));
        Settings::from_table(self.top().under(own))
    }

    /// What holds for a command that has no table.
    pub fn common_settings(&self) -> Settings<'_> {
        Settings::from_table(self.top())
    }

    /// The names that have a `[command.X]` table.
    pub fn commands(&self) -> Vec<Text<'_>> {
        let entries = self.command_tables().into_iter().flat_map(Overlay::entries);
        entries.map(|entry| entry.key).collect()
    }

    fn top(&self) -> Overlay<'_> {
        Overlay::new(self.source, &self.root)
    }

    fn command_tables(&self) -> Option<Overlay<'_>> {
        self.top().get(COMMANDS_KEY.name)?.table()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::settings::{Change, DefaultValue};

    const COMMON: &str = "libraries = { path = ['/a', '/b'], drop = 'x*' }
        env = { A = { prepend = '/a' }, B = 1 }
        submit.defaults = { time = 5, requeue = true }";

    /// The settings of the command `c`, in a few words.
    fn summary(own: &str) -> String {
        let source = Source::new("profile".into(), format!("{COMMON}\n[command.c]\n{own}"));
        let profile = Profile::parse(&source, &[]).unwrap();
        let settings = profile.settings(b"c");
        let libraries = settings.libraries.path.iter().chain(&settings.libraries.drop);
        let mut words: Vec<String> = libraries.map(|text| text.text.to_string()).collect();
        for variable in &settings.env {
            let change = match &variable.value {
                Change::Set(text) => format!("={}", text.text),
                Change::Unset => "-".into(),
                Change::Edit(edit) => format!("<{}>{}", edit.prepend.len(), edit.append.len()),
            };
            words.push(format!("{}{change}", variable.name.text));
        }
        for default in &settings.submit.defaults {
            words.push(match &default.value {
                DefaultValue::Text(text) => format!("{}={}", default.key.name(), text.text),
                DefaultValue::Switch(is_on) => format!("{}={is_on}", default.key.name()),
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
