//! `[remote]` through a real sshd on the lab's loopback.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command};

use super::{job_output, profile, records, site};
use crate::support::Site;
use crate::{eventually, lab};

pub const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "tcsh"];

pub struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The lab's user has a further name for each login shell, and `LOGIN` chooses among them.
pub fn start() -> (Site, Server) {
    let (site, home) = (site(), lab("LAB_DIR") + "/home");
    let mut accounts =
        std::fs::File::options().append(true).open(lab("LAB_DIR") + "/state/passwd").unwrap();
    for shell in SHELLS {
        writeln!(accounts, "as-{shell}:*:61000:61000::{home}:/bin/{shell}").unwrap();
    }
    site.bash(
        "for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done; \
        echo \"* $(cat host.pub)\" >known",
    )
    .ok();
    // The default key exchange would take most of each connection's time.
    site.write(
        "sshd_config",
        "ListenAddress 127.0.0.1:2222\nHostKey @/host\nKexAlgorithms curve25519-sha256\n\
        AuthorizedKeysFile @/user.pub\nStrictModes no\nPidFile none\nBanner @/user.pub\n",
    );
    std::fs::create_dir_all("/run/sshd").unwrap();
    let server = Server(
        Command::new("/usr/sbin/sshd").arg("-Df").arg(site.path("sshd_config")).spawn().unwrap(),
    );
    eventually("sshd", || std::net::TcpStream::connect("127.0.0.1:2222").is_ok());

    let options =
        "\"BatchMode=yes\", '-F/dev/null', '-p2222', '-i@/user', '-oUserKnownHostsFile=@/known'";
    let remote = profile("submit-host")
        .replace("\"login1\"", "'as-${LOGIN:-bash}@127.0.0.1'")
        .replace("\"BatchMode=yes\"", options);
    site.probes("probe");
    site.install(
        &(remote
            + "[command.probe]\ntarget = '@/real/probe'\n\
        [command.sbatch.submit]\nconstraint = 'v100'"),
    );
    (site, server)
}

#[test]
fn every_login_shell_passes_arguments_input_and_status() {
    let (site, _server) = start();
    let every_byte: Vec<u8> = (1..=255).collect();
    let long = "long ".repeat(10_000);
    let args = [
        &every_byte[..],
        b"",
        b"!!",
        b"$(id)",
        b"-oProxyCommand=x",
        b"a\\\nb\n",
        b"~",
        long.as_bytes(),
    ];
    for shell in SHELLS {
        let mut command = site.command(&format!("LOGIN={shell} links/probe"));
        let seen = site.finish(command.args(args.map(OsStr::from_bytes)), Some(&every_byte)).seen();
        assert!(seen.var("SHELL").ends_with(&format!("/{shell}")));
        assert_eq!(seen.bytes("arg")[1..], args, "{shell}");
        assert_eq!(seen.bytes("stdin"), [&every_byte], "{shell}");
        site.run(&format!("LOGIN={shell} links/srun -Q sh -c 'exit 42'")).exits(42);
    }
}

#[test]
fn a_job_with_odd_arguments_runs_in_the_callers_directory() {
    let (site, _server) = start();
    site.script(
        "job.sh",
        "printf '[%s]' \"$@\" \"$PWD/\" \"$VALUE\" \"$SLURMD_NODENAME\" \"$SLURM_JOB_NAME\"",
    );
    for shell in SHELLS {
        let start = format!(
            "LOGIN={shell} VALUE=$'two\\nlines, \"$x\"!' sbatch --parsable -C \
                'intel18|amr' -J \"it's mine\""
        );
        let rest = "[@/][two\nlines, \"$x\"!][i18v][it's mine]";
        assert_eq!(
            job_output(&site, &format!("{start} job.sh 'a b' '\"c\"'")),
            format!("[a b][\"c\"]{rest}")
        );
        assert_eq!(job_output(&site, &format!("cat job.sh | {start}")), rest);
    }
    let id = site.bash("sbatch --parsable -H -C 'intel18|amr' job.sh").ok().stdout.clone();
    assert_eq!(records(&site, &id)[0]["Features"], "intel18&v100|amr&v100");
    site.bash(&format!("scancel {id}")).ok();
}

#[test]
fn an_interactive_call_gets_a_terminal() {
    let (site, _server) = start();
    for call in ["srun -Q --pty tty", "salloc -Q tty"] {
        site.run(&format!("SHELL=/bin/sh /usr/bin/script -qec '{call}' /dev/null"))
            .ok()
            .prints("/dev/pts/")
            .lacks("closed");
    }
    site.bash("salloc -Q tty").prints("not a tty");
}
