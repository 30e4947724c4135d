//! What configuration management, a site's CI and an image need, and the way out of a bad profile.

use crate::support::Site;

const INSTALL: &str = "hpcshim install -p profile.toml --dir links --modulefile module";

#[test]
fn check_says_what_would_change_and_changes_nothing() {
    let site = Site::new();
    site.probes("a b");
    let check = || site.run(&format!("{INSTALL} --check"));
    let settle = || {
        let before = site.bash("/bin/ls -lAR --full-time links module 2>&1").stdout;
        check().exits(1).lacks("unchanged");
        assert_eq!(site.bash("/bin/ls -lAR --full-time links module 2>&1").stdout, before);
        site.run(INSTALL).ok().lacks("unchanged");
        check().ok().prints("unchanged");
        site.run(INSTALL).ok().prints("unchanged");
    };
    site.write("profile.toml", "bin = 'real'\nlinks = 'a'");
    settle();
    site.write("profile.toml", "bin = 'real'\nlinks = 'b'");
    check().prints("would remove @/links/a\nwould write @/links/b\n");
    settle();
    for lost in ["links/b", "module"] {
        std::fs::remove_file(site.path(lost)).unwrap();
        settle();
    }
}

#[test]
fn a_tree_with_relative_links_can_be_moved() {
    let site = Site::new();
    site.probes("squeue");
    site.copy_program(&crate::support::binary(), "image/usr/bin/hpcshim");
    site.write("image/etc/base.toml", "bin = '@/real'\nenv.A = 'a'");
    site.write("image/etc/own.toml", "include = 'base.toml'\nlinks = 'squeue'");
    site.write("image/deep/er/keep", "");
    site.link("image/opt", "deep/er");
    let install = "image/usr/bin/hpcshim install --relative --dir image/opt/links -p";
    site.run(&format!("{install} image/etc/own.toml")).ok();
    site.run(&format!("{install} image/opt/links")).ok().prints("unchanged");

    std::fs::rename(site.path("image"), site.path("moved")).unwrap();
    assert_eq!(site.run("moved/opt/links/squeue").seen().var("A"), "a");
    site.run("hpcshim uninstall --dir moved/opt/links").ok().prints("Removed 2 files");
}

#[test]
fn a_named_link_is_made_before_its_program_is_there() {
    let site = Site::new();
    site.write("profile.toml", "preset = 'slurm'\nbin = 'real'\nlinks = 'sbatch'");
    site.run(INSTALL).exits(0).complains("warning: @/profile.toml:2: sbatch is not in @/real");
    site.probes("sbatch");
    site.run("links/sbatch").ok();
    // The rest of its settings are checked all the same.
    site.write("profile.toml", "bin = 'real'\nlinks = 'srun'\nsubmit.constraint = '('");
    site.run(INSTALL).fails(1, "the constraint '(' cannot be used");
}

#[test]
fn offline_checks_all_that_needs_no_real_program() {
    let site = Site::new();
    let profile = "preset = 'slurm'\nbin = '/opt/none/bin'\nlog.file = '~/../../proc/none'
        libraries = { path = '/opt/none/lib', scope = 'command', preload = { dir = '/x', \
        names = 'y' } }
        submit = { constraint = 's', licenses.clc = 1 }
        command.server = { target = '/opt/none/server', submit = { drmaa = '/x/d.so', \
        constraint = false } }
        command.far = { remote.host = 'far', libraries = false }";
    site.write("profile.toml", profile);
    site.run("hpcshim doctor -p profile.toml").exits(1);
    site.run("hpcshim doctor --offline -p profile.toml").ok().prints("0 errors, 0 warnings");
    site.run("hpcshim explain -p profile.toml sbatch -C a --wrap x").exits(1);
    let plan = site
        .run("hpcshim explain --json --offline -p profile.toml sbatch -C a --wrap x")
        .ok()
        .json();
    assert_eq!([&plan["program"], &plan["argv"][5]], ["/opt/none/bin/sbatch", "--constraint=a&s"]);

    site.write("profile.toml", &profile.replace("'s'", "'s|'").replace("clc = 1", "clc = 0"));
    site.run("hpcshim doctor --offline -p profile.toml")
        .exits(1)
        .prints("0 is not a number of licences");
}

#[test]
fn bypass_works_while_the_profile_still_says_where_the_program_is() {
    let site = Site::linked("squeue", "links = 'squeue'");
    site.script("tools/squeue", "echo of another cluster");
    site.write("broken.toml", "bin = 'real'\nenv.A = 'open");
    for profile in [
        "bin = 'real'\nlibraries.pth = 'x'",
        "env.A = 'open\nbin = 'real'",
        "include = 'broken.toml'",
        "include = 'gone.toml'\nbin = 'real'",
    ] {
        site.write("profile.toml", profile);
        site.run("links/squeue").exits(125);
        assert_eq!(site.run("HPCSHIM_BYPASS=1 links/squeue a").seen().args(), "a", "{profile}");
    }
    site.write_bytes("profile.toml", b"# Andr\xe9's\r\nbin = 'real'\r\n");
    site.run("links/squeue").refuses("not UTF-8");
    site.run("HPCSHIM_BYPASS=1 links/squeue").seen();
    for (profile, cause) in [("bim = 'real'", "unknown key `bim`"), ("include = 'gone'", "@/gone")]
    {
        site.write("profile.toml", profile);
        site.run("HPCSHIM_BYPASS=1 links/squeue").refuses(cause);
    }
}

#[test]
fn bypass_keeps_the_arguments_that_reach_the_program() {
    let site = Site::linked(
        "docker sinfo.real",
        "command.squeue = { target = 'docker', args = ['exec', 'slurm', 'squeue'] }
        command.sinfo = { target = 'sinfo.real', args = '-l' }",
    );
    assert_eq!(site.run("HPCSHIM_BYPASS=1 links/squeue -h").seen().args(), "exec slurm squeue -h");
    assert_eq!(site.run("HPCSHIM_BYPASS=1 links/sinfo -h").seen().args(), "-h");
}
