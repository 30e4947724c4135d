//! `preset = "mpi"`, and what `doctor` says when a preset does not fit the launcher.

use crate::support::Site;

const PROFILE: &str = "preset = 'mpi'\nenv.V = 'site'";

/// Has a directory with each way in which MPIs install their launchers, and none of them on PATH.
fn site(profile: &str) -> Site {
    let site = Site::new();
    site.probes(
        "four/orterun five/mpirun five/ompi_info hydra/mpiexec.hydra hydra/hydra_pmi_proxy \
        intel/mpirun intel/hydra_bstrap_proxy debian/orterun debian/mpiexec.hydra \
        debian/hydra_pmi_proxy other/mpirun mixed/mpirun mixed/prted mixed/hydra_pmi_proxy \
        hydra/mpiexec.gforker five/prte",
    );
    for (link, target) in [
        ("four/mpirun", "orterun"),
        ("five/prterun", "prte"),
        ("hydra/mpirun", "mpiexec.hydra"),
        ("debian/mpirun", "../../alternatives/mpirun"),
        ("../alternatives/mpirun", "../real/debian/orterun"),
        ("debian/mpiexec", "mpiexec.hydra"),
        ("view/mpirun", "../five/mpirun"),
        ("gforker/mpirun", "../hydra/mpiexec.gforker"),
    ] {
        site.link(&format!("real/{link}"), target);
    }
    site.install(profile);
    site
}

#[test]
fn the_launcher_that_is_found_decides_the_grammar() {
    let site = site(PROFILE);
    assert!(site.path("links/mpiexec").exists() && !site.path("links/orterun").exists());
    for (directory, command, expected) in [
        ("four", "mpirun", "mpirun -x V app"),
        ("five", "mpirun", "mpirun -x V app"),
        ("five", "prterun", "prterun -x V app"),
        ("view", "mpirun", "mpirun -x V app"),
        ("hydra", "mpirun", "@/real/hydra/mpirun -genv V site app"),
        ("intel", "mpirun", "mpirun -genv V site app"),
        // Open MPI would take a full path, which Hydra needs, for its --prefix.
        ("debian", "mpirun", "mpirun -x V app"),
        ("debian", "mpiexec", "@/real/debian/mpiexec -genv V site app"),
    ] {
        let call = format!("PATH=@/links:@/real/{directory} hpcshim run -p links {command} app");
        assert_eq!(site.run(&call).seen().all("arg").join(" "), expected, "{directory}");
    }
}

#[test]
fn an_unknown_launcher_is_refused_only_if_something_must_be_added() {
    for (profile, cause) in [
        (PROFILE, "V cannot be forwarded"),
        (
            "preset = 'mpi'\nargs_before_program = 'bind'",
            "'bind' cannot go in front of the program",
        ),
    ] {
        let site = site(profile);
        for directory in ["other", "mixed", "gforker"] {
            let why = format!("{cause}: @/real/{directory}/mpirun is not known to be");
            site.run(&format!("PATH=@/real/{directory} links/mpirun app")).refuses(&why);
        }
    }
    for profile in [
        "preset = 'mpi'\nforward = 'UNSET'",
        &format!("{PROFILE}\nsubmit.on_conflict = 'keep-user'"),
    ] {
        assert_eq!(site(profile).run("PATH=@/real/other links/mpirun app").seen().args(), "app");
    }
}

#[test]
fn a_call_without_a_module_finds_no_launcher() {
    let linked = site(PROFILE);
    linked.run("links/mpirun app").fails(127, "mpirun is not in PATH");
    linked.run("hpcshim doctor -p links").exits(0).prints("so none has been checked");
    let site = Site::new();
    site.write("profile.toml", "preset = 'mpi'\nbin = '@/nowhere'");
    site.run("hpcshim install -p profile.toml --dir links").exits(1).complains("no command of mpi");
}

