//! The profile: where it is, what it may hold, and what it says for one command.

mod expand;
mod layers;
pub mod lookup;
pub mod schema;
mod settings;
pub mod toml_text;
mod validate;

use std::cell::RefCell;

use toml::de::DeTable;

pub use crate::base::source::{Origin, Source};
pub use expand::Expander;
pub use layers::Text;
pub use settings::*;
pub use validate::check_name;

use crate::base::error::{Error, Result};
use layers::Layers;

const MOST_ERRORS: usize = 100;

/// A profile whose keys and types are all known to be right.
pub struct Profile<'s> {
    pub source: &'s Source,
    root: DeTable<'s>,
}

impl<'s> Profile<'s> {
    pub fn parse(source: &'s Source) -> Result<Self> {
        let root = DeTable::parse(source.text()).map_err(|error| {
            Error::new(format!("this is not valid TOML: {}", error.message()))
                .at(source.origin(error.span().map_or(0, |span| span.start)))
                .fix("correct the line; text needs straight quotes, as in bin = \"/opt/slurm/bin\"")
        })?;
        let root = root.into_inner();
        validate::profile(source, &root, &Err)?;
        Ok(Self { source, root })
    }

    /// Every wrong key and type, where `parse` stops at the first.
    pub fn errors(source: &Source) -> Vec<Error> {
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
            let _ = validate::profile(source, root.get_ref(), &keep);
        }
        errors.into_inner()
    }

    fn top(&self) -> Layers<'_> {
        Layers::new(self.source, &self.root)
    }

    /// The command's table laid over the rest.
    pub fn settings(&self, command: &[u8]) -> Settings<'_> {
        let top = self.top();
        let own = str::from_utf8(command).ok().and_then(|name| top.table("command").get(name));
        Settings::read(top.under(own))
    }

    /// What holds for a command that has no table.
    pub fn common_settings(&self) -> Settings<'_> {
        Settings::read(self.top())
    }

    /// The `links` key, if it is given.
    pub fn links(&self) -> Option<Vec<Text<'_>>> {
        self.top().get("links").map(|links| links.texts())
    }

    /// The names that have a `[command.X]` table.
    pub fn commands(&self) -> Vec<Text<'_>> {
        self.top().table("command").entries().map(|entry| entry.key).collect()
    }
}
