//! A string from a profile, with the place that it came from.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::error::{Error, Result};
use crate::base::source::Origin;

/// Not yet expanded.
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

    /// The path to which this text has expanded. A relative one counts from the real directory of
    /// the file that holds the text, and an empty one stays empty.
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
