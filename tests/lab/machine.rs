//! What needs root or a real library, in a mount namespace of its own.

use std::process::Command;

use crate::support::{Site, binary, checkout, must};
use crate::{example, installed};

#[test]
fn on_a_full_disk_nothing_is_lost_and_a_second_run_completes_it() {
    let site = Site::linked("a b c", "links = ['a', 'b', 'c']\nlog.file = '@/disk/calls'");
    let install = "hpcshim install -p profile.toml --dir disk/links";
    let mount = |options: &str| {
        must(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", options, "disk"])
                .arg(site.path("disk")),
        )
    };
    std::fs::create_dir(site.path("disk")).unwrap();
    mount("size=64k");
    site.write("disk/links/notes", "mine");
    let completes = || {
        site.run(install).ok();
        site.run("disk/links/c").ok();
        site.run("hpcshim uninstall --dir disk/links").ok();
        assert_eq!(site.list("disk/links"), ["notes"]);
        assert_eq!(site.read("disk/links/notes"), "mine");
    };
    site.run("links/a").ok();
    for files in 4..9 {
        mount(&format!("remount,nr_inodes={files}"));
        site.run(install).fails(1, "No space left");
        mount("remount,nr_inodes=99");
        completes();
    }

    site.bash("cat /dev/zero >disk/filler").complains("No space left");
    site.run(install).fails(1, "No space left");
    site.bash("for i in {1..40}; do links/a >/dev/null || exit; done").ok();
    assert!(site.read("disk/calls").lines().all(|line| line.ends_with('}')));
    site.run("hpcshim doctor -p profile.toml")
        .exits(1)
        .prints("cannot log to @/disk/calls: No space left");
    std::fs::remove_file(site.path("disk/filler")).unwrap();
    completes();
    must(Command::new("umount").arg(site.path("disk")));
}

#[test]
fn a_call_needs_no_proc() {
    let site = Site::linked(
        "sbatch",
        "preset = 'slurm'\nsubmit.constraint = 's'\n\
            libraries = { path = 'home', scope = 'command' }",
    );
    let script = format!("#!/bin/sh\n{}", "#\n".repeat(100_000));
    let seen = site
        .feed(
            "/usr/bin/unshare --mount sh -c '/bin/mount -t tmpfs none /proc && exec links/sbatch'",
            &script,
        )
        .seen();
    assert_eq!([seen.args(), seen.one("stdin")], ["--constraint=s".into(), script]);
}

/// The loaders of RHEL 8 and 9, which have options from later releases of glibc.
#[test]
fn older_loaders_give_a_command_its_own_libraries() {
    let source = std::fs::read_to_string(checkout().join("tests/support/probe.c")).unwrap();
    for release in ["2.28", "2.34"] {
        let root = installed(&format!("glibc-{release}/x86_64-conda-linux-gnu/sysroot"));
        let flags = format!(
            "--sysroot={root} -B{root}/usr/lib64 -L{root}/lib64 -L{root}/usr/lib64 \
             -Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath,{root}/lib64"
        );
        let site = Site::new();
        let says_release = "#include <gnu/libc-version.h>\n#include <stdio.h>\n\
            __attribute__((constructor)) void note(void) { FILE *file = fopen(\"release\", \"w\"); \
            fputs(gnu_get_libc_version(), file); fclose(file); }";
        site.library("lib/libpreloaded.so", says_release, &flags);
        site.library("lib/libneeded.so", "", &flags);
        site.compile("real/sbatch", &source, &format!("{flags} lib/libneeded.so"));
        site.install(
            "bin = 'real'\nlinks = 'sbatch'\n\
            libraries = { scope = 'command', path = 'lib', preload = 'lib/libpreloaded.so' }",
        );
        site.run("real/sbatch").exits(127);
        let seen = site.run("links/sbatch a").seen();
        assert_eq!(seen.all("arg"), ["sbatch", "a"]);
        assert_eq!(seen.all("env"), ["HOME=@/home", "PATH=@/tools"]);
        assert_eq!(site.read("release"), release);
    }
}

