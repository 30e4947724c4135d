//! `doctor` tries the real programs. The lab has real ones; these only say what a test needs.

use crate::support::{PROBE, Site};

const DOCTOR: &str = "hpcshim doctor -p profile.toml";

fn with_script(preset: &str, command: &str, script: &str, more: &str) -> Site {
    let site = Site::new();
    site.script(&format!("real/{command}"), script);
    site.write("profile.toml", &format!("preset = '{preset}'\nbin = 'real'\n{more}"));
    site
}

#[test]
fn a_client_that_fails_is_an_error_in_its_own_words() {
    for (preset, command, message, cause) in [
        ("slurm", "sbatch", "Invalid user for SlurmUser x", "does not know the user"),
        ("slurm", "squeue", "Unable to contact slurm controller", "the controller is down"),
        ("gridengine", "qsub", "Please set the environment variable SGE_ROOT.", "set env.SGE_ROOT"),
        ("pbs", "qstat", "qstat: cannot connect to server x", "the server is down"),
        ("torque", "qstat", "could not connect to trqauthd", "start trqauthd"),
        ("lsf", "bqueues", "LIM is down; try later", "the server is down"),
        ("openmpi", "mpirun", "something new", "call it yourself"),
        ("mpich", "mpiexec", "execvp error on file hydra_pmi_proxy", "cannot start its proxy"),
    ] {
        let site = with_script(preset, command, &format!("echo '{message}' >&2; exit 1"), "");
        site.run(DOCTOR).exits(1).prints(&format!("| {message}")).prints(cause).prints("1 error,");
        site.run(&format!("{DOCTOR} --offline")).ok();
    }
}

#[test]
fn a_site_may_want_more_of_a_job_than_the_trial_asks() {
    let script = "echo 'allocation failure: No partition specified' >&2; exit 1";
    with_script("slurm", "sbatch", script, "").run(DOCTOR).ok().prints("0 errors, 1 warning");
}

#[test]
fn a_trial_gets_the_profiles_settings_but_no_rule_hook_or_log() {
    let more = "log.file = 'calls'\nsubmit.defaults.qos = 'low'\n\
        [[rule]]\nwhen = { account = false }\nhook = '@/hook'";
    let site = with_script("slurm", "sbatch", "echo \"$*\" >>@/seen", more);
    site.script("hook", "echo ran >>@/seen");
    site.run(DOCTOR).ok();
    assert_eq!(site.read("seen").lines().next(), Some("--test-only --wrap=true --qos=low"));
    assert!(!site.read("seen").contains("ran") && !site.path("calls").exists());
}

#[test]
fn nothing_is_left_of_a_trial() {
    let site = with_script("openmpi", "mpirun", "sleep 100 & echo $! >@/pid", "");
    site.run(DOCTOR).ok();
    let state = std::fs::read_to_string(format!("/proc/{}/stat", site.read("pid").trim()));
    assert!(state.is_err() || state.is_ok_and(|state| !state.contains(") S ")));
}

#[test]
fn the_remote_host_is_tried_even_for_a_program_of_no_family() {
    let site = Site::new();
    site.script("ssh", "echo 'ssh: connect to host far port 22: Connection refused' >&2; exit 255");
    site.write("profile.toml", "links = 'solver'\nremote = { host = 'far', ssh = ['@/ssh'] }");
    site.run(DOCTOR)
        .exits(1)
        .prints("the login to the remote host fails")
        .prints("Connection refused");
}

#[test]
fn a_drmaa_library_is_loaded_without_its_application() {
    let site = Site::new();
    site.library("gone/libslurm.so.38", "", "");
    site.library("lib/libdrmaa.so.1", "", "gone/libslurm.so.38");
    site.compile("real/app", "int main(void) { return 1; }", "");
    let profile =
        "preset = 'slurm'\nlinks = 'app'\nbin = 'real'\nsubmit.drmaa = 'lib/libdrmaa.so.1'\n";
    site.write("profile.toml", profile);
    site.run(DOCTOR)
        .exits(1)
        .prints("libdrmaa.so.1 (DRMAA library) needs libslurm.so.38")
        .prints("the DRMAA library of app fails");
    site.run("hpcshim libs -p profile.toml app").exits(1).prints("libslurm.so.38 => not found");
}

#[test]
fn a_symbol_that_nothing_defines_is_named() {
    for (source, flags, status) in [
        ("extern int gone; int *use = &gone;", "", 1),
        ("void gone(void); void unused(void) { gone(); }", "-Wl,-z,now", 1),
        ("void gone(void); void unused(void) { gone(); }", "-Wl,-z,lazy", 0),
    ] {
        let site = Site::new();
        site.probes("solver");
        site.library("libown.so", source, flags);
        site.install("bin = 'real'\nlinks = 'solver'\nlibraries.preload = '@/libown.so'");
        assert_eq!(site.run("links/solver").status.success(), status == 0);
        site.run(DOCTOR).exits(status).prints("@/libown.so needs gone, which no library defines");
        site.run("hpcshim libs -p links solver").exits(status).prints("lacks the symbol gone");
    }
}

