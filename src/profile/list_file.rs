//! The test `{ file = PATH }`: a list of patterns that is kept in a file of its own.

use std::cell::OnceCell;
use std::rc::Rc;

use super::expand::Expander;
use super::text::Text;
use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result};
use crate::base::source::Source;

/// A file with one pattern on each line. It is read when its test is first evaluated, so a call
/// that does not reach the test pays nothing for a long list.
#[derive(Clone)]
pub struct ListFile<'p> {
    pub path: Text<'p>,
    /// The file once it has been read, unless its path may differ from one caller to the next.
    source: OnceCell<Rc<Source>>,
}

impl<'p> ListFile<'p> {
    pub fn new(path: Text<'p>) -> Self {
        Self { path, source: OnceCell::new() }
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.path.text == other.path.text && self.path.at.file() == other.path.at.file()
    }

    /// Whether the path has a `$` or a `~`, and so may expand differently for each caller.
    pub fn depends_on_caller(&self) -> bool {
        self.path.depends_on_caller()
    }

    /// Whether `passes` is true for any of the file's patterns.
    #[inline(never)]
    pub fn any(&self, expander: &Expander, passes: &dyn Fn(&Text) -> Result<bool>) -> Result<bool> {
        let source = self.read(expander)?;
        // Some editors begin a file with a byte-order mark, or end its lines with CR alone.
        for line in source.text().trim_start_matches('\u{feff}').split(['\n', '\r']) {
            let pattern = without_comment(line).trim();
            if !pattern.is_empty() && passes(&Text { text: pattern.into(), at: self.path.at })? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn read(&self, expander: &Expander) -> Result<Rc<Source>> {
        if let Some(source) = self.source.get() {
            return Ok(source.clone());
        }
        let at = |error: Error| error.at(self.path.at);
        let path = expander.path(&self.path)?;
        let source = Source::read_as("list", path.as_path()).map_err(at)?.ok_or_else(|| {
            let cause = format!("the list {} does not exist", show(&path));
            at(Error::new(cause).fix("name a file that has one pattern on each line"))
        })?;
        // UTF-16 without a byte-order mark is valid UTF-8, in which every second byte is NUL.
        if source.encoding_errors().next().is_some() || source.text().contains('\0') {
            let cause = format!("the list {} is not UTF-8 text", show(&path));
            return Err(at(Error::new(cause).fix("save it as UTF-8")));
        }
        let source = Rc::new(source);
        if !self.depends_on_caller() {
            let _ = self.source.set(source.clone());
        }
        Ok(source)
    }
}

/// A comment begins with a `#` at the start of a line or after white space.
fn without_comment(line: &str) -> &str {
    let begins_word = |&start: &usize| start == 0 || line[..start].ends_with(char::is_whitespace);
    let comment = line.match_indices('#').map(|(start, _)| start).find(begins_word);
    &line[..comment.unwrap_or(line.len())]
}
