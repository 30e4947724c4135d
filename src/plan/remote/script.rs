//! Generates the shell script that runs on the remote host. The script consists of the functions in
//! `shell/functions.sh`, followed by calls to them in which every value is quoted.
//!
//! The remote login shell may be of any family, such as csh or fish. It therefore only sees
//! single-quoted words of printable ASCII without `'` or `!`, which all shells parse in the same
//! way. /bin/sh then decodes the script from those words.

use std::io::Write;

use super::limits::{self, Limit};
use crate::base::bytes::{Word, assignment, is_identifier, shell_word, show};
use crate::base::error::Status;
use crate::base::list::{self, ListEdit};
use crate::plan::edits::Edits;
use crate::plan::program::ProgramSearch;
use crate::policy::variables::{Action, Edit};
use crate::profile::Directory;

const FUNCTIONS: &str = include_str!("shell/functions.sh");
const DECODE: &str = include_str!("shell/decode.sh");
const DEPOSIT: &str = include_str!("shell/deposit.sh");
const COLLECT: &str = include_str!("shell/collect.sh");
const READ_SETUP: &str = include_str!("shell/read_setup.sh");

/// A builder for the setup script, which does everything on the remote host up to and including
/// starting the program.
///
/// The planner calls the methods in the order in which the steps must run. Each method only appends
/// shell commands to the script, and executes nothing on this host.
pub struct SetupScript {
    text: Word,
    /// The remote host's name, for error messages.
    host: String,
}

/// Whether the call fails if the working directory cannot be entered.
pub enum DirectoryNeed {
    /// The call fails, because a job would otherwise start in the wrong directory.
    Required,
    IfPossible,
}

impl SetupScript {
    pub fn new(host: &[u8]) -> Self {
        Self { text: without_comments(FUNCTIONS), host: show(host).to_string() }
    }

    /// Arranges for the program to receive SIGHUP when the ssh connection closes.
    pub fn end_with_connection(&mut self) {
        self.add_command("hpcshim_end_with_connection", &[]);
    }

    /// Writes a job script to a temporary file on the remote host. `path` must come from
    /// `scratch::path_for_script`.
    pub fn place_script(&mut self, path: &[u8], text: &[u8]) {
        let message = self.message("the script cannot be written to /tmp", "make room there");
        self.add_command("hpcshim_place_script", &[path, &encode(text), &message]);
    }

    /// Imports the variables that a login shell sets on the remote host.
    pub fn log_in(&mut self) {
        let fix =
            "see that its start-up files neither read input nor end it, or remove remote.login";
        self.add_command(
            "hpcshim_log_in",
            &[&self.message("the login shell gave no environment", fix)],
        );
    }

    pub fn enter(&mut self, directory: &Directory, entering: DirectoryNeed) {
        let (shown_base, base, rest) = match directory {
            Directory::Path(path) => ("", "", path),
            Directory::BelowHome(rest) => ("~", "\"$HOME\"", rest),
        };
        let mut line = [b"hpcshim_enter ", base.as_bytes(), &shell_word(rest)].concat();
        if let DirectoryNeed::Required = entering {
            let cause = format!(
                "the job cannot start in {shown_base}{}, which cannot be entered",
                show(rest)
            );
            let fix = "submit from a directory that both hosts have, or set remote.cwd";
            line.push(b' ');
            line.extend(shell_word(&self.message(&cause, fix)));
        }
        self.add_line(&line);
    }

    /// Checks that the libraries to preload exist, and applies the edits to the environment.
    pub fn apply(&mut self, edits: &Edits) {
        for file in &edits.preload_files {
            let cause = format!("{}: cannot preload {}", file.at, show(&file.word));
            self.add_command(
                "hpcshim_need_file",
                &[&file.word, &self.message(&cause, "correct the path")],
            );
        }
        for edit in &edits.list {
            self.edit(edit);
        }
    }

