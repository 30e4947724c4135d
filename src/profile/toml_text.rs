//! Formats values for a generated profile. They are quoted and escaped so that TOML parsing
//! followed by hpcshim's expansion gives back the original text.

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use crate::base::bytes::{lossy, show};
use crate::base::error::{Error, Result};

/// Formats `bytes` as a TOML string that expands to exactly those bytes. Invalid UTF-8 is silently
/// replaced, so call `check` first where that matters.
pub fn value(bytes: impl AsRef<[u8]>) -> String {
    to_expand(lossy(bytes.as_ref()).replace('$', "$$").as_bytes())
}

/// Formats `bytes` like `value`, but leaves dollar signs unescaped so that variables are expanded.
pub fn to_expand(bytes: &[u8]) -> String {
    let text = lossy(bytes);
    let text = if text == "~" || text.starts_with("~/") { format!("${text}") } else { text };
    TomlStringBuilder::new(&text).as_basic().to_toml_value()
}

pub fn list(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    format!("[{}]", items.into_iter().map(value).collect::<Vec<_>>().join(", "))
}

pub fn key(name: impl AsRef<[u8]>) -> String {
    lossy(name.as_ref()).to_toml_key()
}

/// Fails if `bytes` is not valid UTF-8, and so cannot be written to a profile.
pub fn check(bytes: &[u8]) -> Result<()> {
    let not_text = |_| {
        Error::new(format!("{} is not UTF-8, which a profile must be", show(bytes)))
            .fix("rename it, or reach it through a symlink")
    };
    str::from_utf8(bytes).map(drop).map_err(not_text)
}
