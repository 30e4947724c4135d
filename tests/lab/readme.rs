//! Runs the README's examples as they are written, on a Slurm in `/opt/slurm`.
//!
//! A block whose first line is `# PATH` is saved as that file. In a console block, each `$` line
//! must print what follows it, in which `...` stands for any text.

use std::fs;
use std::process::Command;

use crate::in_slurm::administer;
use crate::lab;
use crate::support::{Site, checkout, must};

/// Printed between two commands.
pub const MARK: &str = "<next>\n";

/// hpcshim must be in `/usr/bin`.
pub fn assert_examples_work(site: &Site) {
    move_slurm_to_opt();
    for queue in ["gpu", "long"] {
        administer(&format!("scontrol create PartitionName={queue} Nodes=ALL"));
    }
    let (script, examples) = read(&fs::read_to_string(checkout().join("README.md")).unwrap());
    // A real build has the place of its slurm.conf compiled in.
    let shell = "export HOME=/home/me PATH=/opt/slurm/bin:/usr/bin:/bin \
        SLURM_CONF=/opt/slurm/etc/slurm.conf; cd; exec 2>&1";
    let output = site.bash(&format!("{shell}\n{script}")).stdout;
    let printed: Vec<&str> = output.split(MARK).skip(1).collect();
    assert!(examples.len() >= 6 && printed.len() == examples.len(), "{output}");
    for ((command, shown), printed) in examples.iter().zip(printed) {
        assert!(agrees(shown, printed), "$ {command}\n{printed}\nThe README has:\n{shown}");
    }
}

/// Gives the lab's user `/home/me` too. Both mounts vanish with the lab.
fn move_slurm_to_opt() {
    let (prefix, user) = (lab("LAB_PREFIX"), lab("LAB_USER"));
    must(Command::new("bash").arg("-ec").arg(format!(
        "mount -t tmpfs -o mode=755 lab /opt; cp -a {prefix} /opt/slurm
         sed -i 's|{prefix}|/opt/slurm|' /opt/slurm/etc/slurm.conf
         mount -t tmpfs -o mode=755 lab /home; install -d -o {user} /home/me"
    )));
}

/// A script that does it all, and each command with the output that is shown.
pub fn read(readme: &str) -> (String, Vec<(String, String)>) {
    let (mut script, mut examples) = (String::new(), Vec::new());
    for block in readme.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "console" {
            for example in format!("\n{text}").split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                script += &format!("printf '{MARK}'\n{command}\n");
                examples.push((command.into(), shown.into()));
            }
        } else if let Some(path) = text.lines().next().unwrap().strip_prefix("# ") {
            script += &format!("cat >{path} <<'END'\n{text}END\n");
        }
    }
    (script, examples)
}

pub fn agrees(shown: &str, printed: &str) -> bool {
    let (shown, printed) = (shown.trim_end(), printed.trim_end());
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|skipped| printed.get(skipped..)).any(|it| agrees(rest, it))
}
