//! What a hook has printed, as one more layer.

use toml::de::DeTable;
use typed_arena::Arena;

use super::file::syntax_error;
use super::overlay::Overlay;
use super::rule::Rule;
use super::validate;
use crate::base::bytes::Word;
use crate::base::error::{Error, Result};
use crate::base::source::{Origin, Source};

/// The outputs of one call's hooks, into which its settings point.
pub struct HookOutputs<'p> {
    texts: Arena<Source>,
    tables: Arena<DeTable<'p>>,
}

impl Default for HookOutputs<'_> {
    fn default() -> Self {
        // Most calls run no hook.
        Self { texts: Arena::with_capacity(1), tables: Arena::with_capacity(1) }
    }
}

impl<'p> HookOutputs<'p> {
    /// What the hook at `at` has printed, as a rule that has matched.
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
