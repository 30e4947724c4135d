//! Translates `#BSUB` and `#PBS` lines into Slurm's options, as sbatch does (sbatch/xlate.c).

use super::directives::{DirectiveLine, EscapedSpace};
use super::mail;
use super::options::key_of;
use super::pbs_resources::{self, TranslatedOption};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::ParseError;
use crate::grammar::getopt::Scan;
use crate::job::{JobOption, ValueSource};

/// Unlike `#SBATCH` lines, foreign directives count after commands too. sbatch stops looking for
/// them once it has passed this many lines that are not comments (`xlate_batch_script`).
pub const MAX_OTHER_LINES: usize = 100;

/// The options of bsub or qsub that sbatch recognises, as it declares them to getopt_long(3).
struct Table {
    /// The short options, in getopt's notation.
    letters: &'static [u8],
    /// The long options. Each entry is `name/L`, where L is the equivalent short option.
    long: &'static str,
}

const BSUB: Table = Table {
    letters: b"c:e:J:m:M:n:o:q:W:x",
    long: "cwd/c error_file/e job_name/J hostname/m memory_limit/M output_file/o queue_name/q \
        time/W exclusive/x",
};
const PBS: Table = Table {
    letters: b"a:A:c:C:d:e:hIj:J:k:l:m:M:N:o:p:q:r:S:t:u:v:VW:w:z",
    // --join takes a value only if it is attached, and sbatch ignores it. So it is listed as the
    // flag -z, which is ignored too.
    long: "start_time/a account/A checkpoint/c working_dir/C error/e hold/h interactive/I join/z \
        job_array/J keep/k resource_list/l mail_options/m mail_user_list/M job_name/N out/o \
        priority/p destination/q rerunable/r script_path/S array/t running_user/u variable_list/v \
        all_env/V attributes/W no_std/z",
};

/// Returns the Slurm options that a script's foreign directives stand for. If a script has both
/// kinds, sbatch reads only the `#BSUB` lines.
pub fn read(script: &[u8]) -> Result<Vec<JobOption>, ParseError> {
    let (mut lsf, mut pbs) = (Vec::new(), Vec::new());
    let mut other_lines = 0;
    for line in script.fields(b'\n') {
        if let Some(directive) = line.strip_prefix(b"#BSUB") {
            lsf.push(directive);
        } else if let Some(directive) = line.strip_prefix(b"#PBS") {
            pbs.push(directive);
        } else if !line.starts_with(b"#") {
            other_lines += 1;
            if other_lines > MAX_OTHER_LINES {
                break;
            }
        }
    }
    let (place, translated) = if lsf.is_empty() {
        ("a #PBS line", from_pbs(words(&pbs)?))
    } else {
        ("a #BSUB line", from_lsf(words(&lsf)?))
    };
    let option = |TranslatedOption { name, value }| {
        JobOption::new(key_of(name.as_bytes()), value, ValueSource::ForeignDirective(place))
    };
    Ok(translated.into_iter().map(option).collect())
}

fn words(lines: &[&[u8]]) -> Result<Vec<Word>, ParseError> {
    let mut words = Vec::new();
    for line in lines {
        words.append(&mut DirectiveLine::split(line, EscapedSpace::Joins)?.words);
    }
    Ok(words)
}

impl Table {
    /// Returns each option's letter and value. Other words are skipped, since sbatch will reject
    /// them.
    fn options(&self, words: &[Word]) -> Vec<(u8, Word)> {
        let (mut options, mut index) = (Vec::new(), 0);
        while let Some(word) = words.get(index) {
            if let Some(long) = word.strip_prefix(b"--") {
                let (name, mut value) =
                    long.cut(b'=').map_or((long, None), |(it, own)| (it, Some(own)));
                index += 1;
                let Some(letter) = self.letter_of(name) else { continue };
                if value.is_none() && self.letters.find(&[letter, b':']).is_some() {
                    value = words.get(index).map(Word::as_slice);
                    index += 1;
                }
                options.push((letter, value.unwrap_or_default().to_vec()));
            } else {
                let mut bundle = Scan::default();
                index = bundle.add_bundle(words, index, self.letters);
                options.extend(bundle.options.iter().map(|it| (it.letter, it.value.to_vec())));
            }
        }
        options
    }

