//! `doctor`: each kind of finding, and that its fix works.

use crate::support::Site;

/// A Slurm in `opt/slurm` whose auth plugin needs a library of its `lib`.
pub fn custom_slurm() -> Site {
    let site = Site::new();
    site.library("opt/slurm/lib/libmunge.so.7", "", "");
    site.library("gone/libgone.so", "", "");
    let trap = "#include <stdio.h>\n\
        __attribute__((constructor)) void run(void) { fclose(fopen(\"@/ran\", \"w\")); }";
    site.library("opt/slurm/lib/slurm/auth_munge.so", trap, "opt/slurm/lib/libmunge.so.7");
    site.library("opt/slurm/lib/slurm/auth_jwt.so", "", "gone/libgone.so");
    let client = "#include <dlfcn.h>\n\
        int main(void) { return !dlopen(\"@/opt/slurm/lib/slurm/auth_munge.so\", RTLD_NOW); }";
    site.compile("opt/slurm/bin/sbatch", client, "-ldl");
    site.write(
        "opt/slurm/etc/slurm.conf",
        "AuthType=auth/munge\nPluginDir=@/opt/slurm/lib/slurm\n",
    );
    site
}

/// Each finding as `severity check: message`, and the lines of TOML in the fixes of the errors.
fn examine(site: &Site, call: &str) -> (Vec<String>, String) {
    let outcome = site.run(call);
    let report = outcome.json();
    outcome.exits(i32::from(report["ok"] == false));
    let (mut lines, mut fixes) = (Vec::new(), String::new());
    for finding in report["findings"].as_array().unwrap() {
        let [severity, check, message, fix] =
            ["severity", "check", "message", "fix"].map(|key| finding[key].as_str().unwrap());
        lines.push(format!("{severity} {check}: {message}"));
        fixes.extend(
            fix.lines().skip(1).filter(|_| severity == "error").map(|line| format!("\n{line}")),
        );
    }
    (lines, fixes)
}

#[track_caller]
fn assert_finds(site: &Site, call: &str, expected: &[&str]) -> String {
    let (found, fixes) = examine(site, call);
    let is_expected = found.len() == expected.len()
        && expected.iter().all(|start| found.iter().any(|line| line.starts_with(start)));
    assert!(is_expected, "expected {expected:#?}\nfound {found:#?}");
    fixes
}

const DOCTOR: &str = "hpcshim doctor --json -p profile.toml";

#[test]
fn a_plugins_missing_library_is_found_and_the_fix_works() {
    let site = custom_slurm();
    let profile = "preset = 'slurm'\nbin = 'opt/slurm/bin'";
    site.install(profile);
    let unused = "warning missing-library: auth_jwt.so (Slurm plugin, not in use) needs libgone.so";
    let fix = assert_finds(
        &site,
        DOCTOR,
        &[
            "error client: `sbatch",
            "error missing-library: auth_munge.so (Slurm plugin) needs libmunge.so.7",
            unused,
        ],
    );
    site.run("hpcshim doctor -p profile.toml").exits(1).prints("2 errors, 1 warning").lacks("\x1b");
    site.run("hpcshim libs -p profile.toml sbatch").exits(1).prints("libmunge.so.7 => not found");
    site.run("links/sbatch").exits(1);

    site.write("profile.toml", &format!("{profile}{fix}"));
    assert_finds(&site, DOCTOR, &[unused]);
    site.run("links/sbatch").ok();
    assert!(site.path("ran").exists());
}

#[test]
fn a_missing_library_is_found_below_a_prefix_that_is_named_share() {
    let site = Site::new();
    site.library("share/lib/app/libv.so", "", "");
    site.compile("share/bin/app", "int main(void) {}", "share/lib/app/libv.so");
    site.write("profile.toml", "bin = 'share/bin'\nlinks = 'app'");
    let fix = assert_finds(&site, DOCTOR, &["error missing-library: app needs libv.so"]);
    assert!(fix.contains("/share/lib/app"), "{fix}");
}

