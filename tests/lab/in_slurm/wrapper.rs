//! A Slurm that cannot load its plugin: the fault, the diagnosis and the cure.

use super::{cancel_all, job_output, linked, site};
use crate::lab;

#[test]
fn four_lines_make_the_clients_work() {
    let site = linked("slurm", "");
    let prefix = lab("LAB_PREFIX");
    site.run(&format!("SLURM_CONF={prefix}/etc/slurm.conf {prefix}/bin/sbatch --wrap true"))
        .exits(1)
        .complains("auth_munge.so): libmunge.so.2: cannot open shared object file");

    for start in ["env -i @/links/", ""] {
        let call = |words: &str| site.bash(&format!("{start}{words}"));
        assert_eq!(
            job_output(&site, &format!("{start}sbatch --parsable --wrap 'echo ran'")),
            "ran\n"
        );
        call("srun -Q /usr/bin/id -un").ok().prints(&lab("LAB_USER"));
        call("salloc -Q /bin/sh -c 'echo in $SLURM_JOB_PARTITION'").ok().prints("in main");
        call("sinfo -h -o %R").ok().prints("main");
        let id = call("sbatch --parsable -H -J held --wrap true").ok().stdout.clone();
        call("squeue -h -o %j").ok().prints("held");
        call(&format!("scancel {id}")).ok();
        call(&format!("scontrol show job {id}")).ok().prints("JobState=CANCELLED");
    }
    cancel_all(&site);
}

#[test]
fn doctor_names_the_fault_and_init_cures_it() {
    let (site, prefix) = (site(), lab("LAB_PREFIX"));
    site.write(
        "profile.toml",
        &format!(
            "preset = 'slurm'\nbin = '{prefix}/bin'\nenv.SLURM_CONF = '{prefix}/etc/slurm.conf'"
        ),
    );
    site.run("hpcshim doctor -p profile.toml")
        .exits(1)
        .prints("error: auth_munge.so (Slurm plugin) needs libmunge.so.2")
        .prints(&format!("libraries.path = [\"{prefix}/lib\"]"));

    site.install(&site.run(&format!("hpcshim init {prefix}")).ok().stdout);
    site.run("hpcshim doctor -p links").ok().prints("0 errors");
    site.run("hpcshim libs -p links sbatch")
        .ok()
        .prints(&format!("libmunge.so.2 => {prefix}/lib/libmunge.so.2 [library path]"));
    assert_eq!(job_output(&site, "env -i links/sbatch --parsable --wrap 'echo ran'"), "ran\n");
}

#[test]
fn under_the_command_scope_a_job_sees_no_trace_of_the_clients_libraries() {
    let libraries = format!("{}/lib", lab("LAB_PREFIX"));
    assert!(job_output(&linked("slurm", ""), "sbatch --parsable --wrap env").contains(&libraries));

    let site = linked("slurm-clean-jobs", &format!("preload = '{libraries}/libmunge.so.2'"));
    let own = "LD_LIBRARY_PATH=/own/lib";
    for environment in [
        job_output(&site, &format!("{own} sbatch --parsable --wrap 'srun env'")),
        site.bash(&format!("{own} srun -Q env")).ok().stdout.clone(),
        site.bash(&format!("{own} salloc -Q env")).ok().stdout.clone(),
    ] {
        assert!(
            environment.contains(&format!("{own}\n")) && environment.contains("SLURM_CONF="),
            "{environment}"
        );
        assert!(
            !environment.contains(&libraries) && !environment.contains("LD_PRELOAD"),
            "{environment}"
        );
    }
}

#[test]
fn a_job_resubmits_itself_through_path() {
    let site = site();
    let prefix = lab("LAB_PREFIX");
    site.install(
        &super::profile("slurm")
            .replace(
                &format!("bin = \"{prefix}/bin\""),
                &format!("env.PATH.append = '{prefix}/bin'\nlinks = 'sbatch'"),
            )
            .replace("preset", "command.sbatch.preset"),
    );
    site.script("job.sh", "if [ $1 = 3 ]; then echo >done; else sbatch job.sh $(($1 + 1)); fi");
    site.bash("PATH=@/links sbatch job.sh 1").ok();
    crate::eventually("the third job", || site.path("done").exists());
}
