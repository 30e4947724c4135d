//! Resolves the `include` key: reads the files on which a profile builds, and puts them in the
//! order in which they are merged.

use std::path::PathBuf;

use super::expand::Expander;
use super::file::File;
use super::lookup;
use super::schema::INCLUDE_KEY;
use super::text::Text;
use super::validate::OnError;
use crate::base::bytes::{Bytes, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;

const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 64;
const MAX_BYTES: usize = 4 << 20;

/// Gets an item of `include` before it is expanded or opened. An error keeps it from being read.
pub type CheckInclude<'c> = &'c dyn Fn(&Text) -> Result<()>;

/// The context that the caller supplies for reading included files.
pub struct Reader<'r> {
    /// The environment against which the included paths are expanded.
    pub env: &'r Environment<'r>,
    pub check: CheckInclude<'r>,
    pub parse: &'r dyn Fn(&'static Source) -> Result<File<'static>>,
    /// Receives the error for an include that cannot be followed.
    pub on_error: OnError<'r>,
}

/// The state of a depth-first traversal of the includes.
struct Walk<'w> {
    reader: &'w Reader<'w>,
    /// The chain of includes from the main profile to the current file, used to detect cycles.
    open: Vec<&'w Source>,
    /// The files that have been read together with all their includes, in merge order.
    done: Vec<File<'static>>,
    /// The total size of the files that have been read.
    bytes: usize,
}

/// Returns every file that `profile` includes, directly or indirectly. Each file comes after the
/// files that it includes itself.
#[inline(never)]
pub fn files_below(profile: &File, reader: &Reader) -> Result<Vec<File<'static>>> {
    let (open, bytes) = (vec![profile.source], profile.source.text().len());
    let mut walk = Walk { reader, open, done: Vec::new(), bytes };
    walk.follow_all(profile)?;
    Ok(walk.done)
}

impl Walk<'_> {
    fn follow_all(&mut self, file: &File) -> Result<()> {
        let Some(includes) = file.top().get(INCLUDE_KEY.name) else { return Ok(()) };
        for text in includes.items().filter_map(|item| item.text()) {
            match self.read(&text) {
                Ok(Some(source)) => self.add(source)?,
                Ok(None) => {}
                Err(error) => (self.reader.on_error)(error.at(text.at))?,
            }
        }
        Ok(())
    }

    /// Parses an included file, follows its own includes, and then gives it the next layer number.
    fn add(&mut self, source: Source) -> Result<()> {
        // The source is leaked, because settings borrow from it until the process execs or exits.
        let source: &'static Source = Box::leak(Box::new(source));
        let file = (self.reader.parse)(source)?;
        self.open.push(source);
        self.follow_all(&file)?;
        self.open.pop();
        source.layer.set(self.done.len() as u32);
        self.done.push(file);
        Ok(())
    }

    /// Reads the file that one item of `include` names. Returns `None` if the item expands to an
    /// empty string, or if the file has already been included.
    fn read(&mut self, text: &Text) -> Result<Option<Source>> {
        (self.reader.check)(text)?;
        let mut path = PathBuf::from(Expander::new(self.reader.env).path(text)?.as_path());
        if path.as_os_str().is_empty() {
            return Ok(None);
        }
        if path.is_dir() {
            path.push(lookup::FILE_NAME);
        }
        let Some(source) = Source::read(&path)? else {
            let cause = format!("the included profile {} does not exist", show_path(&path));
            return Err(Error::new(cause).fix("name a profile or a link directory in `include`"));
        };
        if let Some(start) = self.open.iter().position(|open| open.is_same_file(&source)) {
            return Err(cycle_error(&self.open[start..]));
        }
        if self.done.iter().any(|file| file.source.is_same_file(&source)) {
            return Ok(None);
        }
        self.bytes += source.text().len();
        self.check_limits()?;
        Ok(Some(source))
    }

    fn check_limits(&self) -> Result<()> {
        let cause = if self.open.len() > MAX_DEPTH {
            format!("includes are nested more than {MAX_DEPTH} deep")
        } else if self.open.len() + self.done.len() >= MAX_FILES {
            format!("the profile has more than {MAX_FILES} files")
        } else if self.bytes > MAX_BYTES {
            "the profile's files are larger than 4 MiB together".into()
        } else {
            return Ok(());
        };
        Err(Error::new(cause).fix("use fewer or smaller files"))
    }
}

#[cold]
fn cycle_error(chain: &[&Source]) -> Error {
    let name = |source: &&Source| show_path(source.origin(0).file()).to_string();
    let names: Vec<String> = chain.iter().chain(&chain[..1]).map(name).collect();
    Error::new(format!("the includes form a circle: {}", names.join(" includes ")))
        .fix("remove one of them")
}
