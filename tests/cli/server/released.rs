//! The hooks that each release has printed. A site keeps the file that it has installed, so it must
//! work with every later binary.
//!
//! `tests/released/*/hooks/PRESET` has the hook for each choice of `--on-error`, `dialogues.jsonl`
//! with jobs as that scheduler hands them over, and the `log.jsonl` of those dialogues.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{gridengine, lsf, pbs};
use crate::support::{Site, checkout};

/// The paths in the hooks, which here lie below the site's directory.
const BINARY: &str = "opt/hpcshim/bin/hpcshim";
const PROFILE: &str = "opt/hpcshim/site.toml";

/// The new value of each field that a hook changes.
type Changes = BTreeMap<String, String>;

/// A line of `dialogues.jsonl`.
#[derive(Deserialize)]
struct Dialogue {
    call: String,
    sent: String,
    /// This is `None` if the job is refused.
    changes: Option<Changes>,
    /// A part of what the hook tells the user or the server's log.
    said: String,
}

/// Installs a hook, hands it one job, and returns the `changes` and all that it has `said`.
type AskHook = fn(&Site, &str, &str) -> (Option<Changes>, String);

/// One release's files for one scheduler, and a site that has the binary and the profile.
struct Release {
    directory: PathBuf,
    site: Site,
}

impl Release {
    /// Returns each release that has printed hooks.
    fn all(preset: &str) -> Vec<Self> {
        let releases = checkout().join("tests/released").read_dir().unwrap();
        let hooks = releases.map(|it| it.unwrap().path().join("hooks")).filter(|it| it.exists());
        let all: Vec<Self> = hooks.map(|hooks| Self::new(&hooks, preset)).collect();
        assert!(!all.is_empty());
        all
    }

    fn new(hooks: &Path, preset: &str) -> Self {
        let mut site = Site::new();
        site.link(BINARY, site.path("tools/hpcshim"));
        site.write(PROFILE, &format!("preset = '{preset}'\ninclude = 'policy.toml'"));
        site.write_bytes("opt/hpcshim/policy.toml", &fs::read(hooks.join("policy.toml")).unwrap());
        if preset == "lsf" {
            site.write("conf/lsf.conf", "# volclava\n");
            site.set("LSF_ENVDIR", "@/conf");
            // This keeps the esub's reports out of this machine's syslog.
            site.script("tools/logger", "/bin/cat >/dev/null");
            // An esub runs as the user, and root's changes are not judged.
            site.drop_root();
        }
        Self { directory: hooks.join(preset), site }
    }

    fn read(&self, name: &str) -> String {
        let text = fs::read_to_string(self.directory.join(name)).unwrap();
        text.replace("/opt/hpcshim/", &self.site.fill("@/opt/hpcshim/"))
    }

