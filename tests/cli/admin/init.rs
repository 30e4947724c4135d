//! `init`.

use crate::doctor::findings::custom_slurm;
use crate::support::{PROBE, Site};

#[test]
fn the_profile_works_unedited() {
    let site = custom_slurm();
    let profile = site.run("hpcshim init opt/slurm");
    profile
        .ok()
        .prints("# auth_munge.so needs libmunge.so.7")
        .prints("env.SLURM_CONF = \"@/opt/slurm/etc/slurm.conf\"");
    site.install(&profile.stdout);
    site.run("env -i links/sbatch").ok();

    std::fs::remove_file(site.path("opt/slurm/lib/libmunge.so.7")).unwrap();
    site.run("hpcshim init opt/slurm")
        .exits(1)
        .prints("# TO DO: auth_munge.so needs libmunge.so.7");
}

#[test]
fn each_family_is_recognised_in_a_prefix_of_any_name() {
    for (files, preset, variable) in [
        (
            "bin/lx-amd64/qsub bin/lx-amd64/qconf cell/common/act_qmaster",
            "gridengine",
            "SGE_CELL = \"cell\"",
        ),
        ("bin/qsub bin/pbs_rsub etc/pbs.conf", "pbs", "PBS_CONF_FILE"),
        ("bin/qsub bin/pbsnodes", "torque", ""),
        ("10.1/linux/bin/bsub conf/lsf.conf", "lsf", "LSF_ENVDIR"),
        ("bin/mpirun bin/ompi_info", "openmpi", ""),
        ("bin/mpirun bin/hydra_pmi_proxy", "mpich", ""),
    ] {
        let (site, prefix) = (Site::new(), "a \"b\" $c\\");
        files.split(' ').for_each(|file| site.copy_program(&PROBE, &format!("{prefix}/{file}")));
        let profile = site.run_with("hpcshim init", &[prefix]);
        site.install(
            &profile.ok().prints(&format!("preset = \"{preset}\"")).prints(variable).stdout,
        );
    }
}

#[test]
fn what_is_no_installation_is_named() {
    let site = Site::new();
    site.link("home/loop", "../home");
    site.run("hpcshim init home").fails(1, "found no scheduler");
    site.run("hpcshim init none").fails(1, "cannot inspect @/none");
}