#[test]
fn a_missing_symbol_version() {
    let site = Site::new();
    for (directory, versions) in
        [("opt/app/old", "V1 { old; };"), ("opt/app/new", "V1 { old; }; V2 { new; };")]
    {
        site.write("versions", versions);
        site.library(
            &format!("{directory}/libv.so"),
            "void old(void) {} void new(void) {}",
            "-Wl,--version-script=versions",
        );
    }
    site.compile(
        "opt/app/bin/app",
        "void new(void); int main(void) { new(); }",
        "opt/app/new/libv.so",
    );
    site.install("bin = 'opt/app/bin'\nlinks = 'app'\nlibraries.path = 'opt/app/old'");
    site.run("links/app").exits(1).complains("V2");
    let fix = assert_finds(
        &site,
        DOCTOR,
        &["error symbol-version: app needs libv.so with the symbol version V2"],
    );
    site.write("profile.toml", &format!("bin = 'opt/app/bin'{fix}"));
    site.run("links/app").ok();
}

#[test]
fn an_rpath_that_wins_and_a_family_from_two_prefixes() {
    let site = Site::new();
    for (prefix, name) in ["old", "new"]
        .iter()
        .flat_map(|prefix| ["ucp", "uct", "ucm", "ucs"].map(|name| (prefix, name)))
    {
        site.library(&format!("{prefix}/lib{name}.so.0"), "", "");
    }
    let libraries = "old/libucp.so.0 old/libuct.so.0 old/libucm.so.0 old/libucs.so.0";
    site.compile(
        "real/app",
        "int main(void) {}",
        &format!("{libraries} -Wl,--disable-new-dtags,-rpath,@/old"),
    );
    let with =
        |lines: &str| site.write("profile.toml", &format!("bin = 'real'\nlinks = 'app'\n{lines}"));

    with("libraries.path = 'new'");
    let fix = assert_finds(
        &site,
        DOCTOR,
        &["error rpath: an RPATH beats libraries.path: UCX comes from @/old, not from @/new"],
    );
    with(&format!("libraries.path = 'new'{fix}"));
    assert_finds(&site, DOCTOR, &[]);
    site.run("hpcshim libs -p profile.toml app").ok().prints("UCX comes from @/new [preload]");

    with("libraries.preload = 'new/libuct.so.0'");
    with(&assert_finds(
        &site,
        DOCTOR,
        &["error mixed-family: the libraries of UCX come from more than one prefix"],
    ));
    assert_finds(&site, DOCTOR, &[]);
}

#[test]
fn a_dapl_provider_that_is_missing() {
    let site = Site::linked("app", "links = 'app'\nenv.DAT_OVERRIDE = '@/dat64.conf'");
    assert_finds(&site, DOCTOR, &["error configuration: cannot read DAT_OVERRIDE"]);
    site.write(
        "dat64.conf",
        "# old\nOpenIB-cma u1.2 nonthreadsafe default libdaplcma.so.1 dapl.1.2 \"ib0 0\" \"\"\n",
    );
    assert_finds(&site, DOCTOR, &["error missing-library: a DAPL provider needs libdaplcma.so.1"]);
}

#[test]
fn every_problem_of_a_profile_comes_at_once() {
    let site = Site::new();
    site.write("profile.toml", "prest = 'slurm'\nbin = 7\nlibraries.pth = 'x'");
    assert_finds(
        &site,
        DOCTOR,
        &[
            "error profile: unknown key `prest`",
            "error profile: `bin` cannot",
            "error profile: unknown key `libraries.pth`",
        ],
    );

    site.probes("setuid foreign");
    site.chmod("real/setuid", 0o4755);
    let mut bytes = std::fs::read(site.path("real/foreign")).unwrap();
    bytes[18] = 21;
    site.write_bytes("real/foreign", &bytes);
    site.write(
        "profile.toml",
        "bin = 'real'\nlinks = ['setuid', 'foreign', 'absent']\n\
        env.A = '$UNSET'\nlibraries = { path = 'none', preload = '/no.so' }",
    );
    assert_finds(
        &site,
        DOCTOR,
        &[
            "error plan: the variable UNSET",
            "error plan: cannot preload /no.so",
            "error plan: absent is not in",
            "error directory: the directory @/none",
            "error setuid: @/real/setuid",
            "error broken-file: @/real/foreign cannot be loaded: it is of the wrong architecture",
        ],
    );
}

