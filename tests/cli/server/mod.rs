//! `enforce`, the printed hooks, and what `explain`, `test`, `doctor` and `replay` say of a server.

mod changes;
mod enforce;
mod evaluation;
mod gridengine;
mod lsf;
mod pbs;
mod released;
mod serving;
mod slurm;

use crate::support::Site;

/// A site whose `profile.toml` has these lines, for Slurm.
fn slurm_site(profile: &str) -> Site {
    let site = Site::new();
    site.write("profile.toml", &format!("preset = 'slurm'\n{profile}"));
    site
}

/// Returns one `[[rule]]` for each text, in which `; ` separates the keys.
fn rules(rules: &[&str]) -> String {
    rules.iter().map(|keys| format!("[[rule]]\n{}\n", keys.replace("; ", "\n"))).collect()
}

/// Runs `hpcshim test` on cases that are written like `rules`, and expects all of them to pass.
#[track_caller]
fn passes(site: &Site, cases: &[&str]) {
    let case = |keys: &&str| format!("[[test]]\nname = 'case'\n{}\n", keys.replace("; ", "\n"));
    site.write("cases.toml", &cases.iter().map(case).collect::<String>());
    site.run("hpcshim test -p profile.toml cases.toml").ok();
}
