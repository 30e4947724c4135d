//! Translates the resource list of a `#PBS -l` directive into Slurm options, as sbatch does
//! (sbatch/xlate.c, `_parse_pbs_resource_list`).

use std::fmt::Display;

use crate::base::bytes::{Bytes, Word};

/// One of Slurm's options, as sbatch translates it from another scheduler's.
pub struct TranslatedOption {
    /// Slurm's long name for the option.
    pub name: &'static str,
    pub value: Word,
}

impl TranslatedOption {
    fn new(name: &'static str, value: impl Display) -> Self {
        Self { name, value: value.to_string().into_bytes() }
    }
}

/// A keyword that sbatch recognises in the resource list.
struct Keyword {
    word: &'static str,
    ignores_case: bool,
    /// The character that ends the keyword's value.
    end: u8,
    /// The Slurm option that receives the value unchanged, if there is one.
    option: Option<&'static str>,
}

const fn plain(word: &'static str, option: Option<&'static str>) -> Keyword {
    Keyword { word, ignores_case: false, end: b',', option }
}

/// Describes a keyword of a `select=` chunk, whose parts are separated by colons.
const fn of_chunk(word: &'static str, option: &'static str) -> Keyword {
    Keyword { word, ignores_case: true, end: b':', option: Some(option) }
}

const KEYWORDS: [Keyword; 21] = [
    plain("walltime=", Some("time")),
    plain("cput=", Some("time")),
    plain("pcput=", Some("time")),
    plain("mem=", Some("mem")),
    plain("proc=", Some("constraint")),
    plain("file=", Some("tmp")),
    plain("nice=", Some("nice")),
    plain("nodes=", None),
    plain("arch=", None),
    plain("host=", None),
    plain("opsys=", None),
    plain("other=", None),
    plain("pmem=", None),
    plain("pvmem=", None),
    plain("software=", None),
    plain("vmem=", None),
    Keyword { ignores_case: true, ..plain("naccelerators=", None) },
    Keyword { ignores_case: true, ..plain("accelerator=", None) },
    of_chunk("select=", "nodes"),
    of_chunk("mpiprocs=", "ntasks-per-node"),
    of_chunk("ncpus=", "mincpus"),
];

impl Keyword {
    fn begins(&self, text: &[u8]) -> bool {
        let word = self.word.as_bytes();
        let Some(start) = text.get(..word.len()) else { return false };
        start == word || self.ignores_case && start.eq_ignore_ascii_case(word)
    }
}

/// Returns the Slurm options that sbatch derives from `list`.
///
/// sbatch does not split the list, but tries every keyword at every byte. It therefore finds the
/// memory in `select=1:ncpus=4:mem=4gb`, and a time limit in `max_walltime=5`.
pub fn translate(mut list: &[u8]) -> Vec<TranslatedOption> {
    let (mut translated, mut gpus, mut has_select) = (Vec::new(), 0, false);
    while !list.is_empty() {
        let Some(keyword) = KEYWORDS.iter().find(|keyword| keyword.begins(list)) else {
            list = &list[1..];
            continue;
        };
        let after = &list[keyword.word.len()..];
        let (value, rest) = after.cut(keyword.end).unwrap_or((after, b""));
        list = rest;
        if let Some(name) = keyword.option {
            translated.push(TranslatedOption { name, value: value.to_vec() });
        }
        match keyword.word {
            // sbatch skips the item after `proc=`, such as the mem in `proc=a,mem=1gb`.
            "proc=" => list = list.cut(b',').map_or(b"", |(_, rest)| rest),
            "nodes=" => add_nodes(value, &mut translated),
            "select=" => has_select = true,
            "naccelerators=" => gpus = value.number::<u32>().unwrap_or(0),
            "accelerator=" => {
                let is_true = value.get(..4).is_some_and(|it| it.eq_ignore_ascii_case(b"true"));
                gpus = gpus.max(is_true.into());
                // sbatch also searches this keyword's value for further keywords.
                list = after;
            }
            _ => {}
        }
    }
    translated.extend(cpus_per_task(&translated).filter(|_| has_select));
    if gpus > 0 {
        translated.push(TranslatedOption::new("gres", format_args!("gpu:{gpus}")));
    }
    translated
}

/// Derives `--cpus-per-task` by dividing a chunk's CPUs among its MPI processes.
fn cpus_per_task(translated: &[TranslatedOption]) -> Option<TranslatedOption> {
    let last = |name: &str| translated.iter().rfind(|it| it.name == name)?.value.number::<u32>();
    let (cpus, tasks) = (last("mincpus")?, last("ntasks-per-node")?);
    let each = cpus.checked_div(tasks).filter(|_| cpus > tasks)?;
    Some(TranslatedOption::new("cpus-per-task", each))
}

/// Translates the value of `nodes=`. In `2:ppn=4+1:ppn=2`, sbatch sums the node counts and sums the
/// `ppn` values, which gives 3 nodes and 3 * 6 = 18 tasks. A word other than `ppn=` or `gpus=` is
/// taken as a host name.
fn add_nodes(specification: &[u8], translated: &mut Vec<TranslatedOption>) {
    let (mut nodes, mut per_node, mut hosts) = (0_u64, 0_u64, Vec::new());
    let count = |text: &[u8]| text.number::<u32>().map_or(0, u64::from);
    for part in specification.split(|byte| b":+".contains(byte)) {
        if let Some(gpus) = part.strip_prefix(b"gpus=") {
            translated.push(TranslatedOption { name: "gpus-per-node", value: gpus.to_vec() });
        } else if let Some(tasks) = part.strip_prefix(b"ppn=") {
            per_node += count(tasks);
        } else if part.first().is_some_and(u8::is_ascii_alphabetic) {
            hosts.push(part);
        } else {
            nodes += count(part);
        }
    }
    for (name, count) in [("nodes", nodes), ("ntasks", nodes.max(1).saturating_mul(per_node))] {
        if count > 0 {
            translated.push(TranslatedOption::new(name, count));
        }
    }
    if !hosts.is_empty() {
        translated.push(TranslatedOption { name: "nodelist", value: hosts.join(&b',') });
    }
}
