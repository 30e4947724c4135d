//! Generated requests go to sbatch directly and through a link. The jobs differ only by the rules.

use fastrand::Rng;

use super::{Record, by_hand, cancel_all, linked, records};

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

fn some(random: &mut Rng, pool: &[&'static str], most: usize) -> Vec<&'static str> {
    (0..random.usize(..=most)).map(|_| pool[random.usize(..pool.len())]).collect()
}

fn script(random: &mut Rng) -> String {
    let mut lines = some(random, LINES, 2).into_iter().map(String::from).collect::<Vec<_>>();
    lines.extend(some(random, OPTIONS, 3).iter().map(|option| format!("#SBATCH {option}")));
    lines.extend((random.u8(..15) == 0).then(|| some(random, REJECTED, 1).concat()));
    lines.extend((random.u8(..5) == 0).then(|| "#SBATCH hetjob".into()));
    random.shuffle(&mut lines);
    format!("#!/bin/sh\n{}\ntrue\n", lines.join("\n"))
}

/// What the rules must make of the job that the direct call gave.
fn with_rules(direct: &[Record]) -> Vec<Record> {
    let has_any = |key: &str, none: &str| {
        direct.iter().any(|record| record.get(key).is_some_and(|value| value != none))
    };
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
            (old == "UNLIMITED" && !has_any("TimeMin", "N/A")).then(|| "00:07:00".into())
        });
        edit("MinMemoryNode", &|old| {
            (old == "0" && !has_any("MinMemoryCPU", "")).then(|| "100M".into())
        });
    }
    expected
}

#[test]
fn generated_requests() {
    let (site, mut random) = (linked("slurm", RULES), Rng::with_seed(2205));
    let (mut accepted, mut heterogeneous) = (0, 0);
    let requests = std::env::var("SBATCH_REQUESTS").map_or(300, |count| count.parse().unwrap());
    for _ in 0..requests {
        let script = script(&mut random);
        site.write("job.sh", &script);
        let segments: Vec<String> = (0..1 + usize::from(random.u8(..8) == 0))
            .map(|_| format!("-H {}", some(&mut random, OPTIONS, 3).join(" ")))
            .collect();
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
            record.remove("TRES");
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
