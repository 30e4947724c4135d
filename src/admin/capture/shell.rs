//! Runs the text in bash for one caller, and parses the resulting environment and trace.
//!
//! The bash side is `shell.bash`. It defines `module` if a module system is installed, applies the
//! caller's differences, and dumps the exported variables to standard output before and after the
//! text. Anything that the text itself prints is redirected to standard error.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::base::bytes::{Bytes, Word, assignment, is_identifier, name_of};
use crate::base::children::output_within;
use crate::base::error::{Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(300);
/// The prefix of each command in a trace, which `shell.bash` sets as PS4. bash repeats the first
/// character once for each level of nesting.
const TRACE_MARK: &[u8] = b"\x01 ";

/// An environment: the value of each exported variable, keyed by its name.
pub type Variables = BTreeMap<Word, Word>;
pub type VariableNames = BTreeSet<Word>;
/// The variables in which a simulated caller differs from the real one. A value of `None` means
/// that the variable is unset.
pub type Differences = BTreeMap<Word, Option<Word>>;

/// Whether bash runs the text with `set -vx`. A traced run also turns commands such as `rm` and
/// `mv` into no-ops, because its variables may have made-up values.
#[derive(Clone, Copy, PartialEq)]
pub enum Tracing {
    Off,
    On,
}

/// The result of running the text once.
///
/// The function `run` returns it. `callers.rs` searches its trace for the variables that the text
/// uses, and keeps its two environments as a `Sample`.
pub struct ShellRun {
    pub before: Variables,
    /// The environment after the text, or the reason why the text did not run to its end.
    pub after: Result<Variables, String>,
    /// Everything that the text printed. With tracing, this also contains each line that bash read
    /// and each command that it ran.
    pub output: Word,
}

/// Runs `text` in a new bash, in the current environment modified by `differences`. A failure of
/// the text itself is no error here, and is reported in `ShellRun::after`.
pub fn run(text: &OsStr, differences: &Differences, tracing: Tracing) -> Result<ShellRun> {
    let mut bash = Command::new("bash");
    bash.args(["--noprofile", "--norc", "-c", include_str!("shell.bash"), "capture"]).arg(text);
    bash.arg(if tracing == Tracing::On { "-vx" } else { "+vx" });
    // The differences are passed as arguments, so that the shell applies them only after it has
    // started and has defined `module`.
    for (name, value) in differences {
        bash.arg(value.as_ref().map_or(name.clone(), |it| assignment(name, it)).as_path());
    }
    let output = output_within(bash.stdin(Stdio::null()), TIME_LIMIT)
        .map_err(|error| Error::io("run the text in", Path::new("bash"), error))?;

    // Each variable ends with a NUL, and each of the two dumps ends with a further NUL.
    let records: Vec<&[u8]> = output.stdout.fields(0).collect();
    let mut dumps = records.split(|record| record.is_empty()).map(|dump| -> Variables {
        let pairs = dump.iter().filter_map(|record| record.cut(b'='));
        pairs.map(|(name, value)| (name.to_vec(), value.to_vec())).collect()
    });
    let before = dumps.next().unwrap_or_default();
    let after = match (dumps.next(), dumps.count()) {
        _ if !output.status.success() => Err(format!("failed ({})", output.status)),
        (Some(after), 2) => Ok(after),
        _ => Err("left the shell before its end".into()),
    };
    Ok(ShellRun { before, after, output: output.stderr })
}

impl ShellRun {
    /// Returns the words of each command in the trace. The words keep their quotes.
    pub fn commands(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        let traced = self.output.fields(b'\n').filter(|line| line.starts_with(&TRACE_MARK[..1]));
        traced.filter_map(|line| Some(line[line.find(TRACE_MARK)? + 2..].words().collect()))
    }

    /// Returns the variables that the text exported or unset according to the trace, whether or not
    /// that changed their values.
    pub fn written_variables(&self) -> VariableNames {
        let mut names = VariableNames::new();
        for words in self.commands() {
            let has_option =
                |letter| words.iter().any(|it| it.starts_with(b"-") && it.contains(&letter));
            let writes = match words.first() {
                Some(&(b"export" | b"unset")) => !has_option(b'f'),
                Some(&(b"declare" | b"typeset")) => has_option(b'x') && !has_option(b'f'),
                _ => false,
            };
            if writes {
                let operands = words[1..].iter().scan(false, |is_quoted, word| {
                    let is_start = !*is_quoted;
                    *is_quoted ^= word.iter().filter(|&&byte| byte == b'\'').count() % 2 == 1;
                    Some(is_start.then(|| name_of(word.strip_prefix(b"'").unwrap_or(word))))
                });
                names.extend(operands.flatten().filter(|it| is_identifier(it)).map(<[u8]>::to_vec));
            }
        }
        names
    }

    /// Returns the variables whose names follow a `$` in the lines that bash read. A line that
    /// contains a tilde counts as reading HOME.
    pub fn read_variables(&self) -> VariableNames {
        let mut names = VariableNames::new();
        let lines = self.output.fields(b'\n').filter(|line| !line.starts_with(&TRACE_MARK[..1]));
        for line in lines.filter(|line| !line.trim_ascii().starts_with(b"#")) {
            for rest in line.fields(b'$').skip(1).map(|it| it.strip_prefix(b"{").unwrap_or(it)) {
                let name = rest.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next();
                names.extend(name.filter(|name| is_identifier(name)).map(<[u8]>::to_vec));
            }
            if line.contains(&b'~') {
                names.insert(b"HOME".to_vec());
            }
        }
        names
    }
}
