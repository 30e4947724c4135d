//! `[submit]` and `forward` under sbatch, srun and salloc. The lab has the real clients judge them.

use std::process::Stdio;

use crate::shared::assert_requests;
use crate::support::Site;

fn site(rules: &str) -> Site {
    Site::linked("sbatch srun salloc squeue", &format!("preset = 'slurm'\n{rules}"))
}

#[test]
fn the_constraint_is_merged_with_the_one_that_wins() {
    assert_requests(
        &site("submit.constraint = 's'\nspank_options = { gpu-mode = 'value', trace = 'flag' }"),
        &[
            ("sbatch", "", "--constraint=s"),
            ("sbatch job.sh -C own", "", "--constraint=s job.sh -C own"),
            ("sbatch -HCa -- job.sh", "#SBATCH -C b", "-HCa --constraint=a&s -- job.sh"),
            ("sbatch --constr a job.sh", "", "--constr a --constraint=a&s job.sh"),
            ("sbatch -J -C job.sh", "", "-J -C --constraint=s job.sh"),
            ("sbatch -kC job.sh", "", "-kC --constraint=s job.sh"),
            (
                "sbatch job.sh",
                "#SBATCH -C a\n\n# x\n#SBATCH-C 'b|c'#d",
                "--constraint=b&s|c&s job.sh",
            ),
            ("sbatch job.sh", "#SBATCH -C\n#SBATCH a", "--constraint=a&s job.sh"),
            ("sbatch job.sh", " #SBATCH -C a\ntrue\n#SBATCH -C b", "--constraint=s job.sh"),
            ("sbatch job.sh", "#SBATCH -C a\n#PBS -l proc=b", "--constraint=b&a&s job.sh"),
            ("SBATCH_CONSTRAINT=b sbatch job.sh", "#SBATCH -C a", "--constraint=b&s job.sh"),
            ("SBATCH_CONSTRAINT= sbatch job.sh", "#SBATCH -C a", "--constraint=s job.sh"),
            ("sbatch --wrap '#SBATCH -C a'", "#SBATCH -C b", "--wrap #SBATCH -C a --constraint=s"),
            ("sbatch --prefer a job.sh", "", "--prefer a --constraint=s --prefer=a&s job.sh"),
            ("sbatch --prefer= job.sh", "", "--prefer= --constraint=s --prefer=s job.sh"),
            (
                "sbatch",
                "#SBATCH -C a\n#SBATCH hetjob\n#SBATCH --prefer b",
                "--constraint=a&s --prefer=a&s : --constraint=s --prefer=b&s",
            ),
            (
                "sbatch --gpu-mode job --trace job.sh",
                "",
                "--gpu-mode job --trace --constraint=s job.sh",
            ),
            ("sbatch --new=x job.sh", "", "--new=x --constraint=s job.sh"),
            (
                "sbatch -C a : -C b job.sh",
                "",
                "-C a --constraint=a&s : -C b --constraint=b&s job.sh",
            ),
            (
                "sbatch -H",
                "#SBATCH -C a\n#SBATCH hetjob\n#SBATCH -n1",
                "-H --constraint=a&s : -H --constraint=s",
            ),
            ("SALLOC_CONSTRAINT=a salloc sh -C x", "", "--constraint=a&s sh -C x"),
            (
                "srun -n1 one -C x : -Ca two",
                "",
                "-n1 --constraint=s one -C x : -Ca --constraint=a&s two",
            ),
            ("SLURM_JOB_ID=1 sbatch job.sh", "", "--constraint=s job.sh"),
        ],
    );
}

