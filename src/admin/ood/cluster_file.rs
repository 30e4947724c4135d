//! Reads the `v2.job` part of a cluster file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use crate::base::bytes::{Bytes, show, show_path};
use crate::base::error::{Error, Result};
use crate::family::portal::Adapter;
use crate::presets::scheduler_choices;
use crate::schedulers;

const MOST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Cluster {
    v2: Option<Version2>,
}

#[derive(Deserialize)]
struct Version2 {
    job: Option<BTreeMap<String, Value>>,
}

pub struct JobSection {
    pub adapter: &'static Adapter,
    keys: BTreeMap<String, Value>,
}

impl JobSection {
    pub fn read(file: &Path) -> Result<Self> {
        // As in the portal's own parser, the last of two equal keys wins.
        let options = serde_saphyr::options! {
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            with_snippet: false
        };
        let cluster: Option<Cluster> =
            serde_saphyr::from_str_with_options(&read_text(file)?, options).map_err(|error| {
                let why = show(error.to_string().as_bytes()).to_string();
                refused(file, &format!("is not a cluster file in valid YAML: {why}"), "correct it")
            })?;
        let Some(keys) = cluster.and_then(|cluster| cluster.v2?.job) else {
            return Err(refused(file, "has no v2.job section", "add what hpcshim ood prints"));
        };
        let name = keys.get("adapter").and_then(Value::as_str).unwrap_or_default();
        let Some(scheduler) = schedulers::ALL.iter().find(|it| it.portal.name == name) else {
            let cause = format!("has the unknown adapter \"{}\"", show(name.as_bytes()));
            let choices = scheduler_choices(|scheduler| scheduler.portal.name, "and");
            return Err(refused(file, &cause, &format!("links can serve {choices}")));
        };
        Ok(Self { adapter: &scheduler.portal, keys })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|value| !value.is_null())
    }

    /// Where the adapter looks for a command that has no override.
    pub fn directory(&self) -> Option<PathBuf> {
        Some(Path::new(self.text(self.adapter.directory_key)?).join(self.adapter.below))
    }

    /// What the adapter executes for a command. Without a directory, that is looked for on PATH.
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
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::io("read", file, error))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(refused(file, "is larger than 1 MiB", "check that it is a cluster file"));
    }
    let has_erb = |line: &[u8]| !line.trim_ascii().starts_with(b"#") && line.find(b"<%").is_some();
    if let Some(index) = bytes.fields(b'\n').position(has_erb) {
        let cause = format!("has ERB on line {}, which only the portal can run", index + 1);
        return Err(refused(file, &cause, "render it with erb, and check the result"));
    }
    let fix = "save it as UTF-8, which the portal needs too";
    String::from_utf8(bytes).map_err(|_| refused(file, "is not UTF-8 text", fix))
}

fn refused(file: &Path, cause: &str, fix: &str) -> Error {
    Error::new(format!("{} {cause}", show_path(file))).fix(fix)
}
