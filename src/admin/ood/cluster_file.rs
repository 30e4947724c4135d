//! Reads and validates the `v2.job` section of a cluster file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::safe_load::safe_load;
use crate::base::bytes::{show, show_path};
use crate::base::error::{Error, Result};
use crate::family::portal::Adapter;
use crate::presets::scheduler_choices;
use crate::schedulers;

const MAX_BYTES: u64 = 1 << 20;

/// The parsed `v2.job` section of a cluster file. `ood --check` uses it to find out which programs
/// the portal would run, and with which settings.
pub struct JobSection {
    /// The adapter that the section's `adapter` key selects.
    pub adapter: &'static Adapter,
    keys: Map<String, Value>,
    /// The number of the first line that contains ERB, Ruby's template syntax. Comment lines do not
    /// count.
    pub erb_line: Option<usize>,
}

impl JobSection {
    /// Parses `file` as the portal would. Returns an error if the portal could not load it, if it
    /// has no `v2.job` section, or if hpcshim does not know its adapter.
    pub fn read(file: &Path) -> Result<Self> {
        let text = read_text(file)?;
        let has_erb = |line: &str| !line.trim_start().starts_with('#') && line.contains("<%");
        let erb_line = text.lines().position(has_erb).map(|index| index + 1);
        let mut cluster = safe_load(&text).map_err(|why| {
            let fix = match erb_line {
                _ if text.starts_with('\u{feff}') => "save it without a byte order mark",
                Some(_) => "write out what its ERB would give: the portal runs none",
                None => "correct it",
            };
            invalid_file(
                file,
                &format!("is not valid YAML to the portal's loader: {}", show(why.as_bytes())),
                fix,
            )
        })?;
        let Some(Value::Object(keys)) = cluster.pointer_mut("/v2/job").map(Value::take) else {
            return Err(invalid_file(file, "has no v2.job section", "add what hpcshim ood prints"));
        };
        let name = keys.get("adapter").and_then(Value::as_str).unwrap_or_default();
        let Some(scheduler) = schedulers::ALL.iter().find(|it| it.portal.name == name) else {
            let cause = format!("has the unknown adapter \"{}\"", show(name.as_bytes()));
            let choices = scheduler_choices(|scheduler| scheduler.portal.name, "and");
            return Err(invalid_file(file, &cause, &format!("links can serve {choices}")));
        };
        Ok(Self { adapter: &scheduler.portal, keys, erb_line })
    }

    /// Returns the value of `key` if it is a string that is not empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Returns whether `key` is present and not null.
    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|value| !value.is_null())
    }

    /// Returns the directory in which the adapter looks for a command that has no override.
    pub fn directory(&self) -> Option<PathBuf> {
        Some(Path::new(self.text(self.adapter.directory_key)?).join(self.adapter.subdirectory))
    }

    /// Returns the program that the adapter executes for `command`. If the section has neither an
    /// override nor a directory, this is the bare name, which the portal looks up on its PATH.
    pub fn program(&self, command: &str) -> PathBuf {
        let own = self.keys.get("bin_overrides").and_then(|all| all.get(command)?.as_str());
        match own {
            Some(own) if self.adapter.reads_overrides => own.into(),
            _ => self.directory().unwrap_or_default().join(command),
        }
    }
}

fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::io("read", file, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(invalid_file(file, "is larger than 1 MiB", "check that it is a cluster file"));
    }
    let fix = "save it as UTF-8, which the portal needs too";
    String::from_utf8(bytes).map_err(|_| invalid_file(file, "is not UTF-8 text", fix))
}

fn invalid_file(file: &Path, cause: &str, fix: &str) -> Error {
    Error::new(format!("{} {cause}", show_path(file))).fix(fix)
}