#[test]
fn stale_and_hidden_links() {
    let site = Site::linked("a b c", "links = ['a', 'b']");
    let with_path = |path: &str| format!("PATH={path} hpcshim doctor --json -p links");
    assert_finds(&site, &with_path("@/links:@/real"), &[]);
    assert_finds(&site, &with_path("@/real"), &["warning not-on-path"]);
    assert_finds(
        &site,
        &with_path("@/real:@/links"),
        &["error hidden-link: @/real comes earlier on PATH, and hides the links a b"],
    );

    site.write("profile.toml", "bin = 'real'\nlinks = ['a', 'c']\nenv.PATH.prepend = '@/real'");
    let expected = [
        "error stale-link: @/links/c is missing",
        "error stale-link: @/links/b is stale",
        "warning hidden-link: the profile puts @/real ahead",
    ];
    assert_finds(&site, &with_path("@/links"), &expected);
}

#[test]
fn files_that_other_users_cannot_read() {
    let site = Site::new();
    site.probes("a");
    site.library("private/lib.so", "", "");
    site.install("bin = 'real'\nlinks = 'a'\nlibraries.preload = 'private/lib.so'");
    site.chmod("private", 0o700);
    site.chmod("profile.toml", 0o600);
    let severity = if crate::support::is_root() { "error" } else { "warning" };
    assert_finds(
        &site,
        DOCTOR,
        &[
            &format!("{severity} permissions: other users cannot read @/profile.toml"),
            "warning permissions: other users cannot enter @/private",
        ],
    );
}

#[test]
fn a_link_to_a_dynamic_hpcshim() {
    let site = Site::linked("a", "links = 'a'");
    let note = "__attribute__((section(\".note.hpcshim\"), \
        aligned(4))) const struct { int sizes[3]; char name[16]; } note = {{16}, \
        \"hpcshim wrapper\"};";
    site.compile("dynamic", &format!("{note} int main(void) {{}}"), "");
    site.link("links/a", "../dynamic");
    assert_finds(
        &site,
        "PATH=@/links hpcshim doctor --json -p links",
        &["warning not-static: @/dynamic is not static"],
    );
}

#[test]
fn what_would_beat_a_users_directives() {
    let site = Site::linked(
        "sbatch",
        "preset = 'slurm'\nenv.SBATCH_QOS = 'a'\ncommand.sbatch.args = '-pshort'",
    );
    assert_finds(
        &site,
        DOCTOR,
        &["warning beats-directives: `args`", "warning beats-directives: SBATCH_QOS"],
    );
}

#[test]
fn the_scheduler_is_asked() {
    let cases = [
        ("torque", "qstat", "echo 'Queue: clc'", "error queue: the queue clc has no max_running"),
        (
            "torque",
            "qstat",
            "[ $1 = -B ] || { echo 'qstat: Unknown queue clc' >&2; exit 1; }",
            "error queue: there is no queue clc",
        ),
        ("torque", "qstat", "echo '    max_running = 2'", ""),
        (
            "torque",
            "qstat",
            "[ $1 = -B ] || exec sleep 60",
            "warning scheduler: the rules were not checked",
        ),
        (
            "pbs",
            "qstat",
            "echo '    resources_available.clc = 1'",
            "error license: the scheduler has 1 of clc",
        ),
        ("pbs", "qstat", "echo '    resources_available.clc = 2'", ""),
        (
            "lsf",
            "lsinfo",
            "echo 'mem Numeric Dec'",
            "error license: the scheduler has no licence clc",
        ),
        ("lsf", "lsinfo", "echo 'clc Numeric Dec'", ""),
    ];
    for (preset, client, answer, finding) in cases {
        let queue = if preset == "torque" { "submit.license_queue = 'clc'" } else { "" };
        let site = Site::linked(
            "qsub bsub",
            &format!("preset = '{preset}'\nsubmit.licenses.clc = 2\nenv.PBS_HOME = '@/'\n{queue}"),
        );
        site.write("sched_priv/sched_config", "resources: \"clc\"");
        site.script(&format!("real/{client}"), answer);
        assert_finds(&site, DOCTOR, &[finding][..usize::from(!finding.is_empty())]);
    }
}