#[test]
fn what_creates_no_job_or_will_be_rejected_is_left_alone() {
    assert_requests(
        &site("submit = { constraint = 's', licenses.clc = 1, defaults.time = 5 }"),
        &[
            ("squeue -C x", "", "-C x"),
            ("sbatch --help", "", "--help"),
            ("srun -V", "", "-V"),
            ("srun --mpi=list", "", "--mpi=list"),
            ("sbatch -C", "", "-C"),
            ("sbatch missing.sh", "", "missing.sh"),
            ("sbatch job.sh", "#SBATCH stray", "job.sh"),
            ("SLURM_JOB_ID=1 srun -C a app", "", "-C a app"),
            ("SLURM_JOB_ID=1 srun --unknown x app", "", "--unknown x app"),
            ("srun --jobid 1 app", "", "--jobid 1 app"),
            // A step must repeat its job's text, which is the merged one.
            ("SLURM_JOB_ID=1 srun -C a|b app", "", "-C a|b --constraint=a&s|b&s app"),
        ],
    );
}

#[test]
fn help_never_waits_for_input() {
    let site = site("submit.constraint = 's'");
    for words in ["--help", "--version", "--usage", "-V", "--wrap x"] {
        let (reader, _open) = std::io::pipe().unwrap();
        let mut command = site.command(&format!("PROBE_DEAF=1 links/sbatch {words}"));
        site.finish(command.stdin(Stdio::from(reader)), None).ok();
    }
}

#[test]
fn licences_keep_other_requests_and_larger_counts() {
    assert_requests(
        &site("submit.licenses = { clc = 2 }"),
        &[
            ("sbatch", "#SBATCH -L other:3", "--licenses=other:3,clc:2"),
            ("srun -L clc:3 app", "", "-L clc:3 app"),
            ("salloc -Lclc", "", "-Lclc --licenses=clc:2"),
            ("sbatch -n1 : -n2 job.sh", "", "-n1 --licenses=clc:2 : -n2 job.sh"),
        ],
    );
}

#[test]
fn a_default_loses_to_all_that_the_user_asks_for() {
    let all = "--mem=1G --partition=short --requeue --time=7";
    assert_requests(
        &site(
            "submit.defaults = { mem = '1G', partition = '${QUEUE:-short}', \
                requeue = true, time = 7 }",
        ),
        &[
            ("sbatch", "", all),
            ("QUEUE=long salloc", "", "--mem=1G --partition=long --time=7"),
            ("sbatch -t1 --no-req", "#SBATCH -p x --mem-per-cpu 1", "-t1 --no-req"),
            (
                "SBATCH_PARTITION=x SBATCH_NO_REQUEUE=1 sbatch --time-min 30",
                "",
                "--time-min 30 --mem=1G",
            ),
            ("sbatch", "true\n#PBS -q x -l walltime=09:00:00,mem=2gb", "--requeue"),
            ("sbatch", "#BSUB -W 540 -M 5\n#PBS -q ignored", "--partition=short --requeue"),
            ("sbatch -px : -py -t30 --mem 5", "", "-px --requeue : -py -t30 --mem 5"),
            ("sbatch --ignore-pbs", "#PBS -q x", &format!("--ignore-pbs {all}")),
        ],
    );
    let site = site(
        "submit.defaults = { qos = 'a', account = 'b' }\ncommand.srun.submit.defaults.qos = false",
    );
    assert_requests(
        &site,
        &[("sbatch", "", "--account=b --qos=a"), ("srun app", "", "--account=b app")],
    );
}

#[test]
fn forwarded_variables_join_any_export_list() {
    assert_requests(
        &site("forward = ['X', 'UNSET', 'L']\nenv = { X = 'x', L.prepend = '/site' }"),
        &[
            ("sbatch", "", ""),
            ("sbatch --export NONE", "", "--export NONE --export=L,X"),
            ("sbatch", "#SBATCH --export=A,X=own", "--export=A,X=own,L"),
            ("sbatch --export=ALL,L=/own", "", "--export=ALL,L=/own --export=ALL,L=/site:/own"),
            ("SLURM_JOB_ID=1 SLURM_EXPORT_ENV=NONE srun app", "", "--export=L,X app"),
            ("sbatch", "#SBATCH hetjob\n#SBATCH --export=NONE", ""),
            ("salloc", "", ""),
        ],
    );
}

