//! What a call meets behind the real sshd: the remote site's links, start-up files, and the user's
//! configuration of ssh. Both sides are one host.

use super::ssh::{self, SHELLS};
use super::{cancel_all, job_output, profile, records};
use crate::lab;
use crate::support::Site;

/// Whether the lab has the system's Slurm. What is the same in every release is tested only there.
fn is_system_release() -> bool {
    std::env::var_os("LAB_SUITE").is_none_or(|suite| suite.is_empty())
}

/// Start-up files in the lab user's home, which other tests share.
struct StartUpFiles(Vec<String>);

impl StartUpFiles {
    fn write(site: &Site, files: &[(&str, &str)]) -> Self {
        let write = |(name, text): &(&str, &str)| {
            let path = format!("{}/home/{name}", lab("LAB_DIR"));
            site.write(&path, &format!("{text}\n"));
            path
        };
        Self(files.iter().map(write).collect())
    }
}

impl Drop for StartUpFiles {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| std::fs::remove_file(file).unwrap());
    }
}

#[test]
fn the_remote_sites_rule_refuses_a_job_and_its_links_repair_the_environment() {
    if !is_system_release() {
        return;
    }
    let (site, _server) = ssh::start();
    let rule = "[[rule]]\nunless = { time = '<= 1h' }\nrefuse = 'Ask for an hour at most.'";
    site.write("site.toml", &format!("{}submit.constraint = 'intel18'\n{rule}", profile("slurm")));
    site.run("hpcshim install -p site.toml --dir site-links").ok();
    // The near links come first there too, as they do where the home directory is shared.
    let export = "export PATH=@/links:@/site-links:$PATH";
    let setenv = "setenv PATH @/links:@/site-links:$PATH";
    let _files = StartUpFiles::write(
        &site,
        &[(".profile", export), (".zprofile", export), (".login", setenv)],
    );
    let whole = site.read("profile.toml");
    let remote = &whole[whole.find("[remote]").unwrap()..whole.find("[command").unwrap()];
    let near = "preset = 'slurm'\nsubmit.constraint = 'v100'";
    for (profile, shells) in [
        (format!("{near}\n{remote}login = true"), &SHELLS[..]),
        (format!("{near}\nbin = '@/site-links'\n{remote}"), &["bash"]),
    ] {
        site.install(&profile);
        for shell in shells {
            let call = |words: &str| site.run(&format!("LOGIN={shell} links/{words}"));
            call("sbatch -t 2-0 --wrap true").exits(125).complains("Ask for an hour at most.");
            assert_eq!(call("sinfo -ho %R").ok().stdout, "main\n");
            let id = call("sbatch --parsable -H -t 5 --wrap true").ok().stdout.clone();
            assert_eq!(records(&site, &id)[0]["Features"], "v100&intel18");
        }
        site.feed("links/srun -t 2-0 cat", "input")
            .exits(125)
            .complains("Ask for an hour at most.");
        assert_eq!(site.feed("links/srun -Q -t 5 cat", "input").ok().stdout, "input");
    }
    site.run("hpcshim doctor -p links").ok().prints("the remote host's own links refuse it");
    cancel_all(&site);
}

#[test]
fn a_job_meets_the_remote_links_and_their_slurm() {
    let (site, _server) = ssh::start();
    let without_bin = profile("slurm").replace("\nbin = ", "\n# bin = ");
    let rule = "[[rule]]\nwhen = { time = '> 1h' }\nrefuse = 'Ask for an hour at most.'";
    assert!(without_bin.contains("# bin = "));
    site.write("site.toml", &format!("{without_bin}{rule}"));
    let path = format!("PATH=@/site-links:{}/bin:/usr/bin:/bin", lab("LAB_PREFIX"));
    site.run(&format!("{path} @/tools/hpcshim install -p site.toml --dir site-links")).ok();
    let _files = StartUpFiles::write(&site, &[(".bashrc", &format!("export {path}"))]);
    let whole = site.read("profile.toml");
    let remote = &whole[whole.find("[remote]").unwrap()..whole.find("[command").unwrap()];
    site.install(&format!("preset = 'slurm'\n{remote}"));
    site.script("job.sh", "command -v srun; srun echo ran; sbatch -t 2-0 --wrap true");
    // The caller's PATH has the system's clients, which cannot load another release's plugins.
    let output = job_output(&site, "PATH=/usr/bin:/bin links/sbatch --parsable -t 5 job.sh");
    assert!(output.starts_with("@/site-links/srun\nran\n"), "{output}");
    assert!(output.contains("Ask for an hour at most."), "{output}");
}

#[test]
fn a_call_that_comes_back_to_its_own_links_ends() {
    if !is_system_release() {
        return;
    }
    let (site, _server) = ssh::start();
    let whole = site.read("profile.toml");
    site.write("profile.toml", &whole.replace("@/real/probe", "@/links/probe"));
    site.run("links/probe").fails(127, "except as a link of a profile that has been applied");
    site.write("profile.toml", &whole);
    site.script("real/probe", "exec @/links/probe");
    site.run("links/probe").refuses("has gone through ssh 8 times");
}

#[test]
fn a_start_up_file_that_reads_or_prints_is_cured_or_named() {
    if !is_system_release() {
        return;
    }
    let (site, _server) = ssh::start();
    site.script("job.sh", "echo ran");
    let doctor = || site.run("hpcshim doctor -p links");
    doctor().ok().lacks("login");
    {
        let _files = StartUpFiles::write(
            &site,
            &[(".bashrc", "read a; read b"), (".zshenv", "read a"), (".cshrc", "set a = \"$<\"")],
        );
        for shell in ["bash", "zsh", "tcsh"] {
            let submission = format!("LOGIN={shell} sbatch --parsable <job.sh");
            assert_eq!(job_output(&site, &submission), "ran\n");
            site.feed(&format!("LOGIN={shell} links/srun cat"), "input").refuses("takes the input");
        }
        doctor().exits(1).prints("a start-up file there takes the input");
    }
    for (text, cause) in [("cat >/dev/null", "has read the input"), ("exec zsh", "another shell")] {
        let _files = StartUpFiles::write(&site, &[(".bashrc", text)]);
        site.feed("links/sbatch", "#!/bin/sh\necho ran\n").refuses(cause);
    }
    let _files = StartUpFiles::write(&site, &[(".bashrc", "echo Welcome")]);
    doctor().exits(1).prints("prints into the output of every command").prints("| Welcome");
}

#[test]
fn a_configuration_for_logging_in_does_not_disturb_a_call() {
    if !is_system_release() {
        return;
    }
    let (site, _server) = ssh::start();
    site.write("profile.toml", &site.read("profile.toml").replace("-F/dev/null", "-F@/config"));
    site.script("real/probe", "cat; exit 42");
    for lines in [
        "RemoteCommand tmux attach\nRequestTTY force",
        "PermitLocalCommand yes\nLocalCommand echo connected",
        "SessionType none",
        "StdinNull yes",
        "ForkAfterAuthentication yes",
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
    ] {
        site.write("config", lines);
        assert_eq!(site.run("links/sinfo -ho %R").ok().stdout, "main\n", "{lines}");
        assert_eq!(site.feed("links/probe", "input").exits(42).stdout, "input", "{lines}");
    }
}