#[test]
fn a_key_that_acts_on_no_command_is_reported() {
    let site = Site::new();
    site.probes("sbatch srun squeue mpirun qsub app");
    site.write("libdrmaa.so", "");
    let idle_keys = |profile: &str| -> Vec<String> {
        site.write("profile.toml", &format!("bin = 'real'\n{profile}"));
        let (found, _) = examine(&site, DOCTOR);
        let idle = found.iter().filter_map(|line| line.strip_prefix("warning no-effect: `"));
        idle.map(|rest| rest.split('`').next().unwrap().to_owned()).collect()
    };
    for (preset, lines, keys) in [
        ("openmpi", "command.mpirun.submit.constraint = 's'", "submit.constraint"),
        ("openmpi", "command.mpirun.submit.licenses = { a = 1 }", "submit.licenses.a"),
        ("slurm", "command.srun.submit.defaults.requeue = true", "submit.defaults.requeue"),
        ("slurm", "command.sbatch.submit.drmaa = 'libdrmaa.so'", "submit.drmaa"),
        ("slurm", "command.app = { submit.drmaa = 'libdrmaa.so', forward = 'A' }", "forward"),
        ("slurm", "command.squeue = { refuse = 'no', args = 1, env.A = 1 }", "args env.A"),
        ("slurm", "links = 'squeue'\nforward = 'A'", "forward"),
        ("slurm", "libraries.scope = 'command'", "libraries.scope"),
        ("pbs", "spank_options.x = 'flag'", "spank_options"),
        // Each of these acts on one command at least.
        ("slurm", "submit = { constraint = 's', defaults.requeue = true }\nforward = 'A'", ""),
        ("slurm", "env.A = 1\ncommand.squeue = { refuse = 'no', log.file = 'calls' }", ""),
        ("gridengine", "command.app = { submit.drmaa = 'libdrmaa.so', forward = 'A' }", ""),
        ("openmpi", "forward = 'A'\nsubmit.on_conflict = 'keep-user'", ""),
    ] {
        assert_eq!(idle_keys(&format!("preset = '{preset}'\n{lines}")).join(" "), keys, "{lines}");
    }
    idle_keys("preset = 'openmpi'\ncommand.mpirun.submit.constraint = 's'");
    site.run("hpcshim doctor -p profile.toml")
        .ok()
        .prints("profile.toml:3: `submit.constraint` has no effect here: mpirun creates no job");
}

#[test]
fn a_fix_recommends_a_default_only_where_the_profile_takes_it() {
    for (profile, variable, fix) in [
        ("preset = 'slurm'\ncommand.sbatch.args = ['-t5']", "", "use submit.defaults.time"),
        ("preset = 'slurm'\ncommand.sbatch.args = ['-N2']", "", "use the scheduler's own"),
        ("preset = 'pbs'\ncommand.qsub.args = ['-q', 'a']", "", "use submit.defaults.queue"),
        ("preset = 'slurm'", "SBATCH_QOS=a", "use submit.defaults.qos"),
        ("preset = 'slurm'", "SBATCH_EXPORT=NONE", "unset it, if users"),
    ] {
        let report = Site::linked("sbatch qsub", profile)
            .run(&format!("{variable} hpcshim doctor -p links"));
        report.prints(fix);
        assert_eq!(report.stdout.contains("submit.defaults"), fix.contains("submit.defaults"));
    }
}

#[test]
fn what_does_not_do_what_it_seems_to() {
    let site = Site::linked("sbatch", "preset = 'slurm'");
    site.write("shared/keep", "");
    site.chmod("shared", 0o1777);
    for (line, warning) in [
        ("command.sbatch.args_after = '--hold'", Some("takes them for that script's arguments")),
        ("env.LD_LIBRARY_PATH.prepend = 'lib'", Some("lib in env.LD_LIBRARY_PATH is relative")),
        ("env.LD_LIBRARY_PATH = '/lib:$ORIGIN/x'", None),
        ("env.LD_PRELOAD = 'libm.so.6'", None),
        ("log.file = '@/logs/$USER'", Some("only one user can write to @/logs, so")),
        ("log.file = '@/shared/$HOSTNAME'", Some("only one user can write to @/shared/")),
        ("log.file = '@/shared/$USER'", None),
        ("log.file = '~/calls'", None),
    ] {
        site.write("profile.toml", &format!("preset = 'slurm'\nbin = 'real'\n{line}"));
        let report = site.run("USER=me hpcshim doctor -p profile.toml");
        report.ok().prints(warning.unwrap_or("0 warnings"));
    }
}