#[test]
fn a_conflict_shows_both_sides_or_keeps_the_users() {
    let rules = "submit = { constraint = '[s|t]', licenses.clc = 1 }";
    let refusing = site(rules);
    refusing
        .run("links/srun -C [a|b] app")
        .refuses("your --constraint '[a|b]' (from the command line) and the site's '[s|t]'");
    refusing.run("links/srun -L a|b app").refuses("'a|b' and the site's 'clc:1'");
    refusing.run("links/srun --spank word app").refuses("--spank is unknown");
    assert_requests(
        &site(&rules.replace(" }", ", on_conflict = 'keep-user' }")),
        &[
            ("srun -C a*2 app", "", "-C a*2 --licenses=clc:1 app"),
            ("srun --spank word app", "", "--spank word app"),
        ],
    );
}

#[test]
fn a_script_that_can_be_read_once_arrives_whole() {
    let site = site("submit.constraint = 's'");
    for size in [0, 100, 65_536, 4 << 20] {
        let script = [&b"#!/bin/sh\n#SBATCH -C a\ntrue \xff"[..], &vec![b'x'; size]].concat();
        site.write_bytes("job.sh", &script);
        for (text, key) in [
            ("cat job.sh | links/sbatch", "stdin"),
            ("links/sbatch <job.sh", "stdin"),
            ("cat job.sh | links/sbatch /dev/stdin", "stdin"),
            ("links/sbatch <(cat job.sh)", "file"),
            ("mkfifo pipe$$; cat job.sh >pipe$$ & links/sbatch pipe$$", "file"),
        ] {
            let seen = site.bash(text).seen();
            assert!(seen.bytes(key) == [&script], "{text} with {size} bytes");
            assert!(seen.args().contains("--constraint=a&s"), "{text}");
        }
    }
    site.bash("links/sbatch </dev/zero").refuses("larger than 64 MiB");
}

#[test]
fn a_long_script_takes_no_more_memory_than_a_short_one() {
    let site = site("submit.constraint = 's'");
    for data in ["data\n".repeat(10 << 20), "x".repeat(50 << 20) + "\n#PBS -l proc=b"] {
        site.write("job.sh", &format!("#!/bin/sh\n#SBATCH -C a\n{data}"));
        let expected = if data.ends_with('b') { "b&a&s" } else { "a&s" };
        for call in ["links/sbatch job.sh", "links/sbatch <job.sh", "cat job.sh | links/sbatch"] {
            let seen = site.bash(&format!("ulimit -v 30000; export PROBE_DEAF=1; {call}")).seen();
            assert!(seen.args().starts_with(&format!("--constraint={expected}")), "{call}");
        }
    }
}

#[test]
fn a_script_on_standard_input_counts_from_where_that_stands() {
    let site = site("submit.constraint = 's'");
    site.write("job.sh", "skipped\n#!/bin/sh\n#SBATCH -C a\n");
    let seen = site.bash("{ read -r line; links/sbatch; } <job.sh").seen();
    assert_eq!(seen.args(), "--constraint=a&s");
    assert_eq!(seen.one("stdin"), "#!/bin/sh\n#SBATCH -C a\n");
}

#[test]
fn a_warning_that_has_nowhere_to_go_stays_out_of_the_script() {
    let site = site("[[rule]]\nwhen = { nodes = 1 }\nwarn = 'Note this.'");
    let script = format!("#!/bin/sh\n{}", "true\n".repeat(1 << 16));
    site.write("job.sh", &script);
    assert!(site.bash("cat job.sh | links/sbatch 2>&-").seen().one("stdin") == script);
}

#[test]
fn a_script_is_found_where_sbatch_finds_it() {
    let site = site("submit.constraint = 's'");
    site.write("work/found.sh", "#!/bin/sh\n#SBATCH -C work\n");
    site.write("tools/found.sh", "#!/bin/sh\n#SBATCH -C path\n");
    assert_requests(
        &site,
        &[
            ("sbatch -D work found.sh", "", "-D work --constraint=work&s found.sh"),
            ("sbatch found.sh", "", "--constraint=path&s found.sh"),
        ],
    );
}
