//! Requests in every spelling that sbatch, srun and salloc have.

use std::fmt::{self, Display};

use fastrand::Rng;

use crate::some;

/// For the command line and for directives alike. A request draws from each pool.
const NODES: &[&str] = &[
    "-N2",
    "-N 1",
    "--nodes=1-2",
    "--nodes 2-4",
    "--nodes=3",
    "-w i18v",
    "--nodelist=i18v,nvf1",
    "-w i1[4,6]",
];
const TASKS: &[&str] = &[
    "-n1",
    "-n 2",
    "--ntasks=4",
    "--ntasks 6",
    "--ntasks-per-node=2",
    "--tasks-per-node 3",
    "--ntasks-per-n=4",
    "--ntasks-per-gpu=2",
    "--ntasks-per-core=1",
    "--ntasks-per-socket=1",
];
const CPUS: &[&str] = &[
    "-c2",
    "--cpus-per-task=3",
    "--cpus-per-t 4",
    "--cpus-per-gpu=3",
    "--mincpus=6",
    "-O",
    "--exclusive",
    "--sockets-per-node=2",
    "--threads-per-core=1",
    "-B 2:1:1",
];
const GPUS: &[&str] = &[
    "-G1",
    "--gpus=4",
    "--gpus v100:2",
    "--gres=gpu",
    "--gres gpu:2",
    "--gres=gpu:v100",
    "--gres=gpu:v100:3",
    "--gres=gpu:0",
    "--gres=gpu:1,gpu:3",
    "--gres=none",
    "--gpus-per-node=2",
    "--gpus-per-n v100:1",
    "--gpus-per-task=1",
    "--gpus-per-task=v100:2",
    "--gpus-per-socket=1",
];
const MEMORY: &[&str] = &[
    "--mem=600",
    "--mem 2G",
    "--mem=3gb",
    "--mem=1500K",
    "--mem=0",
    "--mem-per-cpu=100",
    "--mem-per-c 1g",
    "--mem-per-gpu=2G",
];
const OTHERS: &[&str] = &[
    "-t 90",
    "-t1:01",
    "--time=1:30:00",
    "--time 2-0",
    "--time=1-2:30",
    "-t 0-0:1:1",
    "-t UNLIMITED",
    "-t 0",
    "--time-min=1",
    "-p gpu",
    "-pmain",
    "--part=long,gpu",
    "-A physics",
    "--acc=common",
    "-q long",
    "--qos normal",
    "-J one",
    "--job-n=two",
    "-D home",
    "--chdir=/tmp",
    "-a 1-10",
    "--array=0-20:4%2",
    "-a1,3,5-7",
    "-a 1-3,2-5",
    "-L other:2",
    "--lic=other",
];
/// Each with the first of the lab's releases that has it.
const NEWER: &[(u32, &str)] = &[
    (2411, "--tres-per-task=cpu=2"),
    (2411, "--tres-per-task=gres/gpu=1"),
    (2411, "--tres-per-task=cpu:3,gres/gpu:v100:2"),
    (2411, "--gres=gres/gpu:2"),
    (2411, "--nodes=2,4"),
    (2411, "-N 2-6:2"),
];
const FOREIGN_LINES: &[&str] = &[
    "#PBS -l walltime=09:00:00",
    "#PBS -l mem=70mb -A physics",
    "#PBS -l nodes=2:ppn=3",
    "#PBS -l select=2:ncpus=4:mpiprocs=2",
    "#PBS -l ncpus=4",
    "#PBS -l nodes=1:ppn=2:gpus=2",
    "#PBS -l nodes=i18v+nvf1",
    "#PBS -l accelerator=true",
    "#PBS -l naccelerators=1",
    "#PBS -q long -N three",
    "#PBS -t 1-4",
    "#BSUB -n 4",
    "#BSUB -W 540",
    "#BSUB -q gpu -J four",
    "#BSUB -M 120000",
    "#BSUB -m 'i18v nvf1' -cwd /tmp",
];
const VARIABLES: &[&str] = &[
    "SBATCH_TIMELIMIT=11",
    "SBATCH_PARTITION=long",
    "SBATCH_ACCOUNT=common",
    "SBATCH_QOS=long",
    "SBATCH_JOB_NAME=five",
    "SBATCH_ARRAY_INX=1-2",
    "SBATCH_MEM_PER_CPU=13",
    "SBATCH_MEM_PER_NODE=1G",
    "SBATCH_GRES=gpu:1",
    "SBATCH_GPUS=2",
    "SBATCH_GPUS_PER_NODE=3",
    "SBATCH_GPUS_PER_TASK=1",
    "SBATCH_CPUS_PER_GPU=2",
    "SBATCH_IGNORE_PBS=1",
    // Each is for another client, or for none.
    "SLURM_NTASKS=3",
    "SLURM_JOB_NUM_NODES=2",
    "SALLOC_PARTITION=gpu",
    "SALLOC_GPUS=2",
    "SALLOC_TIMELIMIT=12",
    "SALLOC_MEM_PER_NODE=2G",
    "SLURM_NNODES=2",
    "SLURM_NTASKS_PER_NODE=2",
    "SLURM_CPUS_PER_TASK=2",
    "SRUN_CPUS_PER_TASK=3",
    "SLURM_GRES=gpu:2",
    "SLURM_PARTITION=long",
    "SLURM_TIMELIMIT=13",
];

/// Slurm accepts one of the first beside one of the second, up to that release, but gives the job
/// only a part of what it asked for.
const WITHOUT_CLEAR_SIZE: &[(&[&str], &[&str], u32)] = &[
    (
        &["--ntasks-per-gpu"],
        &[" -n", "--ntasks=", "--ntasks ", "NTASKS", "ppn=", "mpiprocs="],
        2605,
    ),
    (
        &[" -O"],
        &["mincpus", "ncpus=", "-per-gpu", "PER_GPU", "gpus-per-task", "tres-per-task"],
        2605,
    ),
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
    // 22.05 reads only the first of these variables, and later releases only the second.
    (&["SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK"], &[" srun "], 2605),
];

pub struct Request {
    pub variables: String,
    pub client: &'static str,
    options: String,
    pub script: String,
}

impl Request {
    pub fn generate(random: &mut Rng, release: u32) -> Self {
        let client = random.choice(["sbatch", "sbatch", "sbatch", "srun", "salloc"]).unwrap();
        let mut options = some(random, OTHERS, 3);
        for (pool, most) in [(NODES, 1), (TASKS, 2), (CPUS, 1), (GPUS, 2), (MEMORY, 1)] {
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
        Self {
            variables: some(random, VARIABLES, 2).join(" "),
            client,
            options: options.join(" "),
            script: format!("#!/bin/sh\n{}\nexec sleep 600\n", lines.join("\n")),
        }
    }

    /// `more` goes last, and so wins.
    pub fn call(&self, more: &str) -> String {
        format!("{} {} {more} @/job.sh", self.client, self.options)
    }

    pub fn has_clear_size(&self, release: u32) -> bool {
        let text = self.to_string();
        let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
        !WITHOUT_CLEAR_SIZE
            .iter()
            .any(|&(one, other, last)| release <= last && has(one) && has(other))
    }
}

impl Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {:?}", self.variables, self.call(""), self.script)
    }
}