    fn edit(&mut self, Edit { name, action, .. }: &Edit) {
        // A shell cannot have inherited a variable whose name is not a valid identifier.
        let may_be_set = is_identifier(name);
        match action {
            Action::UnsetMatching => {
                self.add_command("hpcshim_unset_matching", &[&shell_pattern(name)])
            }
            Action::Default(value) if may_be_set => {
                self.add_command("hpcshim_default", &[name, value])
            }
            Action::Set(value) | Action::Default(value) => self.export(name, value),
            Action::Unset if may_be_set => self.add_command("unset", &[name]),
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
        let separator = edit.separator.unwrap_or(b':');
        let other = edit.separator.unwrap_or(list::other_separator(name));
        let (front, back) = edit.additions();
        let joined = |entries: &[&[u8]]| -> Word {
            entries.iter().flat_map(|entry| [&[separator], *entry].concat()).collect()
        };
        let mut args =
            vec![name.to_vec(), vec![separator], vec![other], joined(&front), joined(&back)];
        // Entries that are added must first be removed, by literal match only. The separator serves
        // as a pattern that never matches, because no entry contains it.
        for text in front.iter().chain(&back) {
            args.extend([text.to_vec(), vec![separator]]);
        }
        for text in &edit.remove {
            args.extend([text.clone(), shell_pattern(text)]);
        }
        self.add_command("hpcshim_edit_list", &args.iter().map(Word::as_slice).collect::<Vec<_>>());
    }

    /// Prepends the entries of the colon-separated `list` to the remote value of the variable
    /// `name`.
    pub fn put_in_front(&mut self, name: &[u8], list: &[u8]) {
        let entries = list::entries(name, Some(list)).filter(|entry| !entry.is_empty());
        let front = entries.map(<[u8]>::to_vec).collect();
        self.edit_list(name, &ListEdit { front, ..ListEdit::default() });
    }

    /// Finds the program like `find`, using the PATH that results from `edits`. The original PATH
    /// is then restored for the program itself.
    pub fn find_under(&mut self, edits: &Edits, search: &ProgramSearch) {
        self.add_line(b"hpcshim_path=$PATH");
        self.apply(edits);
        self.find(search);
        self.add_line(b"export PATH=\"$hpcshim_path\"");
    }

    /// Searches for the program in each candidate location in turn. The script fails if none has
    /// it.
    pub fn find(&mut self, search: &ProgramSearch) {
        let name = search.name.as_slice();
        let mut attempts = Vec::new();
        if name.contains(&b'/') {
            attempts.push(command("hpcshim_take", &[name]));
        }
        for directory in &search.directories {
            attempts.push(command("hpcshim_try", &[&[directory, &b"/"[..], name].concat()]));
        }
        if search.searches_path {
            attempts.push(command("hpcshim_try_on_path", &[name]));
        }
        let status = (Status::NotFound as u8).to_string();
        let cause = format!("{} was not found", show(name));
        let message = self.message(&cause, "set `bin` to its directory there");
        attempts.push(command("hpcshim_fail", &[status.as_bytes(), &message]));
        self.add_line(&attempts.join(&b" || "[..]));
    }

    pub fn export(&mut self, name: &[u8], value: &[u8]) {
        if is_identifier(name) {
            self.add_command("export", &[&assignment(name, value)]);
        } else {
            self.add_command("hpcshim_export_other", &[name, &quoted_for_env(name), value]);
        }
    }

    pub fn take_callers_umask(&mut self) {
        self.add_command("umask", &[limits::umask().as_bytes()]);
    }

    pub fn take_callers_limits(&mut self) {
        for Limit { letters, value } in limits::limits() {
            self.add_command("hpcshim_limit", &[letters.as_bytes(), value.as_bytes()]);
        }
    }

    /// Starts the program that `find` has located. This must be the last step.
    pub fn execute(&mut self, args: &[Word]) {
        self.add_command("hpcshim_exec", &args.iter().map(Word::as_slice).collect::<Vec<_>>());
    }

    /// Returns the script encoded as one line, which `command_to_read_line` expects at the start of
    /// its input.
    pub fn as_line(&self) -> Word {
        let mut line = encode(&self.text);
        line.push(b'\n');
        line
    }

    /// Returns the script as plain text, which `command_to_deposit` expects as its whole input.
    pub fn into_text(self) -> Word {
        self.text
    }

    fn add_command(&mut self, function: &str, args: &[&[u8]]) {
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

// The three remote commands that ssh can be given.

/// Returns the command that runs the setup script from the first line of standard input.
pub fn command_to_read_line() -> Word {
    ssh_command(READ_SETUP, b"")
}

/// Returns the command that stores the setup script from standard input under the name `file`.
pub fn command_to_deposit(file: &[u8]) -> Word {
    ssh_command(DEPOSIT, file)
}

/// Returns the command that runs and deletes the setup script stored under the name `file`.
pub fn command_to_collect(file: &[u8]) -> Word {
    ssh_command(COLLECT, file)
}

/// Builds a command that makes any login shell run `script` in /bin/sh. `argument` becomes the
/// script's `$2`. It is not quoted here, so it must not contain special characters.
fn ssh_command(script: &str, argument: &[u8]) -> Word {
    let (decode, script) = (without_comments(DECODE), encode(&without_comments(script)));
    [b"exec /bin/sh -c '", decode.trim_ascii_end(), b"' hpcshim '", &script, b"' ", argument]
        .concat()
}

/// Quotes a variable's name according to the rules of `env -S`.
fn quoted_for_env(name: &[u8]) -> Word {
    let mut quoted = vec![b'\''];
    for &byte in name {
        if matches!(byte, b'\'' | b'\\') {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'\'');
    quoted
}

fn command(function: &str, args: &[&[u8]]) -> Word {
    let mut text = Word::from(function);
    for arg in args {
        text.push(b' ');
        text.extend(shell_word(arg));
    }
    text
}

/// Strips comment lines, blank lines and indentation, because the script is sent with every call.
fn without_comments(file: &str) -> Word {
    let lines = file.lines().map(str::trim_ascii);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| [line, "\n"]).collect::<String>().into_bytes()
}

/// Escapes `text` so that `printf %b` restores it. The result is printable ASCII without `'` or
/// `!`.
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

/// Converts an fnmatch(3) pattern into a portable shell pattern. Not every shell accepts `[^a]`, so
/// it is rewritten as `[!a]`.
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
    use std::process::Command;

    use super::*;
    use crate::base::bytes::{Bytes, lossy};
    use crate::plan::remote::call::unique_name;

    #[test]
    fn the_login_shell_sees_nothing_that_it_would_read_in_its_own_way() {
        let name = unique_name();
        for command in
            [command_to_read_line(), command_to_deposit(&name), command_to_collect(&name)]
        {
            assert!(command.iter().all(|byte| matches!(byte, b' '..=b'~') && *byte != b'!'));
            assert_eq!(command.iter().filter(|&&byte| byte == b'\'').count(), 4);
        }
    }

    #[test]
    fn the_far_shell_edits_a_list_as_this_host_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut some = |pool: &[&str]| -> Vec<Word> {
            (0..random.usize(..4)).map(|_| pool[random.usize(..pool.len())].into()).collect()
        };
        let (mut setup, mut expected) = (SetupScript::new(b"host"), Vec::new());
        for name in ["LIST", "SPACED", "MANPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"].repeat(100) {
            let separator = if name == "SPACED" { Some(b' ') } else { None };
            let paths = ["/a", "/b", "/c*", if separator.is_some() { "/d /e" } else { "/it's" }];
            let remove = some(&["/a", "/b*", "/[^a]", "/[!b]", "/c\\*", "/[c", "*", "$(x)"]);
            let edit = ListEdit { front: some(&paths), back: some(&paths), remove, separator };
            let entries = some(&["/a", "/b", "/c*", "/cd", "", "/d /e", "/f;/a", "/[c"]);
            let before = if entries.is_empty() {
                None
            } else {
                Some(entries.join(&separator.unwrap_or(b':')))
            };

            match &before {
                Some(value) => setup.export(name.as_bytes(), value),
                None => setup.add_command("unset", &[name.as_bytes()]),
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
            let script = crate::base::content::file_of(&setup.text).unwrap();
            let output = Command::new(shell).env_clear().stdin(script).output().unwrap();
            let lines: Vec<String> = output.stdout.fields(b'\n').map(lossy).collect();
            assert_eq!((lossy(&output.stderr), lines.len()), (String::new(), expected.len() + 1));
            for (line, (after, case)) in lines.iter().zip(&expected) {
                assert_eq!(line, after, "{shell}: {case}");
            }
        }
    }
}
