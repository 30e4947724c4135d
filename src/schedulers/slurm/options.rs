//! The three clients that create a job, which options each has from 22.05 to 26.05, and what each
//! option takes.
//!
//! The table follows common/slurm_opt.c. No release has changed whether an option takes the next
//! word as its value, so one table serves them all.

use crate::base::bytes::{Bytes, Word};
use crate::profile::{Named, Takes};

/// One of Slurm's commands that create a job.
///
/// Each `Launcher` in `mod.rs` has one as its grammar. It implements `JobGrammar` in `parse.rs`
/// and `Semantics` in `semantics.rs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Sbatch,
    Srun,
    Salloc,
}

/// The variable that Slurm sets inside a job.
pub const JOB_ID: &str = "SLURM_JOB_ID";

/// The options that a component inherits from the one before it. They are those that
/// common/slurm_opt.c does not mark `reset_each_pass`.
const INHERITED: &str = "--account --acctg-freq --array --batch --bbf --begin --chdir \
    --cluster-constraint --clusters --comment --container --deadline --delay-boot --dependency \
    --epilog --error --exact --exclude --export --export-file --extra --get-user-env --hold \
    --immediate --input --job-name --kill-on-invalid-dep --mcs-label --mem --mpi --nice --no-kill \
    --no-requeue --open-mode --output --prefer --priority --profile --prolog --propagate --pty \
    --qos --reboot --requeue --reservation --signal --task-epilog --task-prolog --time --time-min \
    --wait-all-nodes --wckey --x11 --container-id --container-type --mem-update --oom-kill-step \
    --overlap --stepmgr --whole";

impl Client {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Srun => "srun",
            Self::Salloc => "salloc",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Sbatch, Self::Srun, Self::Salloc].into_iter().find(|client| client.name() == name)
    }

    /// Returns the prefix of the variables that set this client's options.
    pub fn variable_prefix(self) -> &'static str {
        match self {
            Self::Sbatch => "SBATCH_",
            Self::Srun => "SLURM_",
            Self::Salloc => "SALLOC_",
        }
    }
}

/// Whether the next component inherits this option: in `--time=5 : -n2`, both have five minutes.
pub fn is_inherited(key: &[u8]) -> bool {
    key.is_one_of(INHERITED)
}

/// Whether one of Slurm's own options needs a value, so that an empty one must be written `--key=`.
pub fn needs_value(key: &[u8]) -> bool {
    let is_named = |entry| Some(KnownOption::from_table(entry, Takes::Value).name) == key.get(2..);
    let mut rows = TABLE.iter().filter(|(_, takes, _)| *takes == Takes::Value);
    rows.any(|(.., names)| names.as_bytes().words().any(is_named))
}

/// Returns the key for an option's long name. An option with two names always gets the same key.
pub fn key_of(name: &[u8]) -> Word {
    let name: &[u8] = match name {
        b"tasks-per-node" => b"ntasks-per-node",
        b"ntasks-per-tres" => b"ntasks-per-gpu",
        b"cluster" => b"clusters",
        b"cpu_bind" => b"cpu-bind",
        name => name,
    };
    [b"--", name].concat()
}

const SBATCH: u8 = 1 << Client::Sbatch as u8;
const SRUN: u8 = 1 << Client::Srun as u8;
const SALLOC: u8 = 1 << Client::Salloc as u8;
const ALL: u8 = SBATCH | SRUN | SALLOC;

/// Slurm's options. Each row has a set of clients, what the row's options take, and their names.
///
/// `name/L` means that the option has the short form `-L`. `name*` means that some releases lack
/// it.
const TABLE: [(u8, Takes, &str); 17] = [
    (
        ALL,
        Takes::Value,
        "account/A acctg-freq autocomplete* bb bbf begin/b chdir/D cluster cluster-constraint \
        clusters/M comment constraint/C container container-id* container-type* context \
        core-spec/S cores-per-socket cpu-freq cpus-per-gpu cpus-per-task/c deadline delay-boot \
        dependency/d distribution/m exclude/x extra* extra-node-info/B gid* gpu-bind gpu-freq \
        gpus/G gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint job-name/J \
        licenses/L mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu \
        mem-update* mincpus network nodefile/F nodelist/w nodes/N ntasks/n ntasks-per-core \
        ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres partition/p power* \
        prefer priority profile qos/q reservation resources* segment* signal sockets-per-node \
        switches tasks-per-node thread-spec threads-per-core time/t time-min tmp tres-bind* \
        tres-per-task* uid* wckey",
    ),
    (
        ALL,
        Takes::Nothing,
        "consolidate-segments* contiguous help/h hold/H overcommit/O oversubscribe/s quiet/Q \
        reboot spread-job spread-segments* stepmgr* usage use-min-nodes verbose/v version/V",
    ),
    (ALL, Takes::OptionalValue, "exclusive nice no-kill/k oom-kill-step* resv-ports*"),
    (SBATCH, Takes::Value, "array/a batch export-file* kill-on-invalid-dep wrap"),
    (SBATCH, Takes::Nothing, "external* ignore-pbs no-requeue wait/W"),
    (SBATCH, Takes::OptionalValue, "requeue"),
    (
        SRUN,
        Takes::Value,
        "accel-bind bcast-exclude cpu-bind cpu_bind epilog het-group ignore-signals* jobid mpi \
        msg-timeout pack-group prolog relative/r slurmd-debug task-epilog task-prolog threads/T \
        treewidth* wait/W",
    ),
    (
        SRUN,
        Takes::Nothing,
        "async* debugger-test disable-status/X exact interactive label/l multi-prog no-allocate/Z \
        preserve-env/E quit-on-interrupt unbuffered/u wait-for-children* whole",
    ),
    (
        SRUN,
        Takes::OptionalValue,
        "bcast compress external-launcher* kill-on-bad-exit/K overlap pty send-libs",
    ),
    (SALLOC, Takes::Nothing, "bell no-bell no-shell"),
    (SALLOC, Takes::OptionalValue, "kill-command/K"),
    (SBATCH | SRUN, Takes::Value, "error/e export input/i open-mode output/o"),
    (SBATCH | SRUN, Takes::Nothing, "parsable* test-only"),
    (SBATCH | SRUN, Takes::OptionalValue, "propagate"),
    (SBATCH | SALLOC, Takes::Value, "wait-all-nodes"),
    (SBATCH | SALLOC, Takes::OptionalValue, "get-user-env*"),
    (SALLOC | SRUN, Takes::OptionalValue, "immediate/I x11"),
];

