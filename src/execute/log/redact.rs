//! Keeps the values of forwarded variables out of the log, whether the user or the profile forwards
//! them.
//!
//! Only a command's grammar knows which arguments contain such values. This module chooses the
//! grammar, and hides the values that the grammar finds. Where there is doubt, it hides too much.

use std::ops::Range;

use crate::base::bytes::{Bytes, Word, lossy, show};
use crate::grammar::Grammar;
use crate::grammar::secrets::{Secret, hide, value_ranges};
use crate::presets::{KnownLauncher, Preset};
use crate::profile::{Expander, Settings};

/// Hides the values of variables in a command's arguments, using every grammar that the command may
/// have.
pub struct Redactor {
    grammars: Vec<Grammar>,
}

impl Redactor {
    /// Chooses the grammars from the settings. The Plan cannot be used, because a refused call has
    /// none.
    pub fn new(settings: &Settings, command: &[u8], expander: &Expander) -> Self {
        let target = settings.target.as_ref().map(|target| expander.value(target));
        let program = target.as_ref().and_then(|target| target.as_deref().ok());
        let preset = Preset::for_command(settings, command, program.unwrap_or(command));
        let mut grammars = grammars_for(command, preset);
        match target {
            Some(Ok(target)) => grammars.append(&mut grammars_for(&target, preset)),
            // The target cannot be expanded, so it might be any launcher.
            Some(Err(_)) if grammars.is_empty() => {
                let launchers = Preset::all().flat_map(|preset| preset.family().launchers);
                grammars = launchers.map(|launcher| launcher.grammar).collect();
            }
            _ => {}
        }
        Self { grammars }
    }

    /// Returns the words with each value of a variable replaced by `...`.
    pub fn words(&self, words: &[Word]) -> Vec<String> {
        let mut hidden: Vec<Vec<Range<usize>>> = vec![Vec::new(); words.len()];
        for grammar in &self.grammars {
            for index in 0..words.len() {
                if let Some(Secret { position, form }) = grammar.secret_at(words, index)
                    && let Some(word) = words.get(position.index)
                {
                    hidden[position.index].append(&mut value_ranges(word, position.start, form));
                }
            }
        }
        words.iter().zip(hidden).map(|(word, ranges)| lossy(&hide(word, ranges))).collect()
    }
}

/// Hides the same values in an error message, which may quote an option that could not be parsed.
/// `redacted` is the result of `Redactor::words` for `words`.
pub fn in_message(mut message: String, words: &[Word], redacted: &[String]) -> String {
    for (word, redacted) in words.iter().zip(redacted) {
        if word.starts_with(b"-") && lossy(word) != *redacted {
            message =
                message.replace(&show(word).to_string(), &show(redacted.as_bytes()).to_string());
        }
    }
    message
}

/// Returns the grammar of the launcher with this name. If the preset does not say which family's
/// qsub or mpirun it is, returns the grammar of every launcher with the name.
fn grammars_for(program: &[u8], preset: Option<Preset>) -> Vec<Grammar> {
    let name = program.file_name();
    match KnownLauncher::named(name, preset) {
        Some(known) => vec![known.launcher.grammar],
        None => KnownLauncher::all_named(name).map(|known| known.launcher.grammar).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grammar::testing::words;

    /// `S` marks the secret.
    #[test]
    fn each_grammar_points_to_its_values() {
        let cases = [
            ("slurm", "sbatch --export=A=S,B,C=S --exp D=S --wrap X=1"),
            ("slurm", "sbatch --no-such-option --export A=S job"),
            ("slurm", "salloc --export=ALL,A=S"),
            ("gridengine", "qsub -l a=1 -v A=S,B=S -vA=S -adds v A S job"),
            ("pbs", "qsub -l a=1 -v A=S -hVvB=S,C job"),
            ("torque", "qsub job -Ixv A=S"),
            ("lsf", "bsub -R rusage[a=1] -env all,A=S -env=S job"),
            ("mpich", "mpiexec -genv A S -genv A=S -genv=A S --env=A=S -n 1 app B=1"),
            ("mpich", "mpirun_rsh -np 1 host A=S app"),
            ("openmpi", "mpirun -x A=S -xA=S --x=A=S --gmca mca_base_env_list A=S -mca a b=1"),
            ("slurm", "mpiexec -genv A S -x A=S"),
            ("slurm", "squeue --export=A=1"),
        ];
        for (preset, line) in cases {
            let preset = Preset::all().find(|known| known.name() == preset);
            let (command, args) = line.split_once(' ').unwrap();
            let redactor = Redactor { grammars: grammars_for(command.as_bytes(), preset) };
            let redacted = redactor.words(&words(&args.replace('S', "secret"))).join(" ");
            assert_eq!(redacted, args.replace('S', "..."), "{line}");
        }
    }
}
