//! Reads the `v2.job` part of a cluster file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::adapter::{ADAPTERS, Adapter};
use crate::base::bytes::{Bytes, show, show_path};
use crate::base::error::{Error, Result};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Cluster {
    v2: Option<Version2>,
}

#[derive(Deserialize)]
struct Version2 {
    job: Option<BTreeMap<String, Value>>,
}

pub struct Job {
    pub adapter: &'static Adapter,
    keys: BTreeMap<String, Value>,
}

impl Job {
    pub fn read(file: &Path) -> Result<Self> {
        let refused =
            |cause: &str, fix: &str| Error::new(format!("{} {cause}", show_path(file))).fix(fix);
        let mut bytes = Vec::new();
        File::open(file)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::io("read", file, error))?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(refused("is larger than 1 MiB", "check that it is a cluster file"));
        }
        if let Some(index) = bytes
            .fields(b'\n')
            .position(|line| !line.trim_ascii().starts_with(b"#") && line.find(b"<%").is_some())
        {
            return Err(refused(
                &format!("has ERB on line {}, which only the portal can run", index + 1),
                "render it with erb, and check the result",
            ));
        }
        let text = String::from_utf8(bytes).map_err(|_| {
            refused("is not UTF-8 text", "save it as UTF-8, which the portal needs too")
        })?;
        // As in the portal's own parser, the last of two equal keys wins.
        let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins, with_snippet: false };
        let cluster: Option<Cluster> = serde_saphyr::from_str_with_options(&text, options)
            .map_err(|error| {
                refused(
                    &format!(
                        "is not a cluster file in valid YAML: {}",
                        show(error.to_string().as_bytes())
                    ),
                    "correct it",
                )
            })?;
        let keys = cluster
            .and_then(|cluster| cluster.v2?.job)
            .ok_or_else(|| refused("has no v2.job section", "add what hpcshim ood prints"))?;
        let name = keys.get("adapter").and_then(Value::as_str).unwrap_or_default();
        let Some(adapter) = ADAPTERS.iter().find(|adapter| adapter.name == name) else {
            return Err(refused(
                &format!("has the unknown adapter \"{}\"", show(name.as_bytes())),
                "links can serve slurm, pbspro, torque, lsf and sge",
            ));
        };
        Ok(Self { adapter, keys })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|value| !value.is_null())
    }

    /// What the adapter executes for a command. Without a directory, that is looked for on PATH.
    pub fn program(&self, command: &str) -> PathBuf {
        let adapter = self.adapter;
        let own = self
            .keys
            .get("bin_overrides")
            .filter(|_| adapter.reads_overrides)
            .and_then(|overrides| overrides.get(command)?.as_str());
        let directory = self
            .text(adapter.directory_key)
            .map(|directory| Path::new(directory).join(adapter.below));
        own.map_or_else(|| directory.unwrap_or_default().join(command), PathBuf::from)
    }
}
