//! The `#BSUB` and `#PBS` lines that sbatch translates.

use super::directives::{EscapedSpace, split};
use crate::base::bytes::{Bytes, Word};
use crate::launchers::{Unread, getopt};

/// sbatch looks for them until it has passed this many lines that are no comments.
const MOST_OTHER_LINES: usize = 100;
const BSUB_LETTERS: &[u8] = b"c:e:J:m:M:n:o:q:W:x";
const PBS_LETTERS: &[u8] = b"a:A:c:C:d:e:hIj:J:k:l:m:M:N:o:p:q:r:S:t:u:v:VW:w:z";

#[derive(Default)]
pub struct Foreign {
    pub prefix: &'static str,
    /// Slurm's name for each option, and its value as written.
    pub given: Vec<(&'static str, Word)>,
}

pub fn read(script: &[u8]) -> Result<Foreign, Unread> {
    let (mut lsf, mut pbs) = (Vec::new(), Vec::new());
    let mut other_lines = 0;
    for line in script.fields(b'\n') {
        lsf.extend(line.strip_prefix(b"#BSUB"));
        pbs.extend(line.strip_prefix(b"#PBS"));
        other_lines += usize::from(!line.starts_with(b"#"));
        if other_lines > MOST_OTHER_LINES {
            break;
        }
    }
    match (lsf.as_slice(), pbs.as_slice()) {
        ([], []) => Ok(Foreign::default()),
        ([], lines) => Ok(Foreign { prefix: "#PBS", given: from_pbs(&words(lines)?) }),
        (lines, _) => Ok(Foreign { prefix: "#BSUB", given: from_lsf(words(lines)?) }),
    }
}

fn words(lines: &[&[u8]]) -> Result<Vec<Word>, Unread> {
    let lines = lines.iter().map(|line| Ok(split(line, EscapedSpace::Joins)?.0));
    Ok(lines.collect::<Result<Vec<_>, _>>()?.concat())
}

fn from_lsf(mut words: Vec<Word>) -> Vec<(&'static str, Word)> {
    for word in &mut words {
        match word.as_slice() {
            b"-cwd" => word.truncate(2),
            b"--memory_limit" => *word = b"-M".to_vec(),
            b"--queue_name" => *word = b"-q".to_vec(),
            b"--time" => *word = b"-W".to_vec(),
            _ => {}
        }
    }
    let scan = getopt::scan(&words, BSUB_LETTERS, true);
    let name = |letter| match letter {
        b'J' => Some("job-name"),
        b'M' => Some("mem-per-cpu"),
        b'q' => Some("partition"),
        b'W' => Some("time"),
        _ => None,
    };
    scan.options
        .iter()
        .filter_map(|option| Some((name(option.letter)?, option.value.to_vec())))
        .collect()
}

fn from_pbs(words: &[Word]) -> Vec<(&'static str, Word)> {
    let mut given = Vec::new();
    for option in getopt::scan(words, PBS_LETTERS, true).options {
        let name = match option.letter {
            b'A' => "account",
            b'm' => "mail-type",
            b'M' => "mail-user",
            b'N' => "job-name",
            b'q' => "partition",
            b'v' => "export",
            b'l' => {
                add_resources(option.value, &mut given);
                continue;
            }
            _ => continue,
        };
        given.push((name, option.value.to_vec()));
    }
    given
}

fn add_resources(list: &[u8], given: &mut Vec<(&'static str, Word)>) {
    let mut items = list.fields(b',');
    while let Some(item) = items.next() {
        let Some((resource, value)) = item.cut(b'=') else { continue };
        let name = match resource {
            b"walltime" | b"cput" | b"pcput" => "time",
            b"mem" => "mem",
            b"proc" => {
                // sbatch loses the item behind this one.
                items.next();
                "constraint"
            }
            _ => continue,
        };
        given.push((name, value.to_vec()));
    }
}
