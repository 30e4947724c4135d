//! Runs a rule's hook. The hook reads the call as JSON on standard input, and may refuse the call
//! or print one more layer of settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::guard::Guard;
use super::program::ProgramSearch;
use crate::base::bytes::{Bytes, Word, lossy, path_bytes, show, show_lines};
use crate::base::children::{self, Leftovers, Limits, RunError, RunResult};
use crate::base::content::stream_of;
use crate::base::environment::{DEFAULT_PATH, Environment};
use crate::base::error::{Error, ErrorKind, Result, Status, describe};
use crate::base::source::Origin;
use crate::job::{Facts, Reasons};
use crate::policy::{Call, HookOutput, IN_HOOK, Machine, Purpose};
use crate::presets::Preset;
use crate::profile::{Expander, Hook, HookOutputs, Profile, lookup};
use crate::sys::PostponedTermination;

/// The most bytes that a hook may print on standard output, and likewise on standard error.
const MAX_OUTPUT: usize = 64 << 10;

/// The description of a call that a hook receives as JSON.
pub struct HookInput<'q> {
    pub command: &'q [u8],
    pub args: &'q [&'q [u8]],
    pub user: &'q [u8],
    pub cwd: Option<Word>,
    pub components: &'q [Facts<'q>],
    pub script: Option<&'q [u8]>,
}

/// The directory of links that is prepended to a hook's PATH, so that the hook can call the
/// profile's commands.
enum Links {
    Installed(PathBuf),
    /// Links that are made for one run of the hook, and removed when this value is dropped. Under
    /// `hpcshim run`, `explain` and `replay`, the profile may have no installed links.
    Temporary(TempDir),
}

/// Runs a hook and waits for it. An error refuses the call, whether the hook itself refused or
/// could not be run, and its kind says which. `outputs` takes ownership of the printed text, from
/// which the new layer borrows.
#[cold]
pub fn run<'p>(
    hook: &Hook,
    at: Origin,
    input: &HookInput,
    profile: &Profile,
    outputs: &'p HookOutputs<'p>,
    call: Call,
) -> Result<HookOutput<'p>> {
    let words = match command_line(hook, at, call.env) {
        Err(error)
            if call.machine == Machine::Offline && error.details().status == Status::NotFound =>
        {
            let stderr =
                format!("hpcshim: {at}: the hook is not on this machine, and is taken to agree\n");
            return Ok(HookOutput { layer: None, stderr: stderr.into() });
        }
        // The exit statuses 126 and 127 would suggest that the command itself could not be run.
        words => words.map_err(|error| error.status(Status::Refused))?,
    };
    // This is declared before `links`, and so is dropped after it. A signal therefore cannot end
    // the process while the temporary directory of links exists.
    let termination = PostponedTermination::begin();
    let links = Links::for_profile(profile, input.command).map_err(|error| error.at(at))?;
    let mut command = Command::new(words[0].as_path());
    command.args(words[1..].iter().map(|word| OsStr::from_bytes(word)));
    command.stdin(stream_of(&input.to_json(call))?);
    command
        .env_clear()
        .envs(call.env.variables().map(|(name, value)| (name.as_path(), value.as_path())));
    let search_path =
        [path_bytes(links.path()), call.env.get(b"PATH").unwrap_or(DEFAULT_PATH)].join(&b':');
    command.env("PATH", search_path.as_path()).env(IN_HOOK, "1");

    let (name, limit) = (show(&words[0]), hook.timeout()?);
    let refused = |why: &str| call.refusal(why).at(at);
    let limits = Limits { time: limit, output: MAX_OUTPUT, leftovers: Leftovers::AreRefused };
    let RunResult { status, stdout, stderr } =
        children::run_postponing(&mut command, limits, &termination);
    let status = status.map_err(|error| {
        let (what, fix) = describe_failure(error, limit);
        refused(&format!("the hook {name} {what}")).fix(fix)
    })?;
    let message = show_lines(stderr.trim_ascii());
    match (status.code(), status.signal()) {
        (Some(0), _) if stdout.trim_ascii().is_empty() => Ok(HookOutput { layer: None, stderr }),
        (Some(0), _) => Ok(HookOutput { layer: Some(outputs.read(at, stdout)?), stderr }),
        (Some(code), _) => {
            let silence = format!("the hook {name} ended with status {code}, and did not say why");
            // With these statuses, env and the shells say that they could not run a program.
            let kind = if matches!(code, 126 | 127) { ErrorKind::Fault } else { ErrorKind::Hook };
            Err(refused(if message.is_empty() { &silence } else { &message }).kind(kind))
        }
        (None, signal) => {
            let suffix =
                if message.is_empty() { message } else { format!(", having said: {message}") };
            Err(refused(&format!(
                "the hook {name} was killed by signal {}{suffix}",
                signal.unwrap_or_default()
            )))
        }
    }
}

