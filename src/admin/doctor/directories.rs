//! Finds entries of `bin` and `libraries.path` that are not readable directories. A call skips such
//! an entry without a message.

use crate::admin::findings::Findings;
use crate::base::bytes::{Bytes, show};
use crate::base::environment::Environment;
use crate::base::error::describe;
use crate::plan::libraries::{directory, has_loader_token};
use crate::profile::{Expander, Settings, Text};

/// An entry that cannot be expanded is skipped, because planning the command has reported it.
pub fn check(settings: &Settings, env: &Environment, findings: &mut Findings) {
    if settings.remote.is_some() {
        return;
    }
    let expander = Expander::new(env);
    for text in &settings.bin {
        if let Ok(path) = expander.path(text) {
            check_one(&path, text, findings);
        }
    }
    for text in &settings.libraries.path {
        if let Ok(Some(path)) = directory(text, &expander) {
            check_one(&path, text, findings);
        }
    }
}

fn check_one(path: &[u8], text: &Text, findings: &mut Findings) {
    if path.is_empty() || has_loader_token(path) {
        return;
    }
    if let Err(error) = path.as_path().read_dir() {
        let cause = format!("the directory {} cannot be used: {}", show(path), describe(&error));
        let fix = "correct the path, or remove it from the profile";
        findings.error("directory", text.error(cause).fix(fix));
    }
}
