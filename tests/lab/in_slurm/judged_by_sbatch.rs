//! Generated requests go to sbatch directly and through a link. The jobs differ only by the rules.

use fastrand::Rng;

use super::{Record, by_hand, cancel_all, linked, records, release};
use crate::{requests_to_generate, some};

const RULES: &str = "[submit]\nconstraint = 'intel18|nvf'\nlicenses.clcgridworker = 1\n\
    defaults = { time = 7, mem = 100, account = 'site' }";

/// For the command line and for directives alike.
const OPTIONS: &[&str] = &[
    "-C v100",
    "-Cintel18",
    "--constraint='v100|amr'",
    "--constraint nvf",
    "--cons=v100,nvf",
    "-OC \"v100\"",
    "-kC",
    "--prefer=v100",
    "-L other",
    "-Lclcgridworker:2",
    "--lic 'other:2;clcgridworker'",
    "--l=other:3",
    "-t 30",
    "--time=1:00:00",
    "--time-min 20",
    "--time-m=9",
    "--mem 50",
    "--mem=60",
    "--mem-per-cpu=10",
    "--mem-per-c 11",
    "-A own",
    "--acc=mine",
    "-J -C",
    "--job-name --mem",
    "--comment '-L x'",
    "--exclusive",
    "--nice",
    "--nice=5",
    "-n2",
    "-N 1",
    "-sv",
    "--no-requeue",
    "--ignore-pbs",
    "--export NONE",
    "-D .",
];
/// The same, each with the first of the lab's releases that has it.
const NEWER_OPTIONS: &[(u32, &str)] =
    &[(2411, "-J two\\ words"), (2605, "--resources=clcgridworker:1"), (2605, "--reso other:2")];
const LINES: &[&str] = &[
    "",
    "# note",
    " #SBATCH -C amr",
    "#sbatch -C amr",
    "true",
    "#SBATCH-Cnvf",
    "#SBATCH -C v100#x -t 3",
    "#SBATCH -C\n#SBATCH nvf",
    "#SBATCH \"\" -C amr",
    "#SBATCH -C v\\100",
    "#SBATCH -J 'a b' -t 4 # -A not",
    "#SBATCH\t-A\ttab",
    "#SLURM -t 5",
    "#PBS -l walltime=09:00:00",
    "#PBS -l mem=70mb -A pbs",
    "#PBS -l proc=v100",
    "#PBS -l select=1:ncpus=4:mem=4gb",
    "#PBS -l select=1:ncpus=2:walltime=0:05:00",
    "#PBS -l nodes=1:ppn=2:mem=1gb",
    "#PBS -l pmem=1gb,max_walltime=360",
    "#PBS -l proc=v100,mem=70mb,cput=480",
    "#PBS -l\n#PBS mem=80mb",
    "#PBS --res=walltime=600 --acc long",
    "#PBS -zAbundled -N -l",
    "#BSUB --time=44 -J -M",
    "#BSUB -cwd . -xM 14",
    "#BSUB -W 540",
    "#BSUB -M 12",
];
const REJECTED: &[&str] = &[
    "#SBATCH stray",
    "#SBATCH -J 'open",
    "#SBATCH -C (v100",
    "#SBATCH -L other:x",
    "#SBATCH --no-such=1",
    "#SBATCH -t 1\r",
];
const VARIABLES: &[&str] = &[
    "SBATCH_CONSTRAINT=v100",
    "SBATCH_CONSTRAINT=",
    "SBATCH_TIMELIMIT=11",
    "SBATCH_ACCOUNT=variable",
    "SBATCH_MEM_PER_CPU=13",
    "SBATCH_IGNORE_PBS=1",
];
const ENDINGS: &[&str] =
    &["job.sh", "job.sh -C amr --mem 1", "-- ./job.sh", "", "", "--wrap 'true -C amr'"];

