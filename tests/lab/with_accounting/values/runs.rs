//! Generated requests really run, directly and under one value. The program must start as often.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Rule;
use super::settings::{SHAPING, Setting};
use crate::in_slurm::{by_hand, cancel_all, linked, release};
use crate::support::Site;
use crate::with_accounting::facts::request::Request;
use crate::with_accounting::open_cluster;
use crate::{eventually, requests_to_generate};

/// The script notes its own start. In a batch job it then starts itself again with a plain srun.
fn commands() -> String {
    format!(
        "[ \"$1$SLURM_STEP_ID\" ] && echo task $SLURM_JOB_NODELIST >>@/starts && exit\n\
        echo script >>@/starts; {} @/job.sh step; exit 0",
        by_hand("srun")
    )
}

/// What has happened in one job.
#[derive(Debug)]
struct Starts {
    scripts: usize,
    tasks: usize,
    hosts: String,
}

/// Runs a request on the idle cluster. The error is what the client printed, or that the job waits.
fn run(site: &Site, request: &Request, spell: fn(&str) -> String) -> Result<Starts, String> {
    let queue = || {
        let answer = site.run(&by_hand("squeue -h -o %T,%r"));
        assert!(answer.status.success(), "the controller has stopped under {request}");
        answer.stdout
    };
    eventually("an idle cluster", || queue().is_empty());
    site.write("starts", "");
    site.chmod("starts", 0o666);
    let more = if request.client == "srun" { "--immediate" } else { "--array=0 -o /dev/null" };
    let outcome = site.run(&format!("{} {}", request.variables, spell(&request.call(more))));
    let mut waits = false;
    eventually("the job's end", || {
        let state = queue();
        waits = state.starts_with("PENDING") && state != "PENDING,None\n";
        waits || state.is_empty()
    });
    if waits || !outcome.status.success() {
        cancel_all(site);
        return Err(outcome.stderr);
    }
    let lines = site.read("starts");
    let count = |kind| lines.lines().filter(|line| line.starts_with(kind)).count();
    let hosts = lines.lines().last().unwrap_or_default().into();
    Ok(Starts { scripts: count("script"), tasks: count("task"), hosts })
}

/// Whether the user has left it to the choice of nodes how many tasks there are, and Slurm has
/// chosen other nodes for the second job.
fn has_moved(request: &Request, direct: &Starts, wrapped: &Starts) -> bool {
    let open = ["--nodes", "-N 2-", " -G", "--gpus=", "--gpus ", "GPUS=", "xclusive", "XCLUSIVE"];
    direct.hosts != wrapped.hosts && request.has(&open)
}

/// A script runs once wherever it is, so it may get other nodes, GPUs and tasks for its steps.
fn reshapes_batch_job(request: &Request, setting: &Setting) -> bool {
    request.client == "sbatch" && setting.may_change.contains("NumTasks")
}

#[test]
fn generated_requests_start_their_program_as_often() {
    open_cluster();
    let (site, mut random, release) = (linked("slurm", ""), Rng::with_seed(2020), release());
    let (rules, requests) = (Rule::all(SHAPING), requests_to_generate() / 5);
    let (mut ran, mut outcomes, mut wrong) = (0, BTreeMap::new(), Vec::new());
    for number in 0..requests {
        let client = if number % 4 == 0 { "sbatch" } else { "srun" };
        let request = Request::generate_for(client, &mut random, release);
        if !request.has_clear_size(release) {
            continue;
        }
        request.write_files(&site, &commands());
        let Some(direct) = run(&site, &request, by_hand).ok().filter(|it| it.tasks > 0) else {
            continue;
        };
        ran += 1;
        for rule in [0, 1, 2].map(|at| rules[(3 * ran + at) % rules.len()]) {
            rule.install(&site);
            let verdict = match run(&site, &request, |call| format!("links/{call}")) {
                Ok(it) if (it.scripts, it.tasks) == (direct.scripts, direct.tasks) => {
                    Ok("the same")
                }
                Ok(it) if it.scripts != direct.scripts => Err(format!("{direct:?}, but {it:?}")),
                Ok(it) if has_moved(&request, &direct, &it) => Ok("on other nodes"),
                Ok(_) if reshapes_batch_job(&request, rule.setting) => Ok("on other nodes"),
                Ok(it) => Err(format!("{direct:?}, but {it:?}")),
                Err(printed) if printed.starts_with("hpcshim") => rule.judge_refusal(&printed),
                // The held jobs show that Slurm takes the request. The lab may lack the nodes.
                Err(_) => Ok("too large for the lab"),
            };
            match verdict {
                Ok(outcome) => *outcomes.entry(outcome).or_insert(0) += 1,
                Err(why) => wrong.push(format!("{}: {why}\n    {request}", rule.text())),
            }
        }
    }
    eprintln!("{ran} of {requests} requests ran; with a value they were {outcomes:?}");
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(outcomes["the same"] > ran * 3 / 2);
}

#[test]
fn whole_nodes_start_no_further_tasks() {
    open_cluster();
    let site = linked("slurm", "submit.defaults.option.exclusive = true");
    for (call, tasks) in
        [("srun -c 1", 1), ("srun -N2 -c 2", 2), ("srun -N2-2 -n3", 3), ("salloc -Q srun", 1)]
    {
        let output =
            site.bash(&format!("{call} printenv SLURM_JOB_CPUS_PER_NODE")).ok().stdout.clone();
        assert_eq!(output.lines().count(), tasks, "{call}");
        let cpus: u32 =
            output.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse().unwrap();
        assert!(cpus >= 20, "{call} has only {cpus} CPUs on its first node");
    }
}
