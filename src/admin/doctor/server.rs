//! Finds out whether the server's hook is installed, and whether it works.

use serde::Serialize;

use crate::admin::clients::Clients;
use crate::admin::enforce::rules_that_judge_twice;
use crate::base::bytes::{Bytes, path_bytes, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::family::doctor::Doctor;
use crate::profile::Profile;
use crate::profile::fact::Fact;
use crate::server::{PROBE_ANSWER, Server};

/// What `doctor` has found out about the server's hook. The names are those in its JSON.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookState {
    Works,
    Broken,
    NotInstalled,
    /// The server could not be asked, or does not tell this user.
    Unknown,
}

impl HookState {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Works => "The server's hook is installed, and works.",
            Self::Broken => "The server's hook is installed, but does not work.",
            Self::NotInstalled => {
                "The server's hook is not installed, so only the links apply the rules."
            }
            Self::Unknown => "Whether the server's hook is installed cannot be told from here.",
        }
    }
}

/// Returns `None` if the profile has no policy that a server could enforce.
pub fn check(profile: &Profile, env: &Environment, clients: &mut Clients) -> Option<HookState> {
    let server = Server::of_profile(profile).ok()?;
    let has_policy = |name: &str| {
        let settings = profile.settings(name.as_bytes());
        !settings.rule.is_empty() || settings.submit.first_setting().is_some()
    };
    if !server.launchers().any(has_policy) {
        return None;
    }
    // A query that fails here only leaves the state unknown. Most sites have no hook at all.
    clients.warns_of_giving_up = false;
    let state = match (server.hook.examine)(clients) {
        Some(true) => probe(server, profile, clients),
        Some(false) => HookState::NotInstalled,
        None => HookState::Unknown,
    };
    let tests_via =
        profile.all_rules().iter().any(|it| it.head().facts().any(|it| it == Fact::Via));
    if tests_via || matches!(state, HookState::Works | HookState::Broken) {
        for problem in rules_that_judge_twice(server, profile, env) {
            clients.warn("judged-twice", problem);
        }
    }
    Some(state)
}

/// Submits a job that the hook always refuses, and reads the reason.
fn probe(server: Server, profile: &Profile, clients: &mut Clients) -> HookState {
    let words: Vec<&[u8]> = server.hook.probe.iter().map(|word| word.as_bytes()).collect();
    let Some(output) = clients.run(&words) else { return HookState::Unknown };
    let said = [output.stderr, output.stdout].concat();
    let ours = said.fields(b'\n').find_map(|line| Some(&line[line.find(b"hpcshim: ")?..]));
    // Without a message of hpcshim's, the job has not reached the hook: the server may be down.
    let Some(message) = ours.map(<[u8]>::trim_ascii_end) else { return HookState::Unknown };
    let Some(path) = message.strip_prefix(PROBE_ANSWER.as_bytes()) else {
        let cause = format!("the server's hook fails: {}", show(message));
        let fix = "mend that on the server's host";
        clients.error("server-hook", Error::new(cause).fix(fix));
        return HookState::Broken;
    };
    // Grid Engine's client adds a full stop.
    let path = path.strip_suffix(b".").unwrap_or(path);
    if !profile.files().any(|file| path_bytes(file.origin(0).file()) == path) {
        let cause =
            format!("the server's hook applies {}, which is no file of this profile", show(path));
        let fix = "nothing, if that is meant; or let both include one file of rules";
        clients.warn("server-hook", Error::new(cause).fix(fix));
    }
    HookState::Works
}
