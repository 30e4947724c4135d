//! `remote.cwd`: the directory in which a command runs on the remote host.

use super::expand::Expander;
use super::settings::Remote;
use crate::base::bytes::Word;
use crate::base::error::Result;

/// A working directory on the remote host.
#[derive(Clone)]
pub enum Directory {
    Path(Word),
    /// A path relative to the remote home directory. It is either empty or begins with a slash.
    BelowHome(Word),
}

impl Directory {
    /// Expands `remote.cwd`. Returns `None` if it is not given or expands to nothing. A tilde that
    /// is still at the start after the expansion stands for the remote home directory.
    pub fn of(remote: &Remote, expander: &Expander) -> Result<Option<Self>> {
        let Some(text) = &remote.cwd else { return Ok(None) };
        let path = expander.value(text)?;
        Ok(match path.as_slice() {
            [] => None,
            [b'~'] | [b'~', b'/', ..] => Some(Self::BelowHome(path[1..].to_vec())),
            _ => Some(Self::Path(text.absolute(path)?)),
        })
    }

    /// Returns the absolute path, assuming that the remote home directory is `home`.
    pub fn resolve(self, home: impl FnOnce() -> Option<Word>) -> Option<Word> {
        match self {
            Self::Path(path) => Some(path),
            Self::BelowHome(rest) => Some([home()?, rest].concat()),
        }
    }
}
