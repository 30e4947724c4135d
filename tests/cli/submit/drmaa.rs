//! `submit.drmaa`. The lab has Grid Engine's own library judge it.

use std::os::unix::fs::MetadataExt;

use crate::support::Site;

fn site(preset: &str, more: &str) -> Site {
    let site = Site::new();
    site.probes("server");
    site.write("libdrmaa.so", "");
    site.write("sge/default/common/sge_request", "-l h_rt=60");
    site.write("sge/default/common/act_qmaster", "master");
    let profile = format!(
        "preset = '{preset}'\nenv.SGE_ROOT = '@/sge'\n[command.server]\ntarget = '@/real/server'\n\
         submit.drmaa = 'libdrmaa.so'\nsubmit.licenses.clc = 1\n{more}"
    );
    site.write("profile.toml", &profile);
    site
}

const RUN: &str = "hpcshim run -p profile.toml server";

#[test]
fn grid_engine_gets_a_root_with_the_sites_defaults_and_the_licence() {
    let site = site("gridengine", "");
    site.run("hpcshim explain -p profile.toml server").ok().prints("sge_request");
    assert!(site.list("home").is_empty());

    let roots: Vec<String> = std::thread::scope(|scope| {
        let calls = [(); 8].map(|()| scope.spawn(|| site.run(RUN).seen()));
        let seen = calls.map(|call| call.join().unwrap());
        assert_eq!(seen[0].var("DRMAA_LIBRARY_PATH"), "@/libdrmaa.so");
        seen.iter().map(|seen| seen.var("SGE_ROOT").replace("@/", "")).collect()
    });
    let common = format!("{}/default/common", roots[0]);
    assert!(
        roots.iter().all(|root| *root == roots[0])
            && common.starts_with("home/.local/state/hpcshim/drmaa/")
    );
    assert_eq!(site.list(&common), ["act_qmaster", "sge_request"]);
    assert_eq!(site.read(&format!("{common}/sge_request")), "-l h_rt=60\n-hard -l clc=1\n");
    assert_eq!(site.read(&format!("{common}/act_qmaster")), "master");
    assert_eq!(
        site.path("home/.local/state/hpcshim/drmaa").metadata().unwrap().mode() & 0o777,
        0o700
    );

    site.chmod("home/.local/state/hpcshim/drmaa", 0o777);
    site.run(RUN).refuses("not a directory that only this user can write to");
}

#[test]
fn slurm_drmaa_gets_the_licence_in_every_category() {
    let site = site("slurm", "");
    site.write(
        "home/.slurm_drmaa.conf",
        "# mine\ncache_job_state: 5,\njob_categories: { big: \"-p big -L other\" }",
    );
    let file = site.run(RUN).seen().var("SLURM_DRMAA_CONF").replace("@/", "");
    assert_eq!(
        site.read(&file),
        "\"cache_job_state\": 5,\n\"job_categories\": {\n\
            \"big\": \"-p big --licenses=other,clc:1\",\n\"default\": \"--licenses=clc:1\",\n},\n"
    );
    assert_eq!(
        site.run(&format!("SLURM_DRMAA_CONF=@/{file} {RUN}")).seen().var("SLURM_DRMAA_CONF"),
        format!("@/{file}")
    );
}

#[test]
fn a_rule_that_cannot_be_carried_is_never_dropped_silently() {
    site("slurm", "submit.constraint = 'a'").run(RUN).refuses("this rule cannot be carried");
    for (preset, more, specification) in [
        ("lsf", "", "-R rusage[clc=1]"),
        ("pbs", "", "-l clc=1"),
        ("torque", "submit.license_queue = 'q'", "-q q"),
    ] {
        site(preset, more)
            .run(RUN)
            .refuses(&format!("add `{specification}` to the application's native specification"));
        let accepted = site(preset, &format!("{more}\nsubmit.on_conflict = 'keep-user'"));
        accepted.run(RUN).ok();
        accepted.run("hpcshim doctor -p profile.toml").prints(specification);
    }
}
