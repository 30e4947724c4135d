//! A job's facts, in each scheduler's spellings. The labs hold them against real servers.

use serde_json::{Value, json};

use crate::shared::{assert_facts, job_facts};
use crate::support::{Site, checkout};

const GIB: u64 = 1 << 30;

#[test]
fn slurm() {
    let site = Site::linked("sbatch srun salloc", "preset = 'slurm'");
    let nothing = json!({
        "account": null, "qos": null, "name": null, "queue": null, "time": null, "array": null,
        "nodes": 1, "tasks": 1, "cpus": 1, "gpus": 0, "mem": null, "mem-per-cpu": null,
        "cpus-per-gpu": null, "interactive": false, "option": {}, "resource": {},
    });
    assert_facts(
        &site,
        &[
            ("sbatch job.sh", "", nothing),
            (
                "SBATCH_ACCOUNT=v; sbatch -pa,b job.sh",
                "#SBATCH -A d -J n -q q",
                json!({ "account": "v", "queue": ["a", "b"], "name": "n", "qos": "q" }),
            ),
            ("sbatch -t 1-2", "", json!({ "time": 93_600 })),
            ("sbatch -t0 --mem=0", "", json!({ "time": "unlimited", "mem": "all" })),
            (
                "sbatch -N2 --gres=gpu:v100:2 -c4",
                "",
                json!({ "gpus": 4, "cpus": 8, "cpus-per-gpu": 2, "resource": { "gpu": "2" } }),
            ),
            (
                "sbatch -n3",
                "#SBATCH --gpus-per-task=1",
                json!({ "gpus": 3, "cpus-per-node": null }),
            ),
            ("sbatch -G2 --cpus-per-gpu=6", "", json!({ "gpus": 2, "cpus": 12 })),
            (
                "sbatch -N2 --ntasks-per-node=4 --mem-per-cpu=1G",
                "",
                json!({ "tasks": 8, "mem": 4 * GIB }),
            ),
            ("sbatch -a 1-9:2,20%2 -D /a/b/../c", "", json!({ "array": 6, "workdir": "/a/c" })),
            (
                "sbatch --exclus -L clc",
                "",
                json!({
                "option": { "exclusive": true, "licenses": "clc" },
                "resource": { "clc": "1" },
                }),
            ),
            ("salloc -n2", "", json!({ "interactive": true, "tasks": 2 })),
        ],
    );
    for call in ["SLURM_JOB_ID=1; srun app", "sbatch --help"] {
        assert_eq!(job_facts(&site, call, ""), Value::Null, "{call}");
    }
}

#[test]
fn gridengine() {
    let names = "resource_names = { gpus = 'gpu', mem = ['mem_free', 'mf'] }";
    let site = Site::linked("qsub qrsh", &format!("preset = 'gridengine'\n{names}"));
    assert_facts(
        &site,
        &[
            (
                "qsub -cwd -q a@host,b job.sh",
                "#$ -q c -A x",
                json!({ "queue": ["a", "b"], "account": "x" }),
            ),
            (
                "qsub -pe mpi 4-8 -l mf=2G,gpu=2",
                "",
                json!({ "cpus": 4, "gpus": 2, "mem-per-cpu": 2 * GIB, "mem": 2 * GIB }),
            ),
            ("qsub -l h_rt=1:: -soft -l h_rt=5", "", json!({ "time": 3600 })),
            (
                "qsub -t 1-9:2 -wd /w -l mem_free=1k",
                "",
                json!({ "array": 5, "workdir": "/w", "mem": 1000 }),
            ),
            ("qrsh", "", json!({ "interactive": true })),
        ],
    );
}

#[test]
fn torque() {
    let site = Site::linked("qsub", "preset = 'torque'");
    assert_facts(
        &site,
        &[
            (
                "qsub -l nodes=2:ppn=4:gpus=1+n7 job.sh",
                "",
                json!({ "nodes": 3, "cpus": 9, "gpus": 2 }),
            ),
            ("qsub -l walltime=1:00:00:00 -t 1,5-9%2", "", json!({ "time": 86_400, "array": 6 })),
            (
                "qsub -l nodes=2:ppn=2",
                "#PBS -l pmem=1gb",
                json!({ "mem": 2 * GIB, "mem-per-cpu": GIB }),
            ),
            ("qsub -l nodes=2,mem=4gb -q q@server", "", json!({ "mem": 2 * GIB, "queue": ["q"] })),
            (
                "qsub -I -l procs=6",
                "",
                json!({ "interactive": true, "tasks": 6, "cpus-per-node": null }),
            ),
        ],
    );
}

#[test]
fn lsf() {
    let site = Site::linked("bsub", "preset = 'lsf'");
    assert_facts(
        &site,
        &[
            (
                "bsub -q 'a b' -P p -W 10:30",
                "",
                json!({ "queue": ["a", "b"], "account": "p", "time": 37_800 }),
            ),
            ("bsub -J 'n[1-9:2,12]%2'", "", json!({ "name": "n", "array": 6 })),
            (
                "bsub -n 8 -gpu num=2",
                "#BSUB -R span[ptile=4]",
                json!({ "nodes": 2, "cpus": 8, "gpus": 4 }),
            ),
            ("bsub -Is -R rusage[mem=2G] sh", "", json!({ "interactive": true, "mem": 2 * GIB })),
        ],
    );
}

#[test]
fn what_openpbs_made_of_each_submission() {
    let site = Site::linked("qsub", "preset = 'pbs'");
    let lines =
        std::fs::read_to_string(checkout().join("tests/recorded/openpbs-submissions.jsonl"))
            .unwrap();
    let cases = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let accepted: Vec<Value> = cases.filter(|case| case["exit"] == 0).collect();
    assert!(accepted.len() > 10);
    for case in accepted {
        let argv: Vec<&str> =
            case["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
        let job = job_facts(
            &site,
            &argv.join(" "),
            case["script"].as_str().unwrap().trim_start_matches("#!/bin/sh\n"),
        );
        let server = &case["qstat"];
        let number = |text: &Value| {
            text.as_str().map(|text| text.trim_end_matches("gb").parse::<u64>().unwrap())
        };
        let seconds = |clock: &str| {
            clock.split(':').fold(0, |sum, part| sum * 60 + part.parse::<u64>().unwrap())
        };
        let nodes = number(&server["nodect"]).unwrap();
        let expected = json!([
            server["Account_Name"],
            server["walltime"].as_str().map(seconds),
            nodes,
            number(&server["ncpus"]),
            number(&server["ngpus"]).unwrap_or(0),
            number(&server["mem"]).map(|total| total * GIB / nodes),
            number(&case["also"]["mpiprocs"]).unwrap_or(nodes),
        ]);
        let found =
            ["account", "time", "nodes", "cpus", "gpus", "mem", "tasks"].map(|fact| &job[fact]);
        assert_eq!(json!(found), expected, "{case}");
        assert_eq!(job["queue"][0].as_str().unwrap_or("workq"), server["queue"], "{case}");
    }
}
