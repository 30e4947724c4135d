//! Keeps the values of forwarded variables out of the log, whoever forwards them.

use crate::base::bytes::{Bytes, Word, lossy};
use crate::launchers::variable_list;
use crate::preset::{Grammar, Preset};
use crate::profile::Settings;

const HIDDEN: &[u8] = b"...";

pub struct Redactor {
    grammar: Option<Grammar>,
}

impl Redactor {
    pub fn new(settings: &Settings, command: &[u8]) -> Self {
        Self { grammar: settings.grammar(command) }
    }

    /// Goes by each word's neighbours, not by a full reading: a refused call has none, and hiding
    /// too much does no harm.
    pub fn words(&self, words: &[impl AsRef<[u8]>]) -> Vec<String> {
        let back = |index: usize, steps| {
            index.checked_sub(steps).map_or(&b""[..], |index| words[index].as_ref())
        };
        let redacted = words.iter().enumerate().map(|(index, word)| {
            self.hide(word.as_ref(), back(index, 1), back(index, 2))
                .unwrap_or_else(|| word.as_ref().to_vec())
        });
        redacted.map(|word| lossy(&word)).collect()
    }

    fn hide(&self, word: &[u8], previous: &[u8], before_that: &[u8]) -> Option<Word> {
        let attached = |length: usize| [&word[..length], &hide_list(&word[length..])].concat();
        match self.grammar? {
            Grammar::Slurm(_) => {
                let is_export =
                    |option: &[u8]| option.starts_with(b"--exp") && b"--export".starts_with(option);
                match word.cut(b'=') {
                    Some((option, _)) if is_export(option) => Some(attached(option.len() + 1)),
                    _ => is_export(previous).then(|| hide_list(word)),
                }
            }
            Grammar::Lsf => (previous == b"-env").then(|| hide_list(word)),
            Grammar::Hydra => {
                let is_env = |option: &[u8]| option.is_one_of("-genv -env --genv --env");
                match word.cut(b'=') {
                    _ if is_env(before_that) && !previous.contains(&b'=') => Some(HIDDEN.to_vec()),
                    Some((option, _)) if is_env(option) => Some([option, b"=", HIDDEN].concat()),
                    _ => is_env(previous).then(|| hide_value(word)),
                }
            }
            Grammar::MpirunRsh => Some(hide_value(word)),
            Grammar::OpenMpi => (previous.is_one_of("-x --x mca_base_env_list")
                || word.starts_with(b"-x"))
            .then(|| hide_value(word)),
            grammar => {
                // PBS lets -v end a bundle of flags, and have its value attached.
                let bundle = |word: &[u8]| {
                    let flags = word
                        .strip_prefix(b"-")?
                        .iter()
                        .take_while(|flag| b"fhIVXzxnE".contains(flag))
                        .count();
                    (word.get(flags + 1) == Some(&b'v')).then_some(flags + 2)
                };
                match bundle(word) {
                    _ if bundle(previous) == Some(previous.len()) => Some(hide_list(word)),
                    Some(length) if grammar.family() != Preset::GridEngine => {
                        Some(attached(length))
                    }
                    _ => None,
                }
            }
        }
    }
}

fn hide_value(word: &[u8]) -> Word {
    word.cut(b'=').map_or_else(|| word.to_vec(), |(name, _)| [name, b"=", HIDDEN].concat())
}

fn hide_list(list: &[u8]) -> Word {
    variable_list::split(list).into_iter().map(hide_value).collect::<Vec<_>>().join(&b',')
}