fn script(random: &mut Rng, options: &[&'static str]) -> String {
    let mut lines = some(random, LINES, 2).into_iter().map(String::from).collect::<Vec<_>>();
    lines.extend(some(random, options, 3).iter().map(|option| format!("#SBATCH {option}")));
    lines.extend((random.u8(..15) == 0).then(|| some(random, REJECTED, 1).concat()));
    lines.extend((random.u8(..5) == 0).then(|| "#SBATCH hetjob".into()));
    random.shuffle(&mut lines);
    format!("#!/bin/sh\n{}\ntrue\n", lines.join("\n"))
}

/// What the rules must make of the job that the direct call gave.
fn with_rules(direct: &[Record]) -> Vec<Record> {
    // A default would be handed on to a component that has a rival, and no value of its own.
    let has_open_time_min =
        direct.iter().any(|it| it["TimeMin"] != "N/A" && it["TimeLimit"] == "UNLIMITED");
    let has_memory_per_cpu = direct.iter().any(|it| it.contains_key("MinMemoryCPU"));
    let mut expected = direct.to_vec();
    for (component, record) in expected.iter_mut().enumerate() {
        let merged = |user: &str| {
            user.split('|')
                .map(|choice| choice.replace(',', "&") + "&(intel18|nvf)")
                .collect::<Vec<_>>()
                .join("|")
        };
        let mut edit = |key: &str, new: &dyn Fn(&str) -> Option<String>| {
            if let Some(value) = new(record.get(key).map_or("(null)", String::as_str)) {
                record.insert(key.into(), value);
            }
        };
        edit("Features", &|old| {
            Some(if ["(null)", ""].contains(&old) { "intel18|nvf".into() } else { merged(old) })
        });
        edit("Prefer", &|old| (old != "(null)").then(|| merged(old)));
        edit("Licenses", &|old| match old {
            _ if component > 0 || old.contains("clcgridworker") => None,
            "(null)" => Some("clcgridworker:1".into()),
            _ => Some(format!("{old},clcgridworker:1")),
        });
        edit("Account", &|old| (old == "(null)").then(|| "site".into()));
        edit("TimeLimit", &|old| {
            (old == "UNLIMITED" && !has_open_time_min).then(|| "00:07:00".into())
        });
        edit("MinMemoryNode", &|old| (old == "0" && !has_memory_per_cpu).then(|| "100M".into()));
    }
    expected
}

#[test]
fn generated_requests() {
    let (site, mut random) = (linked("slurm", RULES), Rng::with_seed(2205));
    let release = release();
    let newer = NEWER_OPTIONS.iter().filter(|(first, _)| *first <= release);
    let options: Vec<&str> =
        OPTIONS.iter().chain(newer.map(|(_, option)| option)).copied().collect();
    let (mut accepted, mut heterogeneous) = (0, 0);
    let requests = requests_to_generate();
    for _ in 0..requests {
        let script = script(&mut random, &options);
        site.write("job.sh", &script);
        let mut segments: Vec<String> = (0..1 + usize::from(random.u8(..8) == 0))
            .map(|_| format!("-H {}", some(&mut random, &options, 3).join(" ")))
            .collect();
        if release >= 2605 && random.u8(..20) == 0 {
            segments.push("--external -n1".into());
        }
        let words = format!(
            "sbatch --parsable {} {}",
            segments.join(" : "),
            ENDINGS[random.usize(..ENDINGS.len())]
        );
        let variables = some(&mut random, VARIABLES, 1).concat();
        let request = format!("{variables} {words}\n{script}");

        let [direct, wrapped] = [by_hand(&words), format!("links/{words}")]
            .map(|call| site.feed(&format!("{variables} {call}"), &script));
        assert_eq!(
            wrapped.status, direct.status,
            "{request}\n{}\n{}",
            direct.stderr, wrapped.stderr
        );
        if !direct.status.success() {
            assert_eq!(wrapped.stderr.lines().last(), direct.stderr.lines().last(), "{request}");
            continue;
        }
        let [mut expected, mut found] =
            [with_rules(&records(&site, &direct.stdout)), records(&site, &wrapped.stdout)];
        for record in expected.iter_mut().chain(&mut found) {
            // The sum of the resources follows from the other fields.
            record.retain(|key, _| !["TRES", "ReqTRES"].contains(&key.as_str()));
            if let Some(list) = record.get_mut("Licenses") {
                let mut items: Vec<&str> = list.split(',').collect();
                items.sort();
                *list = items.join(",");
            }
            // To prefer what is required anyway is to prefer nothing.
            if record.get("Prefer") == record.get("Features") {
                record.remove("Prefer");
            }
        }
        assert_eq!(found.len(), expected.len(), "{request}");
        for (found, expected) in found.iter().zip(&expected) {
            let keys = found
                .keys()
                .chain(expected.keys())
                .filter(|key| found.get(*key) != expected.get(*key));
            let differences: Vec<_> =
                keys.map(|key| (key, found.get(key), expected.get(key))).collect();
            assert!(differences.is_empty(), "{request}\n{differences:?}");
        }
        let [theirs, ours] = [direct, wrapped].map(|call| {
            site.run(&by_hand(&format!("scontrol write batch_script {} -", call.stdout))).stdout
        });
        assert!(ours == theirs && ours.starts_with("#!"), "{request}");
        accepted += 1;
        heterogeneous += usize::from(found.len() > 1);
    }
    cancel_all(&site);
    eprintln!(
        "{accepted} of {requests} requests were accepted, {heterogeneous} of them heterogeneous"
    );
    assert!(accepted * 2 > requests && heterogeneous > 0);
}
