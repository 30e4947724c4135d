//! What works inside a job without the links must work with them.

use super::{by_hand, job_output, linked, profile};

#[test]
fn a_step_repeats_the_constraint_that_its_job_really_has() {
    let site = linked("slurm", "submit.constraint = 'v100'");
    site.script("job.sh", "#SBATCH -C intel18|nvf\nsrun -I5 -C 'intel18|nvf' echo ran");
    assert_eq!(job_output(&site, "sbatch --parsable job.sh"), "ran\n");
    assert_eq!(job_output(&site, &by_hand("sbatch --parsable job.sh")), "ran\n");

    let held = site.bash("sbatch --parsable -H job.sh").ok().stdout.trim().to_owned();
    site.write("profile.toml", &(profile("slurm") + "submit.constraint = 'amr'"));
    assert_eq!(job_output(&site, &format!("scontrol release {held}; echo {held}")), "ran\n");
}

#[test]
fn a_job_may_submit_another_that_asks_for_memory_in_another_way() {
    for (default, inner) in [("mem", "--mem-per-cpu=10"), ("mem-per-cpu", "--mem=10")] {
        let site = linked("slurm", &format!("submit.defaults.{default} = 100"));
        site.script("inner.sh", "srun echo ran");
        site.script(
            "outer.sh",
            &format!("sbatch -Q -W -o inner.out {inner} inner.sh; cat inner.out"),
        );
        assert_eq!(job_output(&site, "sbatch --parsable outer.sh"), "ran\n", "{default}");
    }
}

#[test]
fn a_listed_value_reaches_the_job_and_its_step() {
    let site = linked("slurm", "env.FOO = 'site'");
    site.script("job.sh", "printenv FOO; srun printenv FOO");
    assert_eq!(job_output(&site, "sbatch --parsable --export=ALL,FOO=mine job.sh"), "mine\nmine\n");
    assert_eq!(job_output(&site, "sbatch --parsable job.sh"), "site\nsite\n");
    assert_eq!(site.bash("srun -Q --export=ALL,FOO=mine printenv FOO").ok().stdout, "mine\n");

    // With ALL last, sbatch prefers its own environment. A rule that only tests the job has the
    // request parsed, and then the user's value must win as it does in `explain`.
    let site = linked("slurm", "env.FOO = 'site'\n[[rule]]\nwhen.nodes = '> 9'\nrefuse = 'No.'");
    site.script("job.sh", "printenv FOO");
    assert_eq!(job_output(&site, "sbatch --parsable --export=FOO=mine,ALL job.sh"), "mine\n");
}

/// The lab has LaunchParameters=use_interactive_step.
#[test]
fn salloc_starts_the_srun_of_its_own_build() {
    for scope in ["inherit", "command"] {
        let site = linked("slurm", &format!("command.salloc.libraries.scope = '{scope}'"));
        site.script("tools/srun", "echo another build");
        site.script("shell", "echo on $SLURMD_NODENAME");
        let call = site.run("PATH=@/tools SHELL=@/shell links/salloc -Q -w amr1");
        assert_eq!(call.exits(0).stdout.trim_end(), "on amr1", "{scope}");
    }
}