#[test]
fn pbs_counts_a_licence_only_if_its_scheduler_lists_it() {
    let more = "submit.licenses.clc = 1\nenv.PBS_HOME = '@/pbs'";
    let site = with_script("pbs", "qstat", "echo '    resources_available.clc = 2'", more);
    site.probes("qsub");
    site.run(DOCTOR).ok().prints("sched_config lists it, which cannot be read here");
    site.write("pbs/sched_priv/sched_config", "#resources: \"clc\"\nresources: \"ncpus, clcx\"\n");
    site.run(DOCTOR).exits(1).prints("sched_config does not list clc");
    site.write("pbs/sched_priv/sched_config", "resources: \"ncpus, clc, mem\"\n");
    site.run(DOCTOR).ok().prints("0 errors, 0 warnings");
}

#[test]
fn children_are_waited_for_whatever_the_caller_has_done_to_sigchld() {
    let site = Site::linked("sbatch", "preset = 'slurm'");
    for option in ["--block-signal=CHLD", "--ignore-signal=CHLD"] {
        site.run(&format!("env {option} {DOCTOR}")).ok().prints("0 errors, 0 warnings");
        site.run(&format!("env {option} hpcshim capture 'export A=$(echo 1)'"))
            .ok()
            .prints("A = \"1\"");
    }
}

#[test]
fn debians_multiarch_directory_counts_as_a_prefixs_own() {
    let (site, lib) = (Site::new(), format!("lib/{}-linux-gnu", std::env::consts::ARCH));
    site.copy_program(&PROBE, "mpi/bin/mpirun");
    site.library(&format!("mpi/{lib}/libmpi.so.40"), "", "");
    site.library(&format!("ucx/{lib}/libucp.so.0"), "", "");
    site.install(
        "preset = 'openmpi'\nbin = 'mpi/bin'\n\
        libraries.preload = { dir = 'ucx', names = 'libucp.so.0' }",
    );
    site.run("hpcshim libs -p links mpirun")
        .ok()
        .prints(&format!("@/mpi/{lib}/libmpi.so.40 [in each rank"))
        .prints(&format!("UCX comes from @/ucx/{lib}"));
}

#[test]
fn no_trial_is_made_that_the_profile_would_turn_into_real_work() {
    for (preset, program, more) in [
        ("openmpi", "mpirun", "command.solve = { target = 'mpirun', args = ['./solver'] }"),
        ("slurm", "scontrol", "command.stop = { target = 'scontrol', args = ['shutdown'] }"),
        ("slurm", "sbatch", "command.nightly = { target = 'sbatch', args = ['profile.toml'] }"),
        ("gridengine", "qsub", "command.qsub.submit.set.option.w = 'e'"),
    ] {
        let site = with_script(preset, program, "echo $* >>@/seen", &format!("links = []\n{more}"));
        site.run(DOCTOR).exits(0);
        assert!(!site.path("seen").exists(), "{}", site.read("seen"));
    }
}

#[test]
fn what_the_remote_login_prints_is_named() {
    let site = Site::new();
    site.write("profile.toml", "links = ['a', 'b']\nremote = { host = 'far', ssh = ['@/ssh'] }");
    let doctor = |start_up: &str| {
        site.script("ssh", &format!("{start_up}\nfor last; do :; done; exec sh -c \"$last\""));
        site.run(DOCTOR)
    };
    doctor("").ok().lacks("login");
    doctor("echo Welcome").exits(1).prints("such as a job's id\n  | Welcome").prints("1 error,");
    doctor("echo stty: no >&2").ok().prints("standard error of every command\n  | stty: no");
    doctor("read answer").exits(1).prints("a start-up file there takes the input");
}

#[test]
fn each_way_to_log_in_is_tried() {
    let site = Site::new();
    let remote = "remote = { host = 'login1', ssh = ['@/ssh'] }";
    site.script("real/srun", "");
    site.script("ssh", "echo Welcome; for last; do :; done; exec sh -c \"$last\"");
    let srun = "[command.srun]\npreset = 'slurm'\nargs_before_program = ['tool']";
    site.write("profile.toml", &format!("bin = '@/real'\n{remote}\n{srun}"));
    site.run(DOCTOR).exits(1).prints("such as a job's id\n  | Welcome");

    site.script("ssh", "for last; do :; done; SHELL=/bin/false exec sh -c \"$last\"");
    let commands = "links = ['a']\ncommand.b.remote.login = true";
    site.write("profile.toml", &format!("{remote}\n{commands}"));
    site.run(DOCTOR).exits(1).prints("the login shell gave no environment");
}