/// The options that one client accepts at one site: Slurm's own, and those of the site's plugins.
///
/// The parsers of the command line and of the directives look up each option here, to learn its
/// full name and whether it takes a value.
#[derive(Clone, Copy)]
pub struct OptionTable<'t> {
    pub client: Client,
    /// The options that SPANK plugins add, from the profile's `spank_options`.
    pub spank: &'t [Named<'t, Takes>],
}

/// An option that was found in an `OptionTable`.
#[derive(Clone, Copy)]
pub struct KnownOption<'t> {
    /// The long name. It is empty for a prefix of several options that all take the same kind of
    /// value, since the rest of the words can then be parsed without knowing which was meant.
    pub name: &'t [u8],
    pub takes: Takes,
    letter: Option<u8>,
    is_in_every_release: bool,
}

/// The result of looking up a long option by its name or by a prefix of it.
pub enum Lookup<'t> {
    Found(KnownOption<'t>),
    Ambiguous,
    Unknown,
}

impl<'t> KnownOption<'t> {
    fn plain(name: &'t [u8], takes: Takes) -> Self {
        Self { name, takes, letter: None, is_in_every_release: true }
    }

    fn from_table(entry: &'t [u8], takes: Takes) -> Self {
        match entry {
            [name @ .., b'/', letter] => Self { letter: Some(*letter), ..Self::plain(name, takes) },
            [name @ .., b'*'] => Self { is_in_every_release: false, ..Self::plain(name, takes) },
            name => Self::plain(name, takes),
        }
    }
}

impl<'t> OptionTable<'t> {
    fn all(self) -> impl Iterator<Item = KnownOption<'t>> {
        let spank =
            self.spank.iter().map(|option| KnownOption::plain(option.name.bytes(), option.value));
        let client = 1 << self.client as u8;
        let rows = TABLE.iter().filter(move |(clients, ..)| clients & client != 0);
        spank.chain(rows.flat_map(|&(_, takes, names)| {
            names.as_bytes().words().map(move |entry| KnownOption::from_table(entry, takes))
        }))
    }

    pub fn short(self, letter: u8) -> Option<KnownOption<'t>> {
        self.all().find(|known| known.letter == Some(letter))
    }

    /// Looks up a long option as getopt_long(3) does. An exact name wins, and otherwise any
    /// unambiguous prefix selects an option.
    pub fn long(self, typed: &[u8]) -> Lookup<'t> {
        if let Some(exact) = self.all().find(|known| known.name == typed) {
            return Lookup::Found(exact);
        }
        let (always, sometimes): (Vec<_>, Vec<_>) = self
            .all()
            .filter(|known| known.name.starts_with(typed))
            .partition(|known| known.is_in_every_release);
        // Options that every release has are preferred. A release that also has one of the other
        // matches rejects the prefix, and then the choice does not matter.
        let matches = if always.is_empty() { &sometimes } else { &always };
        match matches.as_slice() {
            [only] => Lookup::Found(*only),
            // Aliases, such as --cluster and --clusters, are not ambiguous.
            [first, rest @ ..] if rest.iter().all(|known| known.takes == first.takes) => {
                let is_alias = |known: &KnownOption| key_of(known.name) == key_of(first.name);
                Lookup::Found(if rest.iter().all(is_alias) {
                    *first
                } else {
                    KnownOption { name: b"", ..*first }
                })
            }
            _ if always.is_empty() => Lookup::Unknown,
            _ => Lookup::Ambiguous,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_names_an_option_unless_it_names_several() {
        let cases = [
            (Client::Sbatch, "mem", "mem"),
            (Client::Sbatch, "constr", "constraint"),
            (Client::Sbatch, "exp", "export"),
            (Client::Sbatch, "export-f", "export-file"),
            (Client::Sbatch, "clust", ""),
            (Client::Srun, "ntasks-per-n", "ntasks-per-node"),
            (Client::Sbatch, "co", "ambiguous"),
            (Client::Sbatch, "pty", "unknown"),
            (Client::Srun, "pty", "pty"),
        ];
        for (client, typed, expected) in cases {
            let found: &[u8] = match (OptionTable { client, spank: &[] }).long(typed.as_bytes()) {
                Lookup::Found(known) => known.name,
                Lookup::Ambiguous => b"ambiguous",
                Lookup::Unknown => b"unknown",
            };
            assert_eq!(found, expected.as_bytes(), "--{typed}");
        }
    }
}
