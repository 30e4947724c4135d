//! A string from a profile, with the place that it came from.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::error::{Error, Result};
use crate::base::source::Origin;

/// A string as it is written in the profile, before `Expander` has expanded its variables and
/// tildes. It keeps its origin, so that an error or a reason can name the file and the line.
#[derive(Clone)]
pub struct Text<'p> {
    pub text: Cow<'p, str>,
    pub at: Origin<'p>,
}

impl<'p> Text<'p> {
    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// Returns the bytes in a form that may outlive the settings. A key is never copied for this.
    pub fn to_bytes(&self) -> Cow<'p, [u8]> {
        match &self.text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.clone().into_bytes().into(),
        }
    }

    /// Whether the text has a `$` or a `~`, and so may expand differently for each caller.
    pub fn depends_on_caller(&self) -> bool {
        self.text.contains(['$', '~'])
    }

    /// Makes `path`, the expansion of this text, absolute. A relative path is resolved against the
    /// real directory of the file that contains the text. An empty path stays empty.
    pub fn absolute(&self, path: Word) -> Result<Word> {
        if path.is_empty() || path.starts_with(b"/") {
            return Ok(path);
        }
        let joined = self.at.source().real_path()?.with_file_name(path.as_path());
        Ok(path_bytes(&joined.components().collect::<PathBuf>()).to_vec())
    }

    #[cold]
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).at(self.at)
    }
}

#[cfg(test)]
impl<'p> From<&'p str> for Text<'p> {
    fn from(text: &'p str) -> Self {
        Self { text: text.into(), at: crate::base::source::somewhere() }
    }
}
