//! Runs the text in bash, for one caller.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::base::bytes::{Bytes, Word, is_identifier, name_of};
use crate::base::children::output_within;
use crate::base::error::{Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(300);
/// In front of each command in a trace. bash repeats the first character for each level.
const TRACE_MARK: &[u8] = b"\x01 ";

pub type Variables = BTreeMap<Word, Word>;
pub type Names = BTreeSet<Word>;
/// How a caller differs from the real one. `None` is a variable that is not set.
pub type Differences = BTreeMap<Word, Option<Word>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tracing {
    Off,
    On,
}

pub struct Run {
    pub before: Variables,
    /// Or why the text did not get to its end.
    pub after: Result<Variables, String>,
    /// What it printed. A trace adds each line that bash read, and each command that it ran.
    pub output: Word,
}

pub fn run(text: &OsStr, differences: &Differences, tracing: Tracing) -> Result<Run> {
    let mut bash = Command::new("bash");
    bash.args(["--noprofile", "--norc", "-c", include_str!("shell.bash"), "capture"]).arg(text);
    bash.arg(if tracing == Tracing::On { "-vx" } else { "+vx" });
    // The shell makes these changes itself, once it has started and has `module`.
    for (name, value) in differences {
        bash.arg(value.as_ref().map_or(name.clone(), |it| [&name[..], it].join(&b'=')).as_path());
    }
    let output = output_within(bash.stdin(Stdio::null()), TIME_LIMIT)
        .map_err(|error| Error::io("run the text in", Path::new("bash"), error))?;

    // A NUL ends each variable, and a second one each of the two dumps.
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
    Ok(Run { before, after, output: output.stderr })
}

impl Run {
    /// The words of each command in the trace. Quotes stay on them.
    pub fn commands(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        let traced = self.output.fields(b'\n').filter(|line| line.starts_with(&TRACE_MARK[..1]));
        traced.filter_map(|line| Some(line[line.find(TRACE_MARK)? + 2..].words().collect()))
    }

    /// The variables that the text has exported or unset, whether or not that changed them.
    pub fn written(&self) -> Names {
        let mut names = Names::new();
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

    /// The variables that stand behind a `$` in the lines that bash has read, and HOME for a tilde.
    pub fn read(&self) -> Names {
        let mut names = Names::new();
        let lines = self.output.fields(b'\n').filter(|line| !line.starts_with(&TRACE_MARK[..1]));
        for line in lines.filter(|line| !line.trim_ascii().starts_with(b"#")) {
            for behind in line.fields(b'$').skip(1).map(|it| it.strip_prefix(b"{").unwrap_or(it)) {
                let name =
                    behind.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next();
                names.extend(name.filter(|name| is_identifier(name)).map(<[u8]>::to_vec));
            }
            if line.contains(&b'~') {
                names.insert(b"HOME".to_vec());
            }
        }
        names
    }
}
