//! What sbatch makes of the list in `#PBS -l` (sbatch/xlate.c, `_parse_pbs_resource_list`).

use super::translated::Translated;
use crate::base::bytes::Bytes;

/// A word that sbatch knows in the list.
struct Keyword {
    word: &'static str,
    ignores_case: bool,
    /// What ends its value.
    end: u8,
    /// Slurm's option, if the value goes to one as it is.
    option: Option<&'static str>,
}

const fn plain(word: &'static str, option: Option<&'static str>) -> Keyword {
    Keyword { word, ignores_case: false, end: b',', option }
}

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

/// sbatch does not split the list. It tries each keyword at each byte, so it finds the memory in
/// `select=1:ncpus=4:mem=4gb`, and a time in `max_walltime=5`.
pub fn translate(mut list: &[u8]) -> Vec<Translated> {
    let (mut given, mut gpus, mut has_select) = (Vec::new(), 0, false);
    while !list.is_empty() {
        let Some(keyword) = KEYWORDS.iter().find(|keyword| keyword.begins(list)) else {
            list = &list[1..];
            continue;
        };
        let behind = &list[keyword.word.len()..];
        let (value, rest) = behind.cut(keyword.end).unwrap_or((behind, b""));
        list = rest;
        if let Some(name) = keyword.option {
            given.push(Translated { name, value: value.to_vec() });
        }
        match keyword.word {
            // In `proc=a,mem=1gb` it skips the mem.
            "proc=" => list = list.cut(b',').map_or(b"", |(_, rest)| rest),
            "nodes=" => add_nodes(value, &mut given),
            "select=" => has_select = true,
            "naccelerators=" => gpus = value.number::<u32>().unwrap_or(0),
            "accelerator=" => {
                let is_true = value.get(..4).is_some_and(|it| it.eq_ignore_ascii_case(b"true"));
                gpus = gpus.max(is_true.into());
                // It looks for keywords in this value too.
                list = behind;
            }
            _ => {}
        }
    }
    given.extend(cpus_per_task(&given).filter(|_| has_select));
    if gpus > 0 {
        given.push(Translated::new("gres", format_args!("gpu:{gpus}")));
    }
    given
}

/// A chunk's CPUs are shared out among its processes.
fn cpus_per_task(given: &[Translated]) -> Option<Translated> {
    let last = |name: &str| given.iter().rfind(|it| it.name == name)?.value.number::<u32>();
    let (cpus, tasks) = (last("mincpus")?, last("ntasks-per-node")?);
    let each = cpus.checked_div(tasks).filter(|_| cpus > tasks)?;
    Some(Translated::new("cpus-per-task", each))
}

/// In `2:ppn=4+1:ppn=2` the counts add up, and so do the `ppn`s, which makes 3 nodes and 18 tasks.
/// Any other word is taken for a host's name.
fn add_nodes(specification: &[u8], given: &mut Vec<Translated>) {
    let (mut nodes, mut per_node, mut hosts) = (0_u64, 0_u64, Vec::new());
    let count = |text: &[u8]| text.number::<u32>().map_or(0, u64::from);
    for part in specification.split(|byte| b":+".contains(byte)) {
        if let Some(gpus) = part.strip_prefix(b"gpus=") {
            given.push(Translated { name: "gpus-per-node", value: gpus.to_vec() });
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
            given.push(Translated::new(name, count));
        }
    }
    if !hosts.is_empty() {
        given.push(Translated { name: "nodelist", value: hosts.join(&b',') });
    }
}
