//! Parses one file of a profile as TOML, and validates it against the schema.

use std::cell::RefCell;

use toml::de::DeTable;

use super::overlay::{Overlay, Value};
use super::schema::{COMMANDS_KEY, Key};
use super::validate::{self, OnError};
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::sys::Allocator;

/// About how much memory the TOML parser takes for one rule. It needs a kibibyte for each table.
const BYTES_PER_RULE: usize = 4 << 10;
/// With fewer rules than this, the page faults cost less than the system call that avoids them.
const LEAST_RULES_TO_PREFAULT: usize = 8;

/// The parsed TOML of one profile file. A `Profile` has a `File` for the main profile and for each
/// included file, and merges them into the settings of a command.
pub struct File<'s> {
    pub source: &'s Source,
    pub root: DeTable<'s>,
}

impl<'s> File<'s> {
    /// Parses and validates `source`. `presets` lists the valid values of the key `preset`.
    ///
    /// If the text is not valid TOML and `on_error` chooses to continue, the result is an empty
    /// file.
    pub fn parse(source: &'s Source, presets: &[&str], on_error: OnError) -> Result<Self> {
        if let Some(error) = source.encoding_errors().next() {
            on_error(error)?;
            return Ok(Self { source, root: DeTable::new() });
        }
        prefault_for_rules(source.text());
        let root = match DeTable::parse(source.text()) {
            Ok(root) => root.into_inner(),
            Err(error) => {
                on_error(syntax_error(source, &error))?;
                DeTable::new()
            }
        };
        validate::profile(source, &root, presets, on_error)?;
        Ok(Self { source, root })
    }

    /// Parses as much of a broken file as possible, and returns the result with all the errors.
    /// Values of the wrong type remain in the result.
    #[cold]
    pub fn parse_damaged(source: &'s Source, presets: &[&str]) -> (Self, Vec<Error>) {
        let (root, errors) = DeTable::parse_recoverable(source.text());
        let in_syntax = errors.iter().map(|error| syntax_error(source, error));
        let faults = RefCell::new(Vec::from_iter(source.encoding_errors().chain(in_syntax)));
        let keep = |error| {
            faults.borrow_mut().push(error);
            Ok(())
        };
        let _ = validate::profile(source, root.get_ref(), presets, &keep);
        (Self { source, root: root.into_inner() }, faults.into_inner())
    }

    /// Returns the file's top-level table.
    pub fn top(&self) -> Overlay<'_> {
        Overlay::new(self.source, &self.root)
    }

    /// Returns the table that contains every `[command.NAME]` of this file.
    pub fn command_tables(&self) -> Option<Overlay<'_>> {
        self.top().get(COMMANDS_KEY.name)?.table()
    }

    /// Returns the table `[command.NAME]`, or the value `false` if the file has
    /// `command.NAME = false` or `command = false`.
    pub fn command_table(&self, name: &str) -> Option<Value<'_>> {
        let all = self.top().get(COMMANDS_KEY.name)?;
        if all.is_false() { Some(all) } else { all.table()?.get(name) }
    }
}

/// Maps the memory that the parser will need for the rules of a file. The number of rules is only
/// estimated, by counting each `]]` as the end of a `[[rule]]` header.
fn prefault_for_rules(text: &str) {
    let rule_count = text.as_bytes().windows(2).filter(|pair| pair == b"]]").count();
    if rule_count >= LEAST_RULES_TO_PREFAULT {
        Allocator::prefault(rule_count * BYTES_PER_RULE);
    }
}

/// Parses and validates a file that is no profile, and has `keys` at its top level.
#[cold]
pub fn parse_with_keys<'s>(source: &'s Source, keys: &[Key]) -> Result<DeTable<'s>> {
    source.encoding_errors().next().map_or(Ok(()), Err)?;
    let root = DeTable::parse(source.text()).map_err(|error| syntax_error(source, &error))?;
    validate::other_file(source, root.get_ref(), keys)?;
    Ok(root.into_inner())
}

#[cold]
pub(super) fn syntax_error(source: &Source, error: &toml::de::Error) -> Error {
    Error::new(format!("this is not valid TOML: {}", error.message()))
        .at(source.origin(error.span().map_or(0, |span| span.start)))
        .fix("correct the line; text needs straight quotes, as in bin = \"/opt/slurm/bin\"")
}
