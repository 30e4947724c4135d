//! Writes the far shell's script: the functions of `far/functions.sh`, and calls of them in which
//! every value is a quoted word.
//!
//! The login shell there may be of any family. It only ever sees single-quoted words of printable
//! ASCII without `'` or `!`, which all of them read alike. /bin/sh decodes the script from those.

use std::io::Write;

use crate::base::bytes::{Word, assignment, is_identifier, shell_word, show};
use crate::base::error::Status;
use crate::base::list::{self, ListEdit};
use crate::plan::edit::{Action, Edit};
use crate::plan::edits::Edits;
use crate::plan::program::Wanted;

const FUNCTIONS: &str = include_str!("far/functions.sh");
const DECODE: &str = include_str!("far/decode.sh");
const READ_SETUP: &str = include_str!("far/read_setup.sh");

/// All that happens before the program starts.
pub struct Setup {
    text: Word,
    /// For messages.
    host: String,
}

pub enum Entering {
    /// A job would start in the wrong place.
    Required,
    IfPossible,
}

impl Setup {
    pub fn new(host: &[u8]) -> Self {
        Self { text: without_comments(FUNCTIONS), host: show(host).to_string() }
    }

    pub fn enter(&mut self, directory: &[u8], entering: Entering) {
        match entering {
            Entering::IfPossible => self.run("hpcshim_enter", &[directory]),
            Entering::Required => {
                let message = self.message(
                    &format!(
                        "the job cannot start in {}, which cannot be entered",
                        show(directory)
                    ),
                    "submit from a directory that both hosts have, or set remote.cwd",
                );
                self.run("hpcshim_enter", &[directory, &message]);
            }
        }
    }

    pub fn apply(&mut self, edits: &Edits) {
        for file in &edits.preload_files {
            let cause = format!("{}: cannot preload {}", file.at, show(&file.path));
            self.run("hpcshim_need_file", &[&file.path, &self.message(&cause, "correct the path")]);
        }
        for edit in &edits.list {
            self.edit(edit);
        }
    }

    fn edit(&mut self, &Edit { name, ref action, .. }: &Edit) {
        // A shell cannot have inherited a variable whose name it cannot hold.
        let may_be_set = is_identifier(name);
        match action {
            Action::UnsetMatching => self.run("hpcshim_unset_matching", &[&shell_pattern(name)]),
            Action::Default(value) if may_be_set => self.run("hpcshim_default", &[name, value]),
            Action::Set(value) | Action::Default(value) => self.export(name, value),
            Action::Unset if may_be_set => self.run("unset", &[name]),
            Action::Unset => {}
            Action::List(edit) if may_be_set => self.edit_list(name, edit),
            Action::List(edit) => {
                if let Some(value) = edit.apply(name, None) {
                    self.export(name, &value);
                }
            }
        }
    }

    fn edit_list(&mut self, name: &[u8], edit: &ListEdit) {
        let (front, back) = edit.additions();
        let with_colons = |entries: Vec<&[u8]>| -> Word {
            entries.into_iter().flat_map(|entry| [b":", entry].concat()).collect()
        };
        let separators = vec![b':', list::other_separator(name)];
        let mut args = vec![name.to_vec(), separators, with_colons(front), with_colons(back)];
        for text in &edit.remove {
            args.extend([text.clone(), shell_pattern(text)]);
        }
        self.run("hpcshim_edit_list", &args.iter().map(Word::as_slice).collect::<Vec<_>>());
    }

    /// Tries each place in turn, and fails at the end.
    pub fn find(&mut self, wanted: &Wanted) {
        let name = wanted.name.as_slice();
        let mut attempts = Vec::new();
        if name.contains(&b'/') {
            attempts.push(command("hpcshim_take", &[name]));
        }
        for directory in &wanted.directories {
            attempts.push(command("hpcshim_try", &[&[directory, &b"/"[..], name].concat()]));
        }
        if wanted.searches_path {
            attempts.push(command("hpcshim_try_on_path", &[name]));
        }
        let status = (Status::NotFound as u8).to_string();
        let cause = format!("{} was not found", show(name));
        let message = self.message(&cause, "set `bin` to its directory there");
        attempts.push(command("hpcshim_fail", &[status.as_bytes(), &message]));
        self.add_line(&attempts.join(&b" || "[..]));
    }

    pub fn export(&mut self, name: &[u8], value: &[u8]) {
        let function = if is_identifier(name) { "export" } else { "hpcshim_export_other" };
        self.run(function, &[&assignment(name, value)]);
    }

    /// The setup as a first line of input, for `command_after_line`.
    pub fn as_line(&self) -> Word {
        let mut line = encode(&self.text);
        line.push(b'\n');
        line
    }

