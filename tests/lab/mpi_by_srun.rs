//! Inside `ucx-lab` and `slurm-lab`: a researcher's profile on top of the site's links.

mod containers;
mod programs;

use crate::example;
use crate::in_slurm::{job_output, profile};
use crate::mpi::{ranks, site};

#[test]
fn every_rank_gets_the_new_ucx_whatever_is_exported() {
    let site = site();
    let settings = site
        .env
        .iter()
        .map(|(name, _)| name.to_str().unwrap())
        .filter(|name| name.starts_with("OMPI_"));
    // The lab hides libmunge from the ranks too.
    let settings = settings.chain(["LD_LIBRARY_PATH"]).collect::<Vec<_>>().join(",");
    site.write("site.toml", &profile("slurm"));
    site.run("hpcshim install -p site.toml --dir site-links").ok();
    site.install(
        &example("ucx")
            .replace("/opt/hpcshim/alpha", "site-links")
            .replace("\"UCX_TLS\"", &format!("\"{}\"", settings.replace(',', "\", \""))),
    );

    for start in [
        "srun-ucx",
        "srun-ucx --export=NONE",
        "srun-ucx --export=HOME,A=1",
        "SLURM_EXPORT_ENV=NONE srun-ucx",
    ] {
        assert_eq!(
            ranks(&site.bash(&format!("{start} --mpi=pmix -N1 -n2 @/probe"))),
            ["lab new", "lab new"],
            "{start}"
        );
    }
    let in_job = job_output(
        &site,
        "sbatch --parsable --export=NONE -N1 -n2 --wrap 'HOME=@/home @/links/srun-ucx \
            --mpi=pmix @/probe'",
    );
    assert_eq!(
        in_job.matches(&format!("ucx={} ", crate::lab("LAB_UCX_NEW_VERSION"))).count(),
        2,
        "{in_job}"
    );
}
