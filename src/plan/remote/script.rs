//! The POSIX shell script that stands in for hpcshim on the far host.
//!
//! The login shell there may be of any family. It only ever sees single-quoted words of printable
//! ASCII without `'` or `!`, which all of them read alike. /bin/sh decodes the script from those.

use std::io::Write;

use crate::base::bytes::{Bytes, Word, assignment, is_identifier, shell_word, show};
use crate::base::list::{self, ListEdit};
use crate::plan::edits::{Action, Edits};
use crate::plan::program::Wanted;

const DECODE: &str = r#"eval "$(printf %b "$1")""#;

pub struct Script {
    text: Word,
    host: String,
}

impl Script {
    pub fn new(host: &[u8]) -> Self {
        Self { text: b"set -f; set --; ".to_vec(), host: show(host).to_string() }
    }

    /// One that takes another's `as_line` from the start of its input, and leaves the rest unread.
    pub fn from_stdin() -> Self {
        let text =
            br#"IFS= read -r hpcshim_line || exit 125; eval "$(printf %b "$hpcshim_line")"; "#;
        Self { text: text.to_vec(), host: String::new() }
    }

    /// Adds a command. Each `{}` in it stands for the next of `words`, which are shell text already.
    fn add(&mut self, command: &str, words: &[&[u8]]) {
        for (index, piece) in command.split("{}").enumerate() {
            self.text.extend(
                piece.as_bytes().iter().chain(words.get(index).copied().unwrap_or_default()),
            );
        }
        self.text.extend(b"; ");
    }