#[test]
fn doctor_accepts_the_links_under_every_module() {
    let site = site(PROFILE);
    let doctor =
        |module: &str| site.run(&format!("PATH=@/links:@/real/{module} hpcshim doctor -p links"));
    doctor("hydra")
        .exits(0)
        .prints("has no link for mpiexec.hydra")
        .prints("[command.\"mpiexec.hydra\"]");
    site.run("PATH=@/real/hydra hpcshim install -p profile.toml --dir links").ok();
    doctor("five").exits(0).prints("has no link for prterun").lacks("stale");

    site.install(&format!("{PROFILE}\n[command.\"mpiexec.hydra\"]\n[command.prterun]"));
    for module in ["hydra", "five"] {
        doctor(module).exits(0).lacks("has no link").lacks("none has been checked");
    }
    let call = site.run("PATH=@/real/hydra links/mpiexec.hydra app");
    assert_eq!(call.seen().args(), "-genv V site app");
}

#[test]
fn doctor_lets_a_containers_profile_take_its_links_off_the_path() {
    let site = Site::new();
    site.probes("sbatch");
    for (removed, is_reported) in [("@/links", false), ("@/other", true)] {
        let path = format!("env.PATH = {{ remove = '{removed}', prepend = '@/real' }}");
        site.install(&format!("preset = 'slurm'\nbin = '@/real'\n{path}"));
        let report = site.run("hpcshim doctor -p links");
        assert_eq!(report.stdout.contains("ahead of the links"), is_reported, "{}", report.stdout);
    }
}

#[test]
fn on_a_remote_host_only_the_name_can_tell() {
    let site = site(PROFILE);
    site.probes("ssh");
    site.write("far.toml", &format!("{PROFILE}\nremote = {{ host = 'h', ssh = '@/real/ssh' }}"));
    site.run("hpcshim run -p far.toml mpirun app").refuses("cannot see which MPI the remote host");
    site.run("hpcshim explain -p far.toml mpiexec.hydra app").ok().prints("-genv V site app");
}

#[test]
fn the_log_hides_the_values_of_either_grammar() {
    let site = site("preset = 'mpi'\nlog.file = '@/log'");
    site.run("PATH=@/real/four links/mpirun -x A=secret app").seen();
    site.run("PATH=@/real/hydra links/mpirun -genv A secret app").seen();
    let options = "--mca=mca_base_env_list A=secret --set-env=A=secret --append-env A secret";
    site.run(&format!("PATH=@/real/five links/mpirun {options} -qx A=secret app")).seen();
    site.run("PATH=@/real/five links/mpirun --mca=mca_base_env_list").seen();
    let log = site.read("log");
    assert!(log.lines().count() == 4 && !log.contains("secret"), "{log}");
}

#[test]
fn doctor_names_a_launcher_that_the_preset_does_not_fit() {
    let site = site(PROFILE);
    for (profile, directory, expected) in [
        ("preset = 'openmpi'\nenv.V = 1", "hydra", Some(("error", "takes the options of MPICH"))),
        ("preset = 'mpich'\nforward = 'V'", "five", Some(("error", "the options of Open MPI"))),
        ("preset = 'openmpi'", "intel", Some(("warning", "the preset is openmpi"))),
        (PROFILE, "other", Some(("error", "@/real/other/mpirun is not known to be"))),
        ("preset = 'openmpi'\nenv.V = 1", "other", None),
        ("preset = 'openmpi'\nenv.V = 1", "four", None),
        (PROFILE, "hydra", None),
    ] {
        site.write("own.toml", profile);
        let call = format!("PATH=@/real/{directory} hpcshim doctor --json -p own.toml");
        let report = site.run(&call).json();
        let mut findings = report["findings"].as_array().unwrap().clone();
        findings.retain(|finding| finding["check"] == "wrong-mpi");
        assert_eq!(findings.len(), expected.iter().len(), "{profile} {directory}: {report}");
        if let Some((severity, message)) = expected {
            assert_eq!(findings[0]["severity"], severity);
            assert!(findings[0]["message"].as_str().unwrap().contains(message), "{report}");
        }
    }
}