/// Returns the path of the hook's program, followed by its expanded arguments. Fails if the program
/// cannot be found or is writable by anyone.
pub fn command_line(hook: &Hook, at: Origin, env: &Environment) -> Result<Vec<Word>> {
    let expander = Expander::new(env);
    let (program, args) = hook.words().split_first().expect("validation has seen a program");
    let mut name = expander.value(program)?;
    if name.contains(&b'/') {
        name = program.absolute(name)?;
    }
    let found = ProgramSearch::helper(name, at).find_on(
        Machine::Real,
        env,
        &Guard::default(),
        &mut Reasons::unwanted(),
    );
    let path = found
        .map_err(|error| {
            let cause = format!("the hook cannot be run: {}", error.details().cause);
            Error::new(cause)
                .at(at)
                .fix("name a program that every user can run")
                .status(error.details().status)
        })?
        .path;
    if path.as_path().metadata().is_ok_and(|found| found.mode() & 0o002 != 0) {
        let cause =
            format!("the hook {} is writable by anyone, and runs as every user", show(&path));
        return Err(Error::new(cause).at(at).fix(format!("chmod o-w {}", show(&path))));
    }
    let args = args.iter().filter_map(|text| expander.argument(text).transpose());
    [Ok(path)].into_iter().chain(args).collect()
}

/// Returns what went wrong, as the rest of a sentence about the hook, and how to fix it.
fn describe_failure(error: RunError, limit: Duration) -> (String, &'static str) {
    match error {
        RunError::CannotStart(error) => (
            format!("cannot be started: {}", describe(&error)),
            "check that it runs when it is called directly",
        ),
        RunError::TookTooLong => (
            format!("did not end within {}", humantime::format_duration(limit)),
            "try again, or have the hook's `timeout` raised",
        ),
        RunError::TooMuchOutput => {
            (format!("printed more than {} KiB", MAX_OUTPUT >> 10), "have it print less")
        }
        RunError::LeftChild => {
            ("left a process behind".into(), "have it wait for all that it starts")
        }
        RunError::Interrupted => ("was interrupted".into(), "try again"),
    }
}

impl HookInput<'_> {
    fn to_json(&self, call: Call) -> Word {
        let components: Vec<Value> = self.components.iter().map(|facts| facts.to_json()).collect();
        let (path, args) = self.components[0].script_and_args().unzip();
        let object = json!({
            "command": lossy(self.command),
            "args": self.args.iter().map(|arg| lossy(arg)).collect::<Value>(),
            "user": lossy(self.user),
            "cwd": self.cwd.as_deref().map(lossy),
            "job": components.first(),
            "components": components,
            "script": self.script.map(lossy),
            "script_path": path.flatten().as_deref().map(lossy),
            "script_args": args.map(|args| args.iter().map(|arg| lossy(arg)).collect::<Value>()),
            "via": call.via(),
            "modifies": call.modifies(),
            "dry_run": call.purpose != Purpose::Run,
        });
        format!("{object}\n").into_bytes()
    }
}

impl Links {
    fn for_profile(profile: &Profile, command: &[u8]) -> Result<Self> {
        let file = &profile.source().path;
        let fail = |error| {
            Error::io("make links for the hook in", &std::env::temp_dir(), error)
                .fix("set TMPDIR to a directory with room")
        };
        if file.ends_with(lookup::FILE_NAME) && file.with_file_name(command.as_path()).is_symlink()
        {
            return Ok(Self::Installed(path::absolute(file.with_file_name("")).map_err(fail)?));
        }
        let directory = tempfile::Builder::new().prefix("hpcshim-hook-").tempdir().map_err(fail)?;
        symlink(profile.source().real_path()?, directory.path().join(lookup::FILE_NAME))
            .map_err(fail)?;
        let hpcshim = std::env::current_exe().map_err(fail)?;
        for name in command_names(profile) {
            symlink(&hpcshim, directory.path().join(name)).map_err(fail)?;
        }
        Ok(Self::Temporary(directory))
    }

    fn path(&self) -> &Path {
        match self {
            Self::Installed(path) => path,
            Self::Temporary(directory) => directory.path(),
        }
    }
}

/// Returns the name of every command for which `install` might make a link.
fn command_names(profile: &Profile) -> std::collections::BTreeSet<String> {
    let common = profile.common_settings();
    let of_presets =
        Preset::all_in(&common).flat_map(|(preset, _)| preset.family().commands.split(' '));
    let named = common.links.iter().flat_map(|links| links.value.clone()).chain(profile.commands());
    let named = named.map(|name| name.text.into_owned()).filter(|name| !name.contains('/'));
    of_presets.map(String::from).chain(named).collect()
}
