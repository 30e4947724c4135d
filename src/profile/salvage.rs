//! `HPCSHIM_BYPASS` is the way out of a broken profile, so it reads on past a fault. It stops only
//! at one that may hide where the program is: after `bim = "/opt/slurm/bin"`, the sbatch on PATH
//! could be another cluster's.

use std::collections::BTreeSet;

use toml::de::DeTable;

use super::file::File;
use super::spelling::is_near;
use crate::base::error::Result;
use crate::base::source::Source;

/// The keys that say where a program is, besides `env.PATH`.
const LOCATING_KEYS: [&str; 4] = ["include", "bin", "target", "remote"];
/// These do so behind a `target`, as in `docker exec slurm squeue`.
const ARGUMENT_KEYS: [&str; 2] = ["args", "args_after"];

#[cold]
pub fn parse<'s>(source: &'s Source, presets: &[&str], command: &str) -> Result<File<'s>> {
    let (file, mut faults) = File::parse_damaged(source, presets);
    if faults.is_empty() {
        return Ok(file);
    }
    // No key can be made out in UTF-16, or in a file that is no text.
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

    let lines = lines_for(source.text(), command);
    let has_target = lines.iter().any(|line| line.words.contains(&"target"));
    for line in lines.iter().filter(|line| line.locates(has_target)) {
        let is_ours = |fault: &usize| *fault == line.number || Some(*fault) == line.header;
        if let Some(place) = fault_lines.iter().position(is_ours) {
            return Err(faults.swap_remove(place));
        }
        // A quote or a bracket that was left open above has swallowed it.
        if !parsed.contains(&line.number) {
            return Err(faults.swap_remove(0));
        }
    }
    Ok(file)
}

/// A line that looks like `KEY = VALUE`, whatever the parser made of it.
struct Line<'t> {
    number: usize,
    /// The line of its `[table]`.
    header: Option<usize>,
    /// Those of the header, and those in front of the line's last `=`.
    words: Vec<&'t str>,
}

impl Line<'_> {
    fn locates(&self, has_target: bool) -> bool {
        let has =
            |keys: &[&str]| self.words.iter().any(|word| keys.iter().any(|key| is_near(word, key)));
        self.words.contains(&"PATH") || has(&LOCATING_KEYS) || has_target && has(&ARGUMENT_KEYS)
    }
}

/// All but those of other commands' tables.
fn lines_for<'t>(text: &'t str, command: &str) -> Vec<Line<'t>> {
    let words_of = |text: &'t str| {
        let is_in_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
        text.split(move |character| !is_in_word(character)).filter(|word| !word.is_empty())
    };
    let (mut lines, mut header, mut header_text) = (Vec::new(), None, "");
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.starts_with('[') {
            (header, header_text) = (Some(number), line.split(']').next().unwrap_or(line));
        } else if !line.starts_with('#') {
            // Without an `=`, as in `bin "/opt"`, the first word is meant as a key.
            let first_word = line.split([' ', '"', '\'']).next().unwrap_or(line);
            let keys = line.rsplit_once('=').map_or(first_word, |(keys, _)| keys);
            let words: Vec<&str> = words_of(header_text).chain(words_of(keys)).collect();
            let is_for_another =
                matches!(words[..], ["command", name, ..] if !command.starts_with(name));
            if words_of(keys).next().is_some() && !is_for_another {
                lines.push(Line { number, header, words });
            }
        }
    }
    lines
}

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