    /// Returns the letter for a long option, which may be abbreviated to any prefix. The first
    /// match is good enough, because sbatch rejects an ambiguous prefix.
    fn letter_of(&self, typed: &[u8]) -> Option<u8> {
        let entry = self.long.as_bytes().words().find(|entry| entry.starts_with(typed))?;
        entry.last().copied()
    }
}

fn from_lsf(mut words: Vec<Word>) -> Vec<TranslatedOption> {
    // sbatch recognises `-cwd` only in every other word, as if each option had a value.
    for word in words.iter_mut().step_by(2).filter(|word| *word == b"-cwd") {
        *word = b"-c".to_vec();
    }
    let mut translated = Vec::new();
    for (letter, mut value) in BSUB.options(&words) {
        let name = match letter {
            b'c' => "chdir",
            b'J' => "job-name",
            b'e' => "error",
            b'o' => "output",
            b'm' => "nodelist",
            b'M' => {
                // A bare number counts kibibytes here.
                if value.last().is_some_and(u8::is_ascii_digit) {
                    value.push(b'K');
                }
                "mem-per-cpu"
            }
            b'x' => "exclusive",
            b'q' => "partition",
            b'W' => "time",
            // sbatch uses the maximum of `-n MIN,MAX`.
            b'n' => {
                if let Some((_, most)) = value.cut(b',') {
                    value = most.to_vec();
                }
                "ntasks"
            }
            _ => continue,
        };
        translated.push(TranslatedOption { name, value });
    }
    translated
}

fn from_pbs(words: Vec<Word>) -> Vec<TranslatedOption> {
    let mut translated = Vec::new();
    for (letter, mut value) in PBS.options(&words) {
        let name = match letter {
            b'a' => "begin",
            b'A' => "account",
            b'd' | b'w' => "chdir",
            b'e' => "error",
            b'h' => "hold",
            b'J' | b't' => "array",
            b'm' => {
                value = mail::from_pbs(&value);
                "mail-type"
            }
            b'M' => "mail-user",
            b'N' => "job-name",
            b'o' => "output",
            b'p' => "nice",
            b'q' => "partition",
            b'v' => "export",
            b'W' if value.to_ascii_lowercase().starts_with(b"depend=") => {
                value.drain(.."depend=".len());
                "dependency"
            }
            b'l' => {
                translated.append(&mut pbs_resources::translate(&value));
                continue;
            }
            _ => continue,
        };
        translated.push(TranslatedOption { name, value });
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::bytes::lossy;

    #[test]
    fn lines_are_translated_as_sbatch_does() {
        let cases = [
            ("#PBS -l select=1:ncpus=4:mem=4gb", "nodes=1 mincpus=4 mem=4gb"),
            (
                "#PBS -l Select=2:mpiprocs=3:walltime=0:05:00",
                "nodes=2 ntasks-per-node=3 time=0:05:00",
            ),
            ("#PBS -l nodes=2:ppn=4:gpus=1", "gpus-per-node=1 nodes=2 ntasks=8"),
            ("#PBS -l nodes=a1+a2:ppn=4", "ntasks=4 nodelist=a1,a2"),
            (
                "#PBS -l select=1:ncpus=9:mpiprocs=2",
                "nodes=1 mincpus=9 ntasks-per-node=2 cpus-per-task=4",
            ),
            ("#PBS -l accelerator=True -l naccelerators=2", "gres=gpu:1 gres=gpu:2"),
            ("#BSUB -M 2048 -M 2G", "mem-per-cpu=2048K mem-per-cpu=2G"),
            ("#PBS -l pmem=1gb,vmem=2gb,max_walltime=5", "time=5"),
            ("#PBS -l proc=a,mem=1gb,cput=3", "constraint=a time=3"),
            (
                "#PBS --dest=q --join --account\nrun\n#PBS a -hN --time",
                "partition=q account=a hold= job-name=--time",
            ),
            ("#PBS -q a\n#BSUB -cwd /x --time=5 -n 2,4", "chdir=/x time=5 ntasks=4"),
        ];
        for (script, expected) in cases {
            let translated = read(script.as_bytes()).unwrap();
            let found: Vec<_> = translated
                .iter()
                .map(|it| format!("{}={}", lossy(&it.key[2..]), lossy(&it.value)))
                .collect();
            assert_eq!(found.join(" "), expected, "{script}");
        }
    }
}
