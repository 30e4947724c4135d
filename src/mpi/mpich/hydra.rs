//! Hydra, the mpiexec of MPICH, MVAPICH and Intel MPI.
//!
//! `-genv NAME VALUE` reaches every rank, even under `-genvnone` and `-genvlist`.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{
    Form, Grammar, Patch, Read, Rewrite, Scripts, Secret, Spot, Surroundings, Unread, Writer,
};
use crate::job::{Decision, Forwarding, Job, Kind};
use crate::mpi::app_file::AppFile;

/// Every other option takes one value.
const FLAGS: &str = "genvnone genvall envnone envall prepend-rank l profile enable-x disable-x \
    report-bindings debug v verbose print-all-exitcodes print-rank-map skip-launch-node pmi-port \
    enable-auto-cleanup disable-auto-cleanup enable-hostname-propagation \
    disable-hostname-propagation ordered-output nolocal rr check_mpi trace";

pub struct Hydra;

/// One option, with one dash or two.
struct Given<'w> {
    name: &'w [u8],
    /// Attached with `=`, or the next word.
    value: Option<&'w [u8]>,
    /// What `-genv` or `-env` sets.
    variable: Option<Variable>,
    /// The place of its last word.
    last: usize,
}

struct Variable {
    name: Word,
    value: Word,
    spot: Spot,
    /// From `-genv`, which is for all programs.
    is_global: bool,
}

/// What the writing must know of the call as it was read.
struct Layout {
    typed: Vec<Variable>,
    config_file: Option<AppFile>,
    /// For each line of that file.
    in_file: Vec<Vec<Variable>>,
}

impl Grammar for Hydra {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        _: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let typed = read_options(words);
        if words.is_empty()
            || typed.iter().any(|given| given.name.is_one_of("h help version V info"))
        {
            return Err(Unread::NoJob);
        }
        // Only a name that is a word of its own can be replaced.
        let names_file = |given: &&Given| {
            given.name == b"configfile" && given.value == Some(words[given.last].as_slice())
        };
        let config_file =
            typed.iter().rfind(names_file).map(|given| AppFile::read(words, given.last, around));

        let mut job = Job::new(Kind::Ranks);
        job.exports.all = true;
        let typed = add_exports(typed, &mut job);
        let lines = config_file.iter().flat_map(|file| &file.lines);
        let in_file = lines.map(|line| add_exports(read_options(line), &mut job)).collect();
        Ok(Read { job, writer: Box::new(Layout { typed, config_file, in_file }) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        Some(Secret { spot: read_option(words, index)?.variable?.spot, form: Form::Value })
    }
}

/// The options of all programs.
fn read_options(words: &[Word]) -> Vec<Given<'_>> {
    let (mut options, mut index) = (Vec::new(), 0);
    while index < words.len() {
        match read_option(words, index) {
            Some(given) => {
                index = given.last + 1;
                options.push(given);
            }
            // A program, whose arguments end at the next lone colon.
            None => index += words[index..].iter().take_while(|word| *word != b":").count() + 1,
        }
    }
    options
}

fn read_option(words: &[Word], index: usize) -> Option<Given<'_>> {
    let word = &words[index];
    let name = word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?;
    let mut given = Given { name, value: None, variable: None, last: index };
    if let Some((name, attached)) = name.cut(b'=') {
        (given.name, given.value) = (name, Some(attached));
    } else if let Some(next) = words.get(index + 1)
        && !next.starts_with(b"-")
        && !name.is_one_of(FLAGS)
    {
        (given.value, given.last) = (Some(next.as_slice()), index + 1);
    }

    // `-genv A=1`, `-genv A 1`, `-genv=A=1` and `-genv=A 1` are all the same (ui/mpich/utils.c,
    // `genv_fn`).
    if let (b"genv" | b"env", Some(first)) = (given.name, given.value) {
        let (name, value) = match (first.cut(b'='), words.get(given.last + 1)) {
            (Some(both), _) => both,
            (None, Some(next)) => {
                given.last += 1;
                (first, next.as_slice())
            }
            // Hydra rejects a name without a value.
            (None, None) => return Some(given),
        };
        let (spot, is_global) = (Spot::ending(words, given.last, value), given.name == b"genv");
        given.variable =
            Some(Variable { name: name.to_vec(), value: value.to_vec(), spot, is_global });
    }
    Some(given)
}

/// Returns the variables that the options set.
fn add_exports(options: Vec<Given>, job: &mut Job) -> Vec<Variable> {
    let mut variables = Vec::new();
    for given in options {
        if given.name.is_one_of("genvnone genvlist") {
            job.exports.all = false;
        }
        if let (b"genvlist" | b"envlist", Some(list)) = (given.name, given.value) {
            list.fields(b',').for_each(|name| job.exports.add(name));
        }
        if let Some(variable) = given.variable {
            job.exports.values.push((variable.name.clone(), variable.value.clone()));
            variables.push(variable);
        }
    }
    variables
}

impl Writer for Layout {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let forwarding = &decision.forwarding;
        let patch = merge_values(&self.typed, forwarding);
        let mut rewrite = Rewrite { patch, forwarded_by: Some("-genv"), ..Rewrite::default() };
        if let Some(file) = &self.config_file {
            let patches = self.in_file.iter().map(|line| merge_values(line, forwarding)).collect();
            file.rewrite(patches, forwarding, &mut rewrite);
        }
        let given = self.typed.iter().chain(self.in_file.iter().flatten());
        let global: Vec<&Word> = given.filter(|it| it.is_global).map(|it| &it.name).collect();
        for variable in forwarding.missing_from(&global) {
            rewrite.patch.insert(0, [b"-genv", variable.name, &variable.value]);
        }
        rewrite
    }
}

fn merge_values(variables: &[Variable], forwarding: &Forwarding) -> Patch {
    let mut patch = Patch::default();
    for variable in variables {
        if let Some(merged) = forwarding.merged_value(&variable.name, &variable.value) {
            patch.replace(variable.spot, merged);
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::Hydra;
    use crate::grammar::testing::{forward_v, summary, written};

    #[test]
    fn every_spelling_of_a_variable_is_merged() {
        let cases = [
            ("-n 2 app -genv V x", "", "-genv V site -n 2 app -genv V x"),
            ("-genv V x app", "", "-genv V site:x app"),
            ("-genv V=x app", "", "-genv V=site:x app"),
            ("-l --genv=V x app", "", "-l --genv=V site:x app"),
            ("one : -env=V=x two", "", "-genv V site one : -env=V=site:x two"),
            ("-configfile job", "-n 1 app", "-genv V site -configfile job"),
            ("-configfile job", "# note\n-genv V x app", "-configfile <-genv V site:x app>"),
        ];
        for (line, file, expected) in cases {
            assert_eq!(written(&Hydra, line, file, forward_v), expected);
        }
        assert_eq!(summary(&Hydra, "--version", ""), "NoJob");
    }
}
