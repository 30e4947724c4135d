//! Concurrency, interruptions, and callers in a poor state.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::WaitStatus;

use crate::support::{Seen, Site, binary};

const INSTALL: &str = "hpcshim install -p profile.toml --dir links --modulefile modules/ours";
const UNINSTALL: &str = "hpcshim uninstall --dir links";

#[test]
fn calls_go_on_while_included_files_are_replaced() {
    const CALLS: usize = 10_000;
    let site = Site::new();
    site.probes("sbatch");
    // The cluster's file is reached through its link directory, and the site's through that file.
    let replace = |name: &str, start: &str, turn: usize| {
        let rule = format!("[[rule]]\nwhen.nodes = 1\nenv.{name}_Z = {turn}");
        site.write("draft", &format!("{start}\nenv.{name}_A = {turn}\n{rule}"));
        fs::rename(site.path("draft"), site.path(&format!("{name}.toml"))).unwrap();
    };
    let replace_both = |turn| {
        replace("site", "preset = 'slurm'", turn);
        replace("cluster", "include = 'site.toml'\nbin = 'real'", turn);
    };
    replace_both(0);
    site.run("hpcshim install -p cluster.toml --dir cluster").ok();
    site.install("include = 'cluster'");

    let (started, saw_later) = (AtomicUsize::new(0), AtomicUsize::new(0));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while started.fetch_add(1, Relaxed) < CALLS {
                    let output = site.command("links/sbatch --wrap x").output().unwrap();
                    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
                    let seen = Seen::new(&output.stdout, "@/");
                    for name in ["site", "cluster"] {
                        assert_eq!(seen.var(&format!("{name}_A")), seen.var(&format!("{name}_Z")));
                    }
                    let turn: usize = seen.var("site_A").parse().unwrap();
                    saw_later.fetch_add(usize::from(turn > 1), Relaxed);
                }
            });
        }
        (1..).take_while(|_| started.load(Relaxed) < CALLS).for_each(replace_both);
    });
    assert!(saw_later.into_inner() > 0);
}

#[test]
fn calls_go_on_while_the_links_the_profile_and_the_binary_are_replaced() {
    const CALLS: usize = 10_000;
    let site = Site::new();
    site.probes("tool extra");
    let profile = |turn: usize| {
        let (mark, links) = [("old", "'tool'"), ("new", "['tool', 'extra']")][turn % 2];
        format!("bin = 'real'\nlinks = {links}\nenv = {{ A = '{mark}', Z = '{mark}' }}")
    };
    site.write("profile.toml", &profile(0));
    for name in ["one", "two", "tools/hpcshim", "other/hpcshim"] {
        site.copy_program(&binary(), name);
    }
    site.run(INSTALL).ok();

    let (started, saw_new) = (AtomicUsize::new(0), AtomicUsize::new(0));
    thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| {
                while started.fetch_add(1, Relaxed) < CALLS {
                    let output = site.command("links/tool").output().unwrap();
                    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
                    let seen = Seen::new(&output.stdout, "@/");
                    assert_eq!(seen.var("A"), seen.var("Z"));
                    assert!(["old", "new"].contains(&seen.var("A").as_str()));
                    saw_new.fetch_add(usize::from(seen.var("A") == "new"), Relaxed);
                }
            });
        }
        for turn in (1..).take_while(|_| started.load(Relaxed) < CALLS) {
            site.write("draft", &profile(turn));
            fs::rename(site.path("draft"), site.path("profile.toml")).unwrap();
            fs::hard_link(site.path(["one", "two"][turn % 2]), site.path("draft")).unwrap();
            fs::rename(site.path("draft"), site.path("tools/hpcshim")).unwrap();
            // Each install turns every link to the other path of the binary.
            site.run(&format!("{}/{INSTALL}", ["tools", "other"][turn % 2])).ok();
        }
    });
    assert!((1..CALLS).contains(&saw_new.into_inner()));
}

/// Kills the call as it enters or leaves its nth system call. Returns whether it came that far.
fn kill_at(site: &Site, line: &str, stop: usize) -> bool {
    let mut stops = 0..;
    let status = site.trace(line, None, |pid| {
        if stops.next() == Some(stop) {
            kill(pid, Signal::SIGKILL).unwrap();
        }
    });
    assert!(matches!(status, WaitStatus::Exited(_, 0) | WaitStatus::Signaled(..)), "{line} failed");
    matches!(status, WaitStatus::Signaled(..))
}

fn site_with_foreign_files() -> Site {
    let site = Site::new();
    site.probes("a b c");
    site.write("links/notes", "mine");
    site.write("modules/theirs", "mine");
    site.write("profile.toml", "bin = 'real'\nlinks = ['a', 'b']");
    site
}

fn assert_holds(site: &Site, links: &[&str], modules: &[&str]) {
    assert_eq!(site.list("links"), links);
    assert_eq!(site.list("modules"), modules);
    assert_eq!([site.read("links/notes"), site.read("modules/theirs")], ["mine", "mine"]);
}

