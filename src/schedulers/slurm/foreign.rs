//! The `#BSUB` and `#PBS` lines that sbatch translates (sbatch/xlate.c).

use super::directives::{EscapedSpace, Line};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::Unread;
use crate::grammar::getopt::{self, Order};

/// Unlike `#SBATCH` lines they count behind commands too, until sbatch has passed this many lines
/// that are no comments (`xlate_batch_script`).
const MOST_OTHER_LINES: usize = 100;
const BSUB_LETTERS: &[u8] = b"c:e:J:m:M:n:o:q:W:x";
const PBS_LETTERS: &[u8] = b"a:A:c:C:d:e:hIj:J:k:l:m:M:N:o:p:q:r:S:t:u:v:VW:w:z";

#[derive(Default)]
pub struct Foreign {
    /// For messages.
    pub place: &'static str,
    pub given: Vec<Translated>,
}

pub struct Translated {
    /// Slurm's name for the option.
    pub name: &'static str,
    /// As it was written.
    pub value: Word,
}

/// A script with both kinds has only its `#BSUB` lines read.
pub fn read(script: &[u8]) -> Result<Foreign, Unread> {
    let (mut lsf, mut pbs) = (Vec::new(), Vec::new());
    let mut other_lines = 0;
    for line in script.fields(b'\n') {
        if let Some(directive) = line.strip_prefix(b"#BSUB") {
            lsf.push(directive);
        } else if let Some(directive) = line.strip_prefix(b"#PBS") {
            pbs.push(directive);
        } else if !line.starts_with(b"#") {
            other_lines += 1;
            if other_lines > MOST_OTHER_LINES {
                break;
            }
        }
    }
    if !lsf.is_empty() {
        Ok(Foreign { place: "a #BSUB line", given: from_lsf(words(&lsf)?) })
    } else if !pbs.is_empty() {
        Ok(Foreign { place: "a #PBS line", given: from_pbs(&words(&pbs)?) })
    } else {
        Ok(Foreign::default())
    }
}

fn words(lines: &[&[u8]]) -> Result<Vec<Word>, Unread> {
    let mut words = Vec::new();
    for line in lines {
        words.append(&mut Line::split(line, EscapedSpace::Joins)?.words);
    }
    Ok(words)
}

fn from_lsf(mut words: Vec<Word>) -> Vec<Translated> {
    for word in &mut words {
        let letter = match word.as_slice() {
            b"-cwd" => b"-c",
            b"--memory_limit" => b"-M",
            b"--queue_name" => b"-q",
            b"--time" => b"-W",
            _ => continue,
        };
        *word = letter.to_vec();
    }
    let mut given = Vec::new();
    for option in getopt::scan(&words, BSUB_LETTERS, Order::Anywhere).options {
        let name = match option.letter {
            b'J' => "job-name",
            b'M' => "mem-per-cpu",
            b'q' => "partition",
            b'W' => "time",
            _ => continue,
        };
        given.push(Translated { name, value: option.value.to_vec() });
    }
    given
}

fn from_pbs(words: &[Word]) -> Vec<Translated> {
    let mut given = Vec::new();
    for option in getopt::scan(words, PBS_LETTERS, Order::Anywhere).options {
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
        given.push(Translated { name, value: option.value.to_vec() });
    }
    given
}

fn add_resources(list: &[u8], given: &mut Vec<Translated>) {
    let mut items = list.fields(b',');
    while let Some(item) = items.next() {
        let Some((resource, value)) = item.cut(b'=') else { continue };
        let name = match resource {
            b"walltime" | b"cput" | b"pcput" => "time",
            b"mem" => "mem",
            b"proc" => {
                // In `proc=a,mem=1gb` sbatch skips the mem (`_parse_pbs_resource_list`).
                items.next();
                "constraint"
            }
            _ => continue,
        };
        given.push(Translated { name, value: value.to_vec() });
    }
}
