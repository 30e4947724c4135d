//! `submit.defaults` and `submit.set`, on each scheduler.

use crate::shared::assert_requests;
use crate::support::Site;

const SHARED: &str =
    "submit.defaults = { queue = 'q', account = 'a', qos = 'low' }\nsubmit.set.time = '90m'";

fn site(preset: &str, commands: &str, more: &str) -> Site {
    Site::linked(commands, &format!("preset = '{preset}'\n{more}"))
}

#[test]
fn one_text_serves_every_scheduler() {
    assert_requests(
        &site("slurm", "sbatch", SHARED),
        &[(
            "sbatch job.sh",
            "#SBATCH -t 5 -A mine",
            "--time=1:30:00 --qos=low --partition=q job.sh",
        )],
    );
    assert_requests(
        &site("gridengine", "qsub", SHARED),
        &[
            (
                "qsub -soft -q wish job.sh",
                "#$ -A mine",
                "-soft -q wish -hard -l h_rt=1:30:00 job.sh",
            ),
            ("qsub -l q=mine job.sh", "", "-l q=mine -l h_rt=1:30:00 -A a job.sh"),
        ],
    );
    for preset in ["pbs", "torque"] {
        assert_requests(
            &site(preset, "qsub", SHARED),
            &[
                ("qsub job.sh", "#PBS -A mine", "-q q -l walltime=1:30:00 job.sh"),
                (
                    "qsub -l walltime=5,a=b -q mine job.sh",
                    "",
                    "-l walltime=1:30:00,a=b -q mine -A a job.sh",
                ),
            ],
        );
    }
    assert_requests(
        &site("lsf", "bsub", SHARED),
        &[
            ("bsub", "#BSUB -P mine -W 5", "-W 1:30 -q q"),
            ("bsub -W 5 -q mine", "", "-W 1:30 -q mine -P a"),
        ],
    );
}

#[test]
fn memory_goes_where_the_scheduler_takes_it() {
    let memory = "submit.defaults.mem = '4G'";
    assert_requests(
        &site("pbs", "qsub", memory),
        &[
            ("qsub job.sh", "", "-l mem=4gb job.sh"),
            (
                "qsub job.sh",
                "#PBS -l select=2:ncpus=2+1",
                "-l select=2:ncpus=2:mem=4gb+1:mem=4gb job.sh",
            ),
            ("qsub job.sh", "#PBS -l select=1:mem=1gb", "job.sh"),
            ("qsub -l nodes=2 job.sh", "", "-l nodes=2 -l mem=8gb job.sh"),
        ],
    );
    assert_requests(
        &site("gridengine", "qsub", &format!("{memory}\nresource_names.mem = ['mem_free', 'mf']")),
        &[
            ("qsub job.sh", "", "-l mem_free=4G job.sh"),
            ("qsub -pe smp 4 job.sh", "", "-pe smp 4 job.sh"),
            ("qsub job.sh", "#$ -l mf=1G", "job.sh"),
        ],
    );
    assert_requests(
        &site("lsf", "bsub", memory),
        &[
            ("bsub", "#BSUB -R rusage[a=1]", "-R rusage[a=1:mem=4096]"),
            ("bsub -M 100", "", "-M 100"),
        ],
    );
}

#[test]
fn set_beats_a_rival_or_is_a_conflict() {
    let set = "submit.set = { mem = '1G', time = 10, resource.gpu = 1, option.nice = 5 }";
    let site = site("slurm", "sbatch", set);
    assert_requests(
        &site,
        &[(
            "sbatch --mem-per-cpu 9 -G4 --time-min=20 job.sh",
            "#SBATCH --gres=disk:2,gpu:4",
            "--time-min=20 --nice=5 --gres=disk:2,gpu:1 --mem=1G --time=10 --time-min=10 job.sh",
        )],
    );
    site.feed("links/sbatch", "#!/bin/sh\n#SBATCH --mem-per-cpu=9\n")
        .refuses("cannot replace your --mem-per-cpu=9 (from #SBATCH on line 2)");
}

#[test]
fn a_later_layers_default_displaces_its_rival() {
    let profile = "submit.defaults.mem = '1G'\n[[rule]]\nwhen = { tasks = '> 1' }\n\
        submit.defaults.mem-per-cpu = '2G'";
    assert_requests(
        &site("slurm", "sbatch", profile),
        &[
            ("sbatch job.sh", "", "--mem=1G job.sh"),
            ("sbatch -n2 job.sh", "", "-n2 --mem-per-cpu=2G job.sh"),
            ("sbatch -n2 --mem=5 job.sh", "", "-n2 --mem=5 job.sh"),
        ],
    );
}

#[test]
fn a_licence_is_a_floor_under_a_value_of_the_same_name() {
    for (count, words) in [(5, "-l clc=5 job.sh"), (1, "-l clc=2 job.sh")] {
        let site = site(
            "pbs",
            "qsub",
            &format!("submit.licenses.clc = 2\nsubmit.defaults.resource.clc = {count}"),
        );
        assert_requests(&site, &[("qsub job.sh", "", words)]);
    }
}

#[test]
fn a_value_that_would_stop_or_change_every_job_is_an_error() {
    let site = site("slurm", "sbatch", "");
    for (line, cause) in [
        ("defaults.option.ntasks = 1", "would change what users ask for"),
        ("set.option.constraint = 'a'", "use submit.constraint"),
        ("set.option.exclusiv = true", "no scheduler has the option `exclusiv`"),
        ("set.option.hold = 'yes'", "--hold takes no value"),
        ("set.option.begin = true", "--begin takes a value"),
        ("set.resource.gpu = '1,disk:9'", "without a comma"),
        ("set = { queue = 'a', partition = 'b' }", "keep one of the two"),
    ] {
        site.write("profile.toml", &format!("bin = '@/real'\nsubmit.{line}"));
        site.run("links/sbatch --wrap x").refuses(cause).complains("profile.toml:2: ");
    }
}