    fn failure(&self, cause: &str, fix: &str, status: u8) -> Word {
        let message =
            shell_word(format!("hpcshim: {cause} on {}. Fix: {fix}", self.host).as_bytes());
        [br#"{ printf "%s\n" "#, &message[..], format!(" >&2; exit {status}; }}").as_bytes()]
            .concat()
    }

    pub fn enter(&mut self, directory: &[u8], is_needed: bool) {
        let cause = format!("the job cannot start in {}, which cannot be entered", show(directory));
        let failure = self.failure(
            &cause,
            "submit from a directory that both hosts have, or set remote.cwd",
            125,
        );
        self.add(
            "cd {} 2>/dev/null || {}",
            &[&shell_word(directory), if is_needed { &failure } else { b":" }],
        );
    }

    pub fn apply(&mut self, edits: &Edits) {
        for (file, at) in &edits.preload_files {
            let failure = self.failure(
                &format!("{at}: cannot preload {}", show(file)),
                "correct the path",
                125,
            );
            let file = shell_word(file);
            self.add("[ -f {} ] && [ -r {} ] || {}", &[&file, &file, &failure]);
        }
        for edit in &edits.list {
            let name = edit.name;
            match &edit.action {
                Action::UnsetMatching => self.add(
                    r#"for hpcshim_name in $(/usr/bin/env); do hpcshim_name=${hpcshim_name%%=*}; case $hpcshim_name in ""|[0-9]*|*[!A-Za-z0-9_]*) ;; {}) unset "$hpcshim_name";; esac; done"#,
                    &[&case_pattern(name)],
                ),
                Action::Set(value) => self.export([(name, value.as_slice())]),
                // A shell cannot have inherited a variable of such a name.
                Action::Default(value) if !is_identifier(name) => self.export([(name, value.as_slice())]),
                Action::List(edit) if !is_identifier(name) => self.export(edit.apply(name, None).as_deref().map(|value| (name, value))),
                Action::Unset if !is_identifier(name) => {}
                Action::Default(value) => self.add(r#"[ "${{}+set}" ] || export {}={}"#, &[name, name, &shell_word(value)]),
                Action::Unset => self.add("unset {}", &[name]),
                Action::List(edit) => self.edit_list(name, edit),
            }
        }
    }

    /// `ListEdit::apply`, on the far host's value.
    fn edit_list(&mut self, name: &[u8], edit: &ListEdit) {
        let added = |entries: &[Word]| {
            let only = ListEdit { front: entries.to_vec(), ..ListEdit::default() }.apply(b"", None);
            only.map_or(b"''".to_vec(), |list| shell_word(&[b":", &list[..]].concat()))
        };
        let back: Vec<Word> =
            edit.back.iter().filter(|entry| !edit.front.contains(entry)).cloned().collect();
        let mut skipped: Vec<Word> = edit
            .front
            .iter()
            .chain(&back)
            .chain(&edit.remove)
            .map(|entry| shell_word(entry))
            .collect();
        skipped.extend(
            edit.remove
                .iter()
                .filter(|entry| list::is_pattern(entry))
                .map(|entry| case_pattern(entry)),
        );
        skipped.extend((list::is_loader_list(name) || skipped.is_empty()).then(|| b"''".to_vec()));

        let old: &[u8] = if name == b"MANPATH" {
            b"${MANPATH-}:"
        } else {
            &[b"${", name, b":+$", name, b":}"].concat()
        };
        let separators = shell_word(&[b':', list::other_separator(name)]);
        self.add(
            "hpcshim_list={}; hpcshim_old={}; IFS={}",
            &[&added(&edit.front), old, &separators],
        );
        self.add(
            "for hpcshim_entry in $hpcshim_old; do case $hpcshim_entry in {}) ;; *) hpcshim_list=$hpcshim_list:$hpcshim_entry;; esac; done; unset IFS",
            &[&skipped.join(&b'|')],
        );
        self.add(
            r#"hpcshim_list=$hpcshim_list{}; if [ "$hpcshim_list" ]; then export {}="${hpcshim_list#:}"; else unset {}; fi"#,
            &[&added(&back), name, name],
        );
    }

    /// Links beside an hpcshim.toml are skipped: on a shared disk they would lead back to ssh.
    pub fn find(&mut self, wanted: &Wanted) {
        let name = shell_word(&wanted.name);
        if wanted.name.contains(&b'/') {
            self.add("hpcshim_program={}", &[&name]);
        } else {
            let mut places: Vec<Word> =
                wanted.directories.iter().map(|directory| shell_word(directory)).collect();
            places.extend(wanted.searches_path.then(|| b"$PATH".to_vec()));
            self.add(
                r#"IFS=:; for hpcshim_dir in {}; do hpcshim_program=${hpcshim_dir:-.}/{}; [ -h "$hpcshim_program" ] && [ -e "$hpcshim_dir/hpcshim.toml" ] || { [ -f "$hpcshim_program" ] && [ -x "$hpcshim_program" ] && break; }; hpcshim_program=; done; unset IFS"#,
                &[&places.join(&b' '), &name],
            );
        }
        let failure = self.failure(
            &format!("{} was not found", show(&wanted.name)),
            "set `bin` to its directory there",
            127,
        );
        self.add(r#"[ -e "$hpcshim_program" ] || {}"#, &[&failure]);
    }

    /// Names that a shell cannot hold, as bash gives exported functions, are collected for env(1).
    pub fn export<'v>(&mut self, variables: impl IntoIterator<Item = (&'v [u8], &'v [u8])>) {
        for (name, value) in variables {
            let command = if is_identifier(name) { "export {}" } else { r#"set -- "$@" {}"# };
            self.add(command, &[&shell_word(&assignment(name, value))]);
        }
    }

    pub fn as_line(&self) -> Word {
        let mut line = encode(&self.text);
        line.push(b'\n');
        line
    }

    /// The command for ssh: this script, and then the program.
    pub fn run(mut self, args: &[Word]) -> Word {
        let args: Vec<Word> = args.iter().map(|arg| shell_word(arg)).collect();
        self.add(
            r#"[ $# = 0 ] || set -- /usr/bin/env -- "$@"; exec "$@" "$hpcshim_program" {}"#,
            &[&args.join(&b' ')],
        );
        [format!("exec /bin/sh -c '{DECODE}' hpcshim '").as_bytes(), &encode(&self.text), b"'"]
            .concat()
    }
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

/// A shell pattern for `case`, in which nothing but its wildcards means anything.
fn case_pattern(pattern: &[u8]) -> Word {
    let mut quoted = b"''".to_vec();
    let mut bytes = pattern.iter();
    while let Some(&byte) = bytes.next() {
        match byte {
            b'*' | b'?' | b'[' | b']' | b'!' | b'-' => quoted.push(byte),
            b'\\' => quoted.extend(single_quoted(bytes.next().copied().unwrap_or(byte))),
            _ if [byte].is_one_of("/ _ . :") || byte.is_ascii_alphanumeric() => quoted.push(byte),
            _ => quoted.extend(single_quoted(byte)),
        }
    }
    quoted
}

fn single_quoted(byte: u8) -> Word {
    if byte == b'\'' { br#""'""#.to_vec() } else { vec![b'\'', byte, b'\''] }
}
