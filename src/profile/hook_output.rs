//! Parses the TOML that a hook prints into a rule, which becomes one more layer of settings.

use toml::de::DeTable;
use typed_arena::Arena;

use super::file::syntax_error;
use super::overlay::Overlay;
use super::rule::Rule;
use super::validate;
use crate::base::bytes::Word;
use crate::base::error::{Error, Result};
use crate::base::source::{Origin, Source};

/// Owns the text and the parsed TOML of every hook's output during one call. The settings that come
/// from a hook borrow from this storage.
pub struct HookOutputs<'p> {
    texts: Arena<Source>,
    tables: Arena<DeTable<'p>>,
}

impl Default for HookOutputs<'_> {
    fn default() -> Self {
        // Most calls run no hook, so allocate as little as possible.
        Self { texts: Arena::with_capacity(1), tables: Arena::with_capacity(1) }
    }
}

impl<'p> HookOutputs<'p> {
    /// Parses and validates the output of the hook that is defined at `at`. Returns the output as a
    /// rule without conditions.
    #[cold]
    pub fn read(&'p self, at: Origin, output: Word) -> Result<Rule<'p>> {
        let fix =
            "have the hook print only TOML on standard output, and its messages on standard error";
        let Ok(text) = String::from_utf8(output) else {
            return Err(Error::new("the hook's output is not UTF-8 text").at(at).fix(fix));
        };
        let source = &*self.texts.alloc(Source::printed_by(at, text));
        let root =
            DeTable::parse(source.text()).map_err(|error| syntax_error(source, &error).fix(fix))?;
        let root = &*self.tables.alloc(root.into_inner());
        validate::hook_output(source, root)?;
        Ok(Rule { table: Overlay::new(source, root), at: source.origin(0) })
    }
}
