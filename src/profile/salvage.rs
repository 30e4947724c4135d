//! Parses a broken profile leniently for `HPCSHIM_BYPASS`, which must work despite errors.
//!
//! An error is fatal only if it may hide the location of the real program. After the typo
//! `bim = "/opt/slurm/bin"`, for example, the sbatch on PATH could belong to another cluster.

use std::collections::BTreeSet;

use toml::de::DeTable;

use super::file::File;
use super::spelling::is_near;
use crate::base::error::Result;
use crate::base::source::Source;

/// The keys that determine where the program is. `env.PATH` does too, and is checked separately.
const LOCATING_KEYS: [&str; 4] = ["include", "bin", "target", "remote"];
/// The keys that also help to locate the program when `target` is set, as in
/// `docker exec slurm squeue`.
const ARGUMENT_KEYS: [&str; 2] = ["args", "args_after"];

/// Parses `source`, ignoring every error that cannot affect which program `command` runs.
#[cold]
pub fn parse<'s>(source: &'s Source, presets: &[&str], command: &str) -> Result<File<'s>> {
    let (file, mut faults) = File::parse_damaged(source, presets);
    if faults.is_empty() {
        return Ok(file);
    }
    // A NUL suggests UTF-16 or a binary file, in which no key can be recognised.
    if source.text().contains('\0') {
        return Err(faults.swap_remove(0));
    }
    let line_at = |offset| source.origin(offset).line();
    let fault_lines: Vec<usize> = faults
        .iter()
        .map(|fault| line_at(fault.details().place.as_ref().map_or(0, |place| place.offset)))
        .collect();
    let mut parsed = BTreeSet::new();
    add_lines_of_keys(&file.root, source, &mut parsed);

    let lines = assignment_lines(source.text(), command);
    let has_target = lines.iter().any(|line| line.words.contains(&"target"));
    for line in lines.iter().filter(|line| line.may_locate_program(has_target)) {
        let is_ours = |fault: &usize| *fault == line.number || Some(*fault) == line.header;
        if let Some(place) = fault_lines.iter().position(is_ours) {
            return Err(faults.swap_remove(place));
        }
        // The parser saw no key on this line, so an unclosed quote or bracket above it has consumed
        // it.
        if !parsed.contains(&line.number) {
            return Err(faults.swap_remove(0));
        }
    }
    Ok(file)
}

/// A line that looks like `KEY = VALUE`, whether or not the TOML parser accepted it.
struct AssignmentLine<'t> {
    number: usize,
    /// The line number of the `[table]` header that this line is under.
    header: Option<usize>,
    /// The words of that header, followed by the words before the line's last `=`.
    words: Vec<&'t str>,
}

impl AssignmentLine<'_> {
    /// Returns whether the line may set a key that locates the program, even a misspelled one.
    fn may_locate_program(&self, has_target: bool) -> bool {
        let has =
            |keys: &[&str]| self.words.iter().any(|word| keys.iter().any(|key| is_near(word, key)));
        self.words.contains(&"PATH") || has(&LOCATING_KEYS) || has_target && has(&ARGUMENT_KEYS)
    }
}

/// Returns the lines of `text` that look like assignments, except those for commands other than
/// `command`.
fn assignment_lines<'t>(text: &'t str, command: &str) -> Vec<AssignmentLine<'t>> {
    let words_of = |text: &'t str| {
        let is_in_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
        text.split(move |character| !is_in_word(character)).filter(|word| !word.is_empty())
    };
    let (mut lines, mut header, mut header_text) = (Vec::new(), None, "");
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.starts_with('[') {
            (header, header_text) = (Some(number), line.split(']').next().unwrap_or(line));
        } else if !line.starts_with('#') {
            // In a line without `=`, such as `bin "/opt"`, assume that the first word is the key.
            let first_word = line.split([' ', '"', '\'']).next().unwrap_or(line);
            let keys = line.rsplit_once('=').map_or(first_word, |(keys, _)| keys);
            let words: Vec<&str> = words_of(header_text).chain(words_of(keys)).collect();
            let is_for_another =
                matches!(words[..], ["command", name, ..] if !command.starts_with(name));
            if words_of(keys).next().is_some() && !is_for_another {
                lines.push(AssignmentLine { number, header, words });
            }
        }
    }
    lines
}

/// Adds to `lines` the line number of every key in `table` and in its nested tables.
fn add_lines_of_keys(table: &DeTable, source: &Source, lines: &mut BTreeSet<usize>) {
    for (key, value) in table {
        lines.insert(source.origin(key.span().start).line());
        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| items);
        for inner in items.iter().filter_map(|item| item.get_ref().as_table()) {
            add_lines_of_keys(inner, source, lines);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fault_that_may_hide_the_program_counts() {
        let harmless = [
            "bin = '/a'\nlibraries.pth = '/b'",
            "presett = 'slurm'",
            "env.A = 'open\nbin = '/a'",
            "bin = '/a'\nsubmit.defaults.time = 1:00:00",
            "bin = '/a'\n[submit\nconstraint = 'a'",
            "bin = [\n'/a',\n]\nenv.A = 1\nenv.A = 2",
            "[command.other]\ntargt = 'x'",
            "command.c.arg = 'x'",
            "[[rule]]\ntarget = 'x'\nwarm = 'x'",
        ];
        let doubtful = [
            "bim = '/a'",
            "bin = 5",
            "bin = '/a",
            "bin '/a'",
            "b\0i\0n\0=\0",
            "[libraries]\nbin = '/a'",
            "[remote]\nhots = 'a'",
            "[comand.c]\ntarget = 'x'",
            "command.c = { target = 'docker', arg = 'exec' }",
            "env.PATH.prepnd = '/a'",
            "env.A = '''open\nbin = '/a'",
        ];
        for (texts, is_usable) in [(&harmless[..], true), (&doubtful, false)] {
            for text in texts {
                let source = Source::new("profile".into(), text.to_string());
                assert_eq!(parse(&source, &[], "c").is_ok(), is_usable, "{text}");
            }
        }
    }
}