#[test]
fn dapl_opens_the_provider_that_the_profiles_registry_names() {
    let (site, prefix) = (Site::new(), installed("dapl"));
    let libraries = format!("{prefix}/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let profile =
        example("dapl").replace("/opt/dapl1/lib64", &libraries).replace("/opt/dapl1/etc/", "@/");
    site.write(
        "dat64.conf",
        "old u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"ib0 0\" \"\"\n",
    );
    site.install(&profile.replace("/opt/solver/bin/solver", &format!("{prefix}/usr/bin/dtest")));

    site.run(&format!("{prefix}/usr/bin/dtest")).exits(127).complains("libdat2.so.2");
    site.run(&format!("LD_LIBRARY_PATH={libraries} {prefix}/usr/bin/dtest -P old"))
        .complains("DAT_PROVIDER_NOT_FOUND");
    // Without an RDMA device it gets no further than this.
    site.run("LD_DEBUG=libs links/solver -P old")
        .complains(&format!("calling init: {libraries}/libdaplofa.so.2"));
    site.run("hpcshim libs -p links solver").ok().prints(&format!(
        "libdaplofa.so.2 => {libraries}/libdaplofa.so.2 [library path] [DAPL provider"
    ));
}

#[test]
fn doctor_has_colour_on_a_terminal_unless_that_is_declined() {
    let site = Site::linked("a", "links = 'a'");
    let on_terminal = "TERM=xterm /usr/bin/script -qec 'hpcshim doctor -p profile.toml' /dev/null";
    site.run(on_terminal).ok().prints("\x1b[");
    site.run(&format!("NO_COLOR=1 {on_terminal}")).ok().prints("0 errors").lacks("\x1b");
}

#[test]
fn running_with_file_capabilities_is_refused() {
    // A disk of its own, because one that is mounted nosuid ignores capabilities.
    let disk = tempfile::tempdir().unwrap();
    must(Command::new("mount").args(["-t", "tmpfs", "disk"]).arg(disk.path()));
    let mut site = Site::below(disk.path());
    site.probes("squeue");
    site.drop_root();
    site.install("preset = 'slurm'\nbin = 'real'");
    site.run("links/squeue").ok();
    must(Command::new("/usr/sbin/setcap").arg("cap_net_raw+ep").arg(site.path("tools/hpcshim")));
    site.run("links/squeue").refuses("file capabilities");
    drop(site);
    must(Command::new("umount").arg(disk.path()));
}

/// A static program has no name service of its own, so this matters most to the musl build.
#[test]
fn users_and_groups_come_from_any_source_of_the_name_service() {
    let mut site = Site::linked(
        "squeue",
        "links = 'squeue'\n[[rule]]\nwhen = { user = 'far-user', group = 'far-team' }\n\
            args = ['known']",
    );
    site.write("extra/passwd", "far-user:x:62000:62000::/:/bin/sh\n");
    site.write("extra/group", "far-own:x:62000:\nfar-team:x:62001:far-user\n");
    site.write("nsswitch.conf", "passwd: files extrausers\ngroup: files extrausers\n");
    site.copy_program(&binary(), "tools/hpcshim");
    site.run("hpcshim install -p profile.toml --dir links").ok();
    site.set("PATH", "/usr/bin");
    let call = "setpriv --reuid 62000 --regid 62000 --groups 62001 links/squeue";
    let mounts =
        "mount --bind extra /var/lib/extrausers; mount --bind nsswitch.conf /etc/nsswitch.conf;";
    for (mounts, expected) in [("", ""), (mounts, "known")] {
        let seen = site.run(&format!("/usr/bin/unshare --mount sh -ec '{mounts} {call}'")).seen();
        assert_eq!(seen.args(), expected);
    }
}

#[test]
fn a_refusal_by_group_does_not_lapse_with_the_name_service() {
    let rule = "[[rule]]\nwhen = { group = ['students', 'staff'] }\nrefuse = 'Not for you.'";
    let mut site = Site::linked("squeue", &format!("links = 'squeue'\n{rule}"));
    site.copy_program(&binary(), "tools/hpcshim");
    site.run("hpcshim install -p profile.toml --dir links").ok();
    site.set("PATH", "/usr/bin");
    site.write("group", "#old-name:x:62001:\nstaff:x:62002:\nothers:x:62003:\n");
    let call = |getent: &str, groups: &str| {
        site.script("getent", getent);
        let mounts = "mount --bind getent /usr/bin/getent; mount --bind group /etc/group";
        let call = format!("setpriv --reuid 62000 --regid 62003 --groups {groups} links/squeue");
        site.run(&format!("/usr/bin/unshare --mount sh -ec '{mounts}; {call}'"))
    };
    call("echo students:x:62001:", "62001").exits(125).complains("Not for you.");
    for (getent, why) in [
        ("exit 1", "exit status: 1"),
        ("kill -9 $$", "signal: 9"),
        ("exec sleep 100", "it did not end within 5 seconds"),
    ] {
        call(getent, "62001").refuses("the name service gave no answer").complains(why);
    }
    // A name from /etc settles the test, and a group without a name is no fault.
    call("exit 1", "62001,62002").exits(125).complains("Not for you.");
    call("exit 1", "62003").seen();
    call("exit 2", "62001").seen();
}

#[test]
fn replay_shows_its_progress_on_a_terminal_alone() {
    let site = Site::linked("squeue", "links = 'squeue'\nlog.file = 'calls'");
    site.run("links/squeue").ok();
    site.write("many", &site.read("calls").repeat(50_000));
    // Progress appears only after a while, so the replay is made to wait for its first input.
    let replay = "sleep 1 | hpcshim replay -p profile.toml - many";
    site.bash(replay).ok().prints("50000 calls").lacks("%");
    site.run(&format!("/usr/bin/script -qec '{replay}' /dev/null"))
        .ok()
        .prints("%")
        .prints("50000 calls");
}