#[test]
fn killed_at_any_system_call_a_second_run_completes_it() {
    let site = site_with_foreign_files();
    let installed = |last: &str| {
        site.run(INSTALL).ok();
        assert_holds(
            &site,
            &[".hpcshim-links", "a", last, "hpcshim.toml", "notes"],
            &["ours", "theirs"],
        );
        site.run(&format!("links/{last}")).ok();
    };
    let mut stop = 0;
    loop {
        site.write("profile.toml", "bin = 'real'\nlinks = ['a', 'b']");
        let mut was_killed = kill_at(&site, INSTALL, stop);
        installed("b");

        site.write("profile.toml", "bin = 'real'\nlinks = ['a', 'c']");
        was_killed |= kill_at(&site, INSTALL, stop);
        site.run("links/a").ok();
        installed("c");

        was_killed |= kill_at(&site, UNINSTALL, stop);
        site.run(UNINSTALL).ok();
        assert_holds(&site, &["notes"], &["theirs"]);

        kill_at(&site, INSTALL, stop);
        site.run(UNINSTALL).ok();
        assert_holds(&site, &["notes"], &["theirs"]);
        if !was_killed {
            break;
        }
        stop += 2;
    }
    assert!(stop > 80, "only {stop} stops were traced");
}

#[test]
fn without_room_or_the_right_to_write_nothing_is_lost() {
    let mut site = site_with_foreign_files();
    site.drop_root();
    // Through a pipe, because the limit also binds the file that takes the message.
    site.bash(&format!("set -o pipefail; (ulimit -f 0; {INSTALL}) 2>&1 | cat >&2"))
        .fails(1, "cannot create");
    site.chmod("links", 0o555);
    site.run(INSTALL).fails(1, "Permission denied");
    assert_holds(&site, &["notes"], &["theirs"]);

    site.chmod("links", 0o755);
    site.run(INSTALL).ok();
    site.chmod("links", 0o555);
    site.run(INSTALL).ok();
    site.run(UNINSTALL).fails(1, "Permission denied");
    site.run("links/a").ok();
    site.chmod("links", 0o755);
    site.run(UNINSTALL).ok();
    assert_holds(&site, &["notes"], &["theirs"]);
}

fn submitting_site() -> Site {
    let site =
        Site::linked("sbatch", "preset = 'slurm'\nsubmit.constraint = 's'\nlog.file = '@/calls'");
    site.write("job.sh", "#!/bin/sh\n#SBATCH -C a\n");
    site
}

#[test]
fn a_caller_in_a_poor_state_gets_what_the_direct_call_gets() {
    let site = submitting_site();
    for state in [
        "unset HOME PATH;",
        "exec <&- >&- 2>&-;",
        "cd gone; rmdir ../gone;",
        "ulimit -n 4;",
        "ulimit -v 20000;",
        "ulimit -s 256;",
    ] {
        let [direct, wrapped] = ["real", "links"].map(|place| {
            fs::create_dir_all(site.path("gone")).unwrap();
            site.bash(&format!(
                "export PROBE_OUT=@/report; {state} exec @/{place}/sbatch @/job.sh"
            ))
            .ok();
            Seen::new(&fs::read(site.path("report")).unwrap(), &site.fill("@/"))
        });
        assert_eq!(
            wrapped.without(&["pid", "arg", "env"]),
            direct.without(&["pid", "arg", "env"]),
            "{state}"
        );
        assert_eq!(wrapped.args(), "--constraint=a&s @/job.sh", "{state}");
    }
}

#[test]
fn past_a_limit_the_call_says_why_it_cannot() {
    let site = submitting_site();
    site.bash("ulimit -n 3; exec links/sbatch job.sh").refuses("Too many open files");
    let script = format!("#!/bin/sh\n#SBATCH -J {}", "x".repeat(40 << 20));
    site.feed("bash -c 'ulimit -v 30000; exec links/sbatch'", &script).refuses("out of memory");
    site.feed("bash -c 'ulimit -f 1; exec links/sbatch'", &script[..1 << 20]).refuses("ulimit -f");

    site.write("profile.toml", "bin = 'real'\nlibraries.path = '~/lib'");
    site.run("env -i links/sbatch").refuses("needs the variable HOME");
}

#[test]
fn arguments_near_the_kernels_limit_pass_or_are_named() {
    let site = Site::linked("tool", "links = 'tool'");
    // With a stack of 1 MiB the kernel takes 256 KiB.
    let call = |count: usize| {
        site.bash(&format!(
            "printf -v word %01000d 0; for ((i = 0; i < {count}; i++)); \
            do set -- \"$@\" $word; done; ulimit -s 1024; exec links/tool \"$@\""
        ))
    };
    assert_eq!(call(258).seen().all("arg").len(), 259);
    site.write("profile.toml", &format!("bin = 'real'\nenv.X = '{}'", "x".repeat(5000)));
    call(258).fails(126, "exceed the kernel's limit");
}

#[test]
fn every_subcommand_survives_a_reader_that_has_left() {
    let site = Site::linked("sbatch", "preset = 'slurm'");
    for words in [
        "--help",
        "install -p profile.toml --dir other",
        "uninstall --dir other",
        "explain -p links sbatch",
        "init real",
        "capture 'export A=b'",
        "doctor -p links",
        "libs --json -p links sbatch",
        "ood -p links",
        "generate --dir share",
        "run -p links sbatch",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = site.command(&format!("hpcshim {words}"));
        let mut child = command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = String::new();
        child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        let status = child.wait().unwrap();
        let is_real_programs = words.starts_with("run") && status.signal() == Some(13);
        assert!(
            (status.success() || is_real_programs) && stderr.is_empty(),
            "{words}: {status} {stderr}"
        );
    }
    site.bash("hpcshim explain -p links sbatch >/dev/full").exits(1).complains("No space left");
}
