//! Requests in every spelling that sbatch, srun and salloc have.

use std::fmt::{self, Display};

use fastrand::Rng;

use super::grammar::spell;
use super::pools::{CPUS, FOREIGN_LINES, GPUS, MEMORY, NEWER, NODES, OTHERS, TASKS, VARIABLES};
use crate::some;
use crate::support::Site;

/// The file that `--nodefile` and SLURM_HOSTFILE name.
const HOSTS: &str = "i18v # The one with GPUs.\n\nnvf1,i18v\n";

/// Slurm accepts one of the first beside one of the second, up to that release, but gives the job
/// only a part of what it asked for.
const WITHOUT_CLEAR_SIZE: &[(&[&str], &[&str], u32)] = &[
    (
        &["--ntasks-per-gpu"],
        &[" -n", "--ntasks=", "--ntasks ", "NTASKS", "ppn=", "mpiprocs="],
        2605,
    ),
    (&[" -O"], &["mincpus", "ncpus=", "gpu", "GPU", " -G", "accelerator", "gres"], 2605),
    (&["--exclusive", "--ntasks-per-gpu"], &["gpus-per-n", "accelerator"], 2605),
    (
        &["--ntasks-per-gpu", "gpus-per-task", "GPUS_PER_TASK"],
        &[" -c", "cpus-per-t", "CPUS_PER_T", "mincpus"],
        2205,
    ),
    (&["cpus-per-gpu"], &["tasks-per-n", " srun "], 2205),
    (&["--gpus=", "--gpus ", " -G"], &["tasks-per-n"], 2605),
    (
        &["gpus-per-task", "GPUS_PER_TASK", "tres-per-task"],
        &["gpus-per-n", "--gres", "GRES", "gpus="],
        2411,
    ),
    (&["*2"], &["tasks-per-n", "TASKS_PER_N", "mpiprocs=", "gpus-per-socket"], 2605),
    (&["SLURM_NTASKS="], &["tasks-per-n", "TASKS_PER_N"], 2205),
    (&["HOSTFILE", " -m "], &["sbatch", "salloc"], 2205),
    // 22.05 reads only the first of these variables, and later releases only the second.
    (&["SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK"], &[" srun "], 2605),
];

#[derive(Default)]
pub struct Request {
    pub variables: String,
    pub client: &'static str,
    options: String,
    directives: String,
}

impl Request {
    /// A call of sbatch with these options and nothing else.
    pub fn plain(options: &str) -> Self {
        Self { client: "sbatch", options: options.into(), ..Self::default() }
    }

    pub fn generate(random: &mut Rng, release: u32) -> Self {
        let client = random.choice(["sbatch", "sbatch", "sbatch", "srun", "salloc"]).unwrap();
        Self::generate_for(client, random, release)
    }

    pub fn generate_for(client: &'static str, random: &mut Rng, release: u32) -> Self {
        let mut options = some(random, OTHERS, 3);
        for (pool, most) in [(NODES, 1), (TASKS, 2), (CPUS, 2), (GPUS, 2), (MEMORY, 1)] {
            // Without this, few requests would leave a count to Slurm.
            let most = if random.u8(..3) == 0 { most - 1 } else { most };
            options.extend(some(random, pool, most));
        }
        let newer = random.choice(NEWER).filter(|it| it.0 <= release && random.u8(..4) == 0);
        options.extend(newer.map(|(_, option)| option));
        random.shuffle(&mut options);

        let mut lines = Vec::new();
        if client == "sbatch" {
            let directives = options.drain(random.usize(..=options.len())..);
            lines.extend(directives.map(|option| format!("#SBATCH {option}")));
            let foreign = random.choice(FOREIGN_LINES).filter(|_| random.u8(..4) == 0);
            lines.extend(foreign.map(ToString::to_string));
            random.shuffle(&mut lines);
        } else {
            options.retain(|option| !option.starts_with("-a") && !option.starts_with("--array"));
        }
        let variables = some(random, VARIABLES, 2).join(" ");
        Self {
            variables: spell(&variables, random),
            client,
            options: spell(&options.join(" "), random),
            directives: spell(&lines.join("\n"), random),
        }
    }

    /// Makes the request heterogeneous, by adding a component with these options.
    pub fn add_component(&mut self, options: &str) {
        self.options += &format!(" -H : {options}");
    }

    /// Writes the files that the request names. `commands` are the rest of its script.
    pub fn write_files(&self, site: &Site, commands: &str) {
        site.write("hosts", HOSTS);
        site.script("job.sh", &format!("{}\n{commands}", self.directives));
    }

    /// `more` goes last, and so wins.
    pub fn call(&self, more: &str) -> String {
        format!("{} {} {more} @/job.sh", self.client, self.options)
    }

    /// Whether the request's text has any of these parts.
    pub fn has(&self, parts: &[&str]) -> bool {
        let text = self.to_string();
        parts.iter().any(|part| text.contains(part))
    }

    pub fn has_clear_size(&self, release: u32) -> bool {
        !WITHOUT_CLEAR_SIZE
            .iter()
            .any(|&(one, other, last)| release <= last && self.has(one) && self.has(other))
    }
}

impl Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {:?}", self.variables, self.call(""), self.directives)
    }
}