    fn dialogues(&self) -> Vec<Dialogue> {
        let lines = self.read("dialogues.jsonl");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn check_dialogues(&self, file: &str, ask: AskHook) {
        for Dialogue { call, sent, changes, said } in self.dialogues() {
            let found = ask(&self.site, &self.read(file), &sent);
            assert!(found.0 == changes && found.1.contains(&said), "{file}, {call}: {found:?}");
        }
    }
}

/// Each hook gives the recorded answers. Without the binary, it does what `--on-error` has chosen.
fn check_hooks(preset: &str, extension: &str, ask: AskHook) {
    let [refusing, accepting] = ["refuse", "accept"].map(|it| format!("{it}.{extension}"));
    for release in Release::all(preset) {
        release.check_dialogues(&refusing, ask);
        release.check_dialogues(&accepting, ask);

        fs::remove_file(release.site.path(BINARY)).unwrap();
        for (file, expected) in [(&refusing, None), (&accepting, Some(Changes::new()))] {
            for Dialogue { call, sent, .. } in release.dialogues() {
                let (changes, said) = ask(&release.site, &release.read(file), &sent);
                assert!(changes == expected && said.contains(BINARY), "{file}, {call}: {said}");
            }
        }
    }
}

fn changes<'t>(pairs: impl Iterator<Item = (&'t str, &'t str)>) -> Changes {
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

/// Grid Engine does not ask its hook about a change of a job.
#[test]
fn grid_engines_verifier_still_works() {
    check_hooks("gridengine", "sh", |site, hook, job| {
        site.write("jsv", hook);
        let output = gridengine::run_script(site, job, job);
        let parameters = output.lines().filter_map(|it| it.strip_prefix("PARAM ")?.split_once(' '));
        let is_accepted = ["CORRECT", "ACCEPT"].iter().any(|it| output.trim_end().ends_with(it));
        assert!(is_accepted || output.contains("\nRESULT STATE REJECT "), "{output}");
        (is_accepted.then(|| changes(parameters)), output)
    });
}

#[test]
fn the_hook_for_pbs_still_works() {
    check_hooks("pbs", "py", |site, hook, event| {
        site.write("hook.py", hook);
        let outcome = pbs::run_hook(site, &serde_json::from_str(event).unwrap());
        let assigned = serde_json::from_value(outcome["assigned"].clone()).unwrap();
        let said = format!("{} {}", outcome["refusal"], outcome["log"]);
        (outcome["refusal"].is_null().then_some(assigned), said)
    });
}

#[test]
fn the_esub_for_lsf_still_works() {
    check_hooks("lsf", "sh", |site, hook, parameters| {
        site.executable("esub", hook);
        let (outcome, lines) = lsf::ask(site, "./esub", parameters);
        let is_accepted = outcome.status.success();
        outcome.exits(if is_accepted { 0 } else { lsf::ABORT });
        let assignments = lines.lines().map(|line| line.split_once('=').unwrap());
        (is_accepted.then(|| changes(assignments)), outcome.stderr)
    });
}

/// These tests need no Lua, so this one runs the hook's command on the bytes that the hook has
/// sent from a real controller. `tests/lab/enforced/released.rs` runs the Lua itself.
#[test]
fn the_command_in_slurms_hook_still_answers() {
    for release in Release::all("slurm") {
        release.check_dialogues("refuse.lua", |site, hook, question| {
            let constant = |name: &str| {
                let (_, rest) = hook.split_once(&format!("\nlocal {name} = \"")).unwrap();
                rest.split('"').next().unwrap()
            };
            let outcome = site.feed(constant("COMMAND"), question);
            let items: Vec<&str> = outcome.ok().stdout.split('\0').collect();
            let [format, verdict @ ("accept" | "refuse"), said, fields @ .., "end", ""] =
                &items[..]
            else {
                panic!("{items:?}");
            };
            assert_eq!(*format, constant("FORMAT"));
            let pairs = fields.chunks(2).map(|pair| (pair[0], pair[1]));
            ((*verdict == "accept").then(|| changes(pairs)), said.to_string())
        });
    }
}

#[test]
fn the_log_of_each_server_can_be_replayed() {
    for preset in ["slurm", "gridengine", "pbs", "lsf"] {
        for release in Release::all(preset) {
            let (site, dialogues) = (&release.site, release.dialogues());
            site.write("log", &fs::read_to_string(release.directory.join("log.jsonl")).unwrap());
            site.write("empty.toml", &format!("preset = '{preset}'"));
            let replay = |it| site.run(&format!("hpcshim replay --json -p {it} log")).ok().json();
            assert_eq!(replay(PROFILE)["same"], dialogues.len(), "{preset}");

            let refusals = dialogues.iter().filter(|it| it.changes.is_none()).count();
            let without_rules = replay("empty.toml");
            assert_eq!(without_rules["allowed"], refusals, "{preset}");
            assert_eq!(without_rules["changed"], dialogues.len() - refusals, "{preset}");
        }
    }
}
