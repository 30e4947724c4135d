//! `install` and `uninstall`.

use crate::support::Site;

const INSTALL: &str = "hpcshim install -p profile.toml --dir links";

#[test]
fn a_preset_links_the_commands_that_exist_and_prints_the_path_line() {
    let cases = [
        ("slurm", "sbatch"),
        ("gridengine", "qconf"),
        ("pbs", "pbs_rsub"),
        ("torque", "pbsdsh"),
        ("lsf", "bsub"),
        ("openmpi", "orterun"),
        ("mpich", "mpiexec.hydra"),
    ];
    let site = Site::new();
    site.probes(&cases.map(|(_, command)| command).join(" "));
    for (preset, command) in cases {
        site.write("profile.toml", &format!("preset = '{preset}'\nbin = 'real'"));
        site.run(INSTALL).ok().prints("export PATH=@/links:\"$PATH\"");
        let mut expected = [".hpcshim-links", "hpcshim.toml", command];
        expected.sort();
        assert_eq!(site.list("links"), expected);
    }
}

#[test]
fn both_can_be_repeated_and_follow_an_edit() {
    let site = Site::linked("a b c", "links = ['a', 'b']");
    site.run(INSTALL).ok();
    site.write("profile.toml", "bin = 'real'\nlinks = 'b'\ncommand.d.target = 'c'");
    site.run("hpcshim install -p links --dir links").ok().prints("Removed 1 link");
    assert_eq!(site.list("links"), [".hpcshim-links", "b", "d", "hpcshim.toml"]);
    assert_eq!(site.run("links/d").seen().one("arg"), "c");
    for _ in 0..2 {
        site.run("hpcshim uninstall --dir links").ok();
        assert!(!site.path("links").exists());
    }
}

#[test]
fn a_foreign_file_is_never_replaced_or_removed() {
    let site = Site::new();
    site.probes("a b");
    site.write("profile.toml", "bin = 'real'\nlinks = ['a', 'b']");
    for name in ["b", "hpcshim.toml"] {
        site.write(&format!("links/{name}"), "mine");
        site.run(INSTALL).fails(1, &format!("@/links/{name} is in the way"));
        assert_eq!(site.list("links"), [name]);
        std::fs::rename(site.path("links").join(name), site.path("links/notes")).unwrap();
        std::fs::remove_file(site.path("links/notes")).unwrap();
    }

    site.write("links/notes", "mine");
    site.run(INSTALL).ok();
    site.link("links/a", "/bin/sh");
    site.run(INSTALL).fails(1, "@/links/a is in the way");
    site.run("hpcshim uninstall --dir links").ok();
    assert_eq!(site.list("links"), ["a", "notes"]);
}

#[test]
fn a_profile_may_live_in_its_link_directory() {
    let site = Site::new();
    site.probes("a");
    site.write("links/hpcshim.toml", "bin = '../real'\nlinks = 'a'");
    site.run("hpcshim install -p links --dir links").ok();
    site.run("links/a").ok();
    site.run("hpcshim uninstall --dir links").ok();
    assert_eq!(site.list("links"), ["hpcshim.toml"]);
}

#[test]
fn a_profile_that_would_do_nothing_is_refused() {
    let site = Site::new();
    site.probes("squeue");
    for (profile, cause) in [
        ("bin = 'real'", "names no command"),
        ("bin = 'real'\npreset = 'lsf'", "no command of lsf"),
        ("bin = 'real'\npreset = 'slurm'\nsubmit.constraint = 'a'", "none creates a job"),
        ("bin = 'real'\ncommand.squeue.forward = 'A'", "would be ignored"),
    ] {
        site.write("profile.toml", profile);
        site.run(INSTALL).fails(1, cause);
    }
}

#[test]
fn the_path_line_is_right_for_any_directory() {
    let site = Site::linked("a", "links = 'a'");
    let report = site.run_with("hpcshim install -p profile.toml --dir", &["it's $odd `dir`"]);
    let line = report.ok().stdout.lines().last().unwrap();
    assert_eq!(site.bash(&format!("{line}; a")).seen().one("arg"), "a");
}

#[test]
fn a_modulefile_is_made_and_removed_like_a_link() {
    let site = Site::linked("a", "links = 'a'");
    site.write("modules/theirs", "mine");
    site.run(&format!("{INSTALL} --modulefile modules/theirs")).fails(1, "is in the way");
    site.run("hpcshim install -p profile.toml --dir 'a\"b' --modulefile modules/ours")
        .fails(1, "Lmod would misread");
    site.run(&format!("{INSTALL} --modulefile modules/ours")).ok();
    assert!(site.read("modules/ours").ends_with("prepend-path PATH \"@/links\"\n"));
    site.run("hpcshim uninstall --dir links").ok();
    assert_eq!(site.list("modules"), ["theirs"]);
}

#[test]
fn a_variable_that_only_callers_have_is_a_warning() {
    let site = Site::new();
    site.probes("sbatch srun");
    let head = "preset = 'slurm'\nbin = 'real'\n";
    for line in [
        "command.srun.args = ['-n', '$NP']",
        "command.srun.args_after = '$NP'",
        "env.X.prepend = '$NP'",
        "libraries.path = '$NP/lib'",
        "libraries.preload = { dir = '$NP', names = ['a.so', 'b.so'] }",
        "submit.defaults.time = '$NP'",
        "submit.set.account = '$NP'",
        "remote.host = '$NP'",
        "command.solve.target = '$NP/solver'",
        "rule = [{ when.gpus = true, args = '--comment=$NP' }]",
        "rule = [{ when.queue = { file = '$NP/queues' }, refuse = 'No.' }]",
    ] {
        site.write("profile.toml", &format!("{head}{line}"));
        let warning = "@/profile.toml:3: the variable NP is not set";
        let installed = site.run(INSTALL);
        assert_eq!(installed.exits(0).stderr.matches(warning).count(), 1, "{line}");
        site.run("hpcshim doctor --offline -p profile.toml").ok().prints(warning);
    }
    site.install(head);
    site.write("profile.toml", &format!("{head}command.srun.args = ['-n', '$NP']"));
    assert_eq!(site.run("NP=4 links/srun app").seen().args(), "-n 4 app");
    site.run("links/srun app").refuses("NP is not set");
    site.run("hpcshim doctor -p profile.toml").exits(1);

    site.write("profile.toml", &format!("{head}command.srun.args = ['$NP', '$(id)']"));
    site.run(INSTALL).fails(1, "no shell runs here");
    site.write("profile.toml", "preset = 'slurm'\nbin = '$NP/bin'");
    site.run(INSTALL).fails(1, "NP is not set");
}

#[test]
fn a_modulefile_has_only_the_manuals_that_the_profile_hides() {
    let site = Site::new();
    site.script("opt/bin/a", "");
    site.write("opt/share/man/man1/a.1.gz", "");
    site.write("opt/man/man1/another.1", "");
    for (profile, has_manual) in
        [("bin = 'opt/bin'", true), ("env.PATH.prepend = '@/opt/bin'", true), ("", false)]
    {
        site.write("profile.toml", &format!("links = 'a'\n{profile}"));
        site.run(&format!("PATH=@/opt/bin {INSTALL} --modulefile module")).ok();
        let text = site.read("module");
        assert_eq!(text.ends_with("MANPATH \"@/opt/share/man\"\n"), has_manual, "{text}");
    }
}