    /// The command for ssh: the setup, and then the program.
    pub fn into_command(self, args: &[Word]) -> Word {
        ssh_command(self.text, args)
    }

    fn run(&mut self, function: &str, args: &[&[u8]]) {
        self.add_line(&command(function, args));
    }

    fn add_line(&mut self, line: &[u8]) {
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    fn message(&self, cause: &str, fix: &str) -> Word {
        format!("hpcshim: {cause} on {}. Fix: {fix}", self.host).into_bytes()
    }
}

/// The command for ssh, if the setup is the first line of its input.
pub fn command_after_line(args: &[Word]) -> Word {
    ssh_command(without_comments(READ_SETUP), args)
}

fn ssh_command(mut script: Word, args: &[Word]) -> Word {
    script.extend(command("hpcshim_exec", &args.iter().map(Word::as_slice).collect::<Vec<_>>()));
    let decode = without_comments(DECODE);
    [b"exec /bin/sh -c '", decode.trim_ascii_end(), b"' hpcshim '", &encode(&script), b"'"].concat()
}

fn command(function: &str, args: &[&[u8]]) -> Word {
    let mut text = Word::from(function);
    for arg in args {
        text.push(b' ');
        text.extend(shell_word(arg));
    }
    text
}

/// The script travels with every call, and is shown by `explain`.
fn without_comments(file: &str) -> Word {
    let lines = file.lines().map(str::trim_ascii);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| [line, "\n"]).collect::<String>().into_bytes()
}

/// The text as `printf %b` reads it.
fn encode(text: &[u8]) -> Word {
    let mut encoded = Word::with_capacity(text.len() * 5 / 4);
    for &byte in text {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'\'' | b'!' | b'\\') {
            encoded.push(byte);
        } else {
            write!(encoded, "\\0{byte:03o}").expect("a Vec takes any write");
        }
    }
    encoded
}

/// A pattern of fnmatch(3) for any shell: not all of them take `[^a]` for `[!a]`.
fn shell_pattern(pattern: &[u8]) -> Word {
    let mut portable = pattern.to_vec();
    let mut index = 0;
    while index < portable.len() {
        match portable[index..] {
            [b'\\', ..] => index += 1,
            [b'[', b'^', ref rest @ ..] if rest.contains(&b']') => portable[index + 1] = b'!',
            _ => {}
        }
        index += 1;
    }
    portable
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;
    use crate::base::bytes::{Bytes, lossy};

    #[test]
    fn the_login_shell_sees_nothing_that_it_would_read_in_its_own_way() {
        let command = Setup::new(b"host").into_command(&["it's! \n\\ é".into()]);
        assert!(command.iter().all(|byte| matches!(byte, b' '..=b'~') && *byte != b'!'));
        assert_eq!(command.iter().filter(|&&byte| byte == b'\'').count(), 4);
    }

    #[test]
    fn the_far_shell_edits_a_list_as_this_host_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut some = |pool: &[&str]| -> Vec<Word> {
            (0..random.usize(..4)).map(|_| pool[random.usize(..pool.len())].into()).collect()
        };
        let (mut setup, mut expected) = (Setup::new(b"host"), Vec::new());
        for name in ["LIST", "MANPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"].repeat(150) {
            let paths = ["/a", "/b", "/c*", "/it's"];
            let remove = some(&["/a", "/b*", "/[^a]", "/[!b]", "/c\\*", "/[c", "*", "$(x)"]);
            let edit = ListEdit { front: some(&paths), back: some(&paths), remove };
            let entries = some(&["/a", "/b", "/c*", "/cd", "", "/d /e", "/f;/a", "/[c"]);
            let before = if entries.is_empty() { None } else { Some(entries.join(&b':')) };

            match &before {
                Some(value) => setup.export(name.as_bytes(), value),
                None => setup.run("unset", &[name.as_bytes()]),
            }
            setup.edit_list(name.as_bytes(), &edit);
            setup.add_line(format!("printf '%s\\n' \"${{{name}-unset}}\"").as_bytes());
            let after = edit.apply(name.as_bytes(), before.as_deref()).unwrap_or("unset".into());
            expected.push((
                lossy(&after),
                format!("{name}={:?} {edit:?}", before.map(|it| lossy(&it))),
            ));
        }
        for shell in ["/bin/sh", "/bin/bash"] {
            let script = OsStr::from_bytes(&setup.text);
            let output = Command::new(shell).env_clear().arg("-c").arg(script).output().unwrap();
            let lines: Vec<String> = output.stdout.fields(b'\n').map(lossy).collect();
            assert_eq!((lossy(&output.stderr), lines.len()), (String::new(), expected.len() + 1));
            for (line, (after, case)) in lines.iter().zip(&expected) {
                assert_eq!(line, after, "{shell}: {case}");
            }
        }
    }
}
