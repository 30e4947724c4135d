//! A group's profile over the site's links, and libraries for the job alone.

use super::{job_output, linked, profile, site};
use crate::lab;

#[test]
fn a_groups_job_has_both_constraints_and_both_sets_of_libraries() {
    let site = site();
    site.write("site.toml", &(profile("slurm") + "submit.constraint = 'intel18|amr'"));
    site.run("hpcshim install -p site.toml --dir site-links").ok();
    site.bash("mkdir lib").ok();
    site.install("include = 'site-links'\nlibraries.path = 'lib'\nsubmit.constraint = 'v100'");
    site.run("PATH=@/links:@/site-links hpcshim doctor -p links")
        .ok()
        .prints("0 errors")
        .lacks("hides");

    site.script("job.sh", "squeue -h -o '%f %N' -j $SLURM_JOB_ID; printenv LD_LIBRARY_PATH");
    let expected = format!("(intel18|amr)&v100 i18v\n@/lib:{}/lib\n", lab("LAB_PREFIX"));
    assert_eq!(job_output(&site, "sbatch --parsable job.sh"), expected);
}

#[test]
fn a_profiler_enters_the_tasks_and_the_batch_job_but_no_client() {
    let site = linked("slurm", "");
    site.library("lib/libprofiler.so", crate::PROFILER, "");
    // The clients' own libraries come from the caller, who may have a preload too.
    let profile = profile("slurm").replace("libraries.path", "# ");
    site.install(
        &(profile + "libraries = { scope = 'job', path = 'lib', preload = 'libprofiler.so' }"),
    );
    let caller = format!("LD_LIBRARY_PATH={}/lib", lab("LAB_PREFIX"));
    site.executable("job.sh", "#!/bin/sh\nsrun /bin/true\n");
    let entered = |call: &str| {
        site.bash(&format!("rm -f entered; {caller} {call}")).ok();
        let mut names: Vec<String> = site.read("entered").lines().map(String::from).collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(entered("srun -Q -n2 /bin/true"), "true true");
    assert_eq!(entered("LD_PRELOAD=libm.so.6 srun -Q /bin/true : /bin/true"), "true true");
    assert_eq!(entered("salloc -Q srun /bin/true"), "true");
    assert_eq!(entered("sbatch -Q -W job.sh"), "sh true");
}
