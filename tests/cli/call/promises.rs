//! The four promises, each by a wrapped call beside a direct one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use crate::support::{ODD_CALLER, Seen, Site, binary, is_root};

const ODD_ARGUMENTS: [&[u8]; 6] = [b"", b"two words", b"\xff\xfe", b"$HOME;*", b"a\nb", b"--help"];

fn from_odd_caller(site: &Site, program: &str) -> Seen {
    let line = format!("{} {program} squeue", ODD_CALLER.display());
    let call = site.run_with(&line, &ODD_ARGUMENTS.map(OsStr::from_bytes));
    call.ok();
    let seen = Seen::new(&std::fs::read(site.path("report")).unwrap(), &site.fill("@/"));
    assert_eq!(seen.one("pid"), call.pid.to_string());
    seen
}

#[test]
fn transparent_to_the_last_byte_descriptor_and_signal() {
    for extra in ["", "log.file = '@/calls'"] {
        let site = Site::linked("squeue", &format!("preset = 'slurm'\n{extra}"));
        let direct = from_odd_caller(&site, "real/squeue");
        assert_eq!(direct.bytes("arg")[1..], ODD_ARGUMENTS);
        assert!(direct.all("fd").iter().all(|line| !line.starts_with("1 ")));
        assert_eq!(
            from_odd_caller(&site, "links/squeue").without(&["pid"]),
            direct.without(&["pid"])
        );
    }
}

#[test]
fn a_question_to_the_scheduler_leaves_no_trace() {
    let site = Site::linked("srun", "preset = 'slurm'\nsubmit.constraint = 's'");
    site.script("real/scontrol", "echo JobId=7 'Features=a&old|b&old'");
    let [direct, wrapped] = ["real", "links"].map(|place| {
        site.run(&format!("{} {place}/srun srun --jobid 7 -C a|b app", ODD_CALLER.display())).ok();
        Seen::new(&std::fs::read(site.path("report")).unwrap(), &site.fill("@/"))
    });
    assert_eq!(wrapped.args(), "--jobid 7 -C a|b --constraint=a&old|b&old app");
    assert_eq!(wrapped.without(&["pid", "arg"]), direct.without(&["pid", "arg"]));
}

#[test]
fn with_nobody_to_read_the_message_the_status_is_still_hpcshims() {
    let site = Site::linked("sbatch squeue", "preset = 'slurm'\ncommand.sbatch.refuse = 'no'");
    for (call, status) in [("links/sbatch", 125), ("HPCSHIM_LOG=debug links/squeue", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = site.command(call).stderr(writer).output().unwrap();
        assert_eq!(outcome.status.code(), Some(status), "{call}");
    }
}

#[test]
fn only_what_the_profile_names_changes() {
    let site = Site::linked("squeue", "preset = 'slurm'\nenv.Z = 'ours'");
    let [direct, wrapped] =
        ["real/squeue", "links/squeue"].map(|path| from_odd_caller(&site, path));
    let mut expected = direct.bytes("env");
    expected.retain(|entry| !entry.starts_with(b"Z="));
    expected.push(b"Z=ours");
    assert_eq!(wrapped.bytes("env"), expected);
}

#[test]
fn an_ignored_sigpipe_stays_ignored() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    assert!(site.bash("trap '' PIPE; links/squeue").seen().all("ignored").contains(&"13".into()));
}

#[test]
fn argv0_is_the_targets_name_with_its_links_unresolved() {
    let site = Site::new();
    site.probes("orterun");
    site.link("real/mpirun.openmpi", "orterun");
    site.install("bin = '@/real'\ncommand.mpirun-ucx.target = 'mpirun.openmpi'");
    assert_eq!(site.run("links/mpirun-ucx").seen().all("arg"), ["mpirun.openmpi"]);
}

#[test]
fn the_status_and_the_fatal_signal_are_the_real_programs() {
    let site = Site::linked("squeue sinfo", "preset = 'slurm'");
    site.run("PROBE_EXIT=42 links/squeue").exits(42);
    site.script("real/sinfo", "kill -TERM $$");
    assert_eq!(site.run("links/sinfo").status.signal(), Some(15));
}

#[test]
fn silent_on_both_streams_unless_traced() {
    let site = Site::linked("sbatch", "preset = 'slurm'\nsubmit.constraint = 'a'\nenv.X = 'y'");
    site.script("real/sbatch", "echo 17; echo warned >&2");
    let [direct, wrapped] =
        ["real", "links"].map(|place| site.run(&format!("{place}/sbatch --wrap x")));
    assert_eq!((wrapped.stdout, wrapped.stderr), (direct.stdout, direct.stderr));

    let traced = site.run("HPCSHIM_LOG=debug links/sbatch --wrap x");
    assert_eq!(traced.stdout, "17\n");
    traced.complains("@/profile.toml:4: X is set").complains("execve @/real/sbatch");
}

#[test]
fn what_cannot_be_done_exactly_runs_nothing() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    site.write("profile.toml", "bin = '@/real'\nlibraries.preload = '@/gone.so'");
    // The loader only warns, and runs the program without the library.
    site.run("LD_PRELOAD=@/gone.so real/squeue").exits(0).prints("pid");
    site.run("links/squeue").refuses("@/profile.toml:2: cannot preload @/gone.so");
}

#[test]
fn a_profile_that_anyone_can_write_to_is_refused() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    site.chmod("profile.toml", 0o664);
    site.run("links/squeue").ok();
    site.chmod("profile.toml", 0o666);
    site.run("links/squeue").refuses("writable by anyone");
    site.run("real/squeue").ok();
}

#[test]
fn running_with_another_effective_id_is_refused() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    if !is_root() {
        return eprintln!("skipped: only root can make its ids differ");
    }
    site.run("/usr/bin/setpriv --ruid 65534 real/squeue").ok();
    site.run("/usr/bin/setpriv --ruid 65534 links/squeue").refuses("setuid");
}

#[test]
fn a_callers_preload_enters_the_real_program_alone() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    let noisy = "#include <unistd.h>\n\
        __attribute__((constructor)) void hello(void) { write(2, \"in\\n\", 3); }";
    site.library("libnoisy.so", noisy, "");
    let call = site.run("LD_PRELOAD=@/libnoisy.so links/squeue");
    assert_eq!(call.exits(0).stderr, "in\n", "{} is not static", binary().display());
}
