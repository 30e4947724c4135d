//! Finds hooks that cannot be executed. The check only inspects their files, and runs no hook.

use std::fs::File;
use std::io::Read;

use crate::admin::doctor::access::check_readable;
use crate::admin::findings::Findings;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::plan::hook;
use crate::profile::{Located, Profile};

/// Linux reads at most this many bytes of a `#!` line.
const MAX_LINE_BYTES: u64 = 256;

pub fn check(profile: &Profile, env: &Environment, findings: &mut Findings) {
    for Located { value, at } in
        profile.all_rules().iter().filter_map(|rule| rule.head().hook.clone())
    {
        match hook::command_line(&value, at, env)
            .and_then(|words| check_interpreter(&words[0], env).map(|()| words))
        {
            Ok(words) => check_readable(words[0].as_path(), findings),
            Err(error) => findings.error("hook", error.at(at)),
        }
    }
}

/// Returns an error if the program is a script whose `#!` line is missing or invalid, or names an
/// interpreter that does not exist.
fn check_interpreter(program: &[u8], env: &Environment) -> Result<()> {
    let mut start = Word::new();
    let was_read = File::open(program.as_path())
        .and_then(|file| file.take(MAX_LINE_BYTES).read_to_end(&mut start));
    let fault = |what: String, fix: &str| {
        Err(Error::new(format!("the hook {} cannot be run: {what}", show(program))).fix(fix))
    };
    if was_read.is_err() || start.starts_with(b"\x7fELF") {
        return Ok(());
    }
    let Some(line) = start.strip_prefix(b"#!").and_then(|rest| rest.fields(b'\n').next()) else {
        return fault(
            "it does not begin with #!".into(),
            "make its first line one such as #!/bin/sh, without a byte order mark",
        );
    };
    if line.ends_with(b"\r") {
        return fault("its lines end as on Windows".into(), "save it with Unix line ends");
    }
    let exists = match line.words().collect::<Vec<_>>()[..] {
        [] => return fault("its #! line is empty".into(), "name an interpreter, such as /bin/sh"),
        [interpreter, ..] if !interpreter.as_path().is_file() => false,
        [interpreter, name] if interpreter.file_name() == b"env" => {
            env.search_path().any(|directory| directory.as_path().join(name.as_path()).is_file())
        }
        _ => true,
    };
    if exists {
        Ok(())
    } else {
        fault(
            format!("there is no {}", show(line.trim_ascii())),
            "correct its #! line, or install that",
        )
    }
}
