//! Generates the shell script that runs on the remote host. The script consists of the functions in
//! `shell/functions.sh`, `shell/search.sh` and `shell/link_path.sh`, followed by calls to them in
//! which every value is quoted.

use super::hops::{Hops, Include};
use super::limits::{self, Limit};
use super::transport::{encode, without_comments};
use crate::base::bytes::{Word, assignment, is_identifier, shell_word, show};
use crate::base::error::Status;
use crate::base::list::{self, ListEdit};
use crate::grammar::quoting::with_backslashes;
use crate::plan::edits::Edits;
use crate::plan::program::ProgramSearch;
use crate::policy::variables::{Action, Edit};
use crate::profile::Directory;

const FUNCTIONS: &str = include_str!("shell/functions.sh");
const SEARCH: &str = include_str!("shell/search.sh");
const LINK_PATH: &str = include_str!("shell/link_path.sh");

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
        let text = [FUNCTIONS, SEARCH, LINK_PATH].map(without_comments).concat();
        Self { text, host: show(host).to_string() }
    }

    /// Arranges for the program to receive SIGHUP when the ssh connection closes.
    pub fn end_with_connection(&mut self) {
        self.add_command("hpcshim_end_with_connection", &[]);
    }

    /// Writes a job script to a temporary file on the remote host. `path` must come from
    /// `call::path_for_script`.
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

    pub fn enter(&mut self, directory: &Directory, need: DirectoryNeed) {
        let (shown_base, base, rest) = match directory {
            Directory::Path(path) => ("", "", path),
            Directory::BelowHome(rest) => ("~", "\"$HOME\"", rest),
        };
        let mut line = [b"hpcshim_enter ", base.as_bytes(), &shell_word(rest)].concat();
        if let DirectoryNeed::Required = need {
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

    /// Gives the program the caller's PATH. The remote host's entries stay behind the caller's if
    /// `keeps_remote_entries` is set, or if the program is a link to hpcshim. That link and the
    /// real program then keep their precedence, as `shell/link_path.sh` describes.
    pub fn take_callers_path(&mut self, path: &[u8], keeps_remote_entries: bool) {
        self.add_line(b"if [ \"$hpcshim_is_link\" ]; then");
        self.add_command("hpcshim_note_real_directory", &[]);
        self.put_in_front(b"PATH", path);
        self.add_command("hpcshim_restore_precedence", &[]);
        self.add_line(b"else");
        if keeps_remote_entries {
            self.put_in_front(b"PATH", path);
        } else {
            self.export(b"PATH", path);
        }
        self.add_line(b"fi");
    }

    /// Writes the hops into the script. `find` uses them to skip the links whose profiles have been
    /// applied, and `execute` exports them as `HPCSHIM_HOPS`.
    pub fn record_hops(&mut self, hops: &Hops) {
        self.add_line(format!("hpcshim_hops={}", hops.value()).as_bytes());
        self.add_line(b"hpcshim_are_includes_applied() {");
        for Include { parent, is_below_home, path } in &hops.includes {
            let home = if *is_below_home { "\"$HOME\"" } else { "" };
            let start = format!("hpcshim_is_include_applied {parent} {home}");
            self.add_line(&[start.as_bytes(), &shell_word(path), b" &&"].concat());
        }
        self.add_line(b":; }");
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
        let cause = format!("{cause}, except as a link of a profile that has been applied,");
        let of_loop = self.message(&cause, "set `bin` to the real program's directory there");
        attempts.push(command("hpcshim_not_found", &[status.as_bytes(), &message, &of_loop]));
        self.add_line(&attempts.join(&b" || "[..]));
    }

    pub fn export(&mut self, name: &[u8], value: &[u8]) {
        if is_identifier(name) {
            self.add_command("export", &[&assignment(name, value)]);
        } else {
            // A shell cannot set such a variable, so `env -S` does, which has its own quoting.
            let quoted_for_env = [b"'", &with_backslashes(name, b"'")[..], b"'"].concat();
            self.add_command("hpcshim_export_other", &[name, &quoted_for_env, value]);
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
        self.add_command("hpcshim_export_hops", &[]);
        self.add_command("hpcshim_exec", &args.iter().map(Word::as_slice).collect::<Vec<_>>());
    }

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

fn command(function: &str, args: &[&[u8]]) -> Word {
    let mut text = Word::from(function);
    for arg in args {
        text.push(b' ');
        text.extend(shell_word(arg));
    }
    text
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

    #[test]
    fn the_remote_shell_edits_a_list_as_this_host_does() {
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
