//! What the properties share: a caller, and a call that is planned and never run.

use std::ffi::CStr;

use hpcshim::base::environment::Environment;
use hpcshim::base::source::Source;
use hpcshim::job::Facts;
use hpcshim::plan::plan_call;
use hpcshim::policy::{Call, Purpose, Reading};
use hpcshim::presets;
use hpcshim::profile::Profile;
use serde_json::Value;

pub const CALLER: [&CStr; 3] = [c"HOME=/nonexistent", c"A=a:b", c"LD_LIBRARY_PATH=:/x"];

pub type Words = Vec<Vec<u8>>;

pub fn parse(source: &Source) -> Option<Profile<'_>> {
    Profile::parse(source, &Environment::new(&CALLER), presets::NAMES).ok()
}

pub fn source(text: &str) -> Source {
    Source::new("/bin/sh".into(), text.into())
}

/// The arguments that the client would get, or the message.
pub fn plan(
    profile: &Profile,
    command: &[u8],
    args: &[&[u8]],
    env: &[&CStr],
) -> Result<Words, String> {
    plan_with_file(profile, command, args, env).map(|(args, _)| args)
}

/// Works like `plan`, and also returns the edited copy of a file that the arguments name.
pub fn plan_with_file(
    profile: &Profile,
    command: &[u8],
    args: &[&[u8]],
    env: &[&CStr],
) -> Result<(Words, Option<Vec<u8>>), String> {
    // A hook is any program at all.
    if profile.files().any(|file| file.text().contains("hook")) {
        return Err("it has a hook".into());
    }
    let env = &Environment::new(env);
    let call =
        Call { reading: Reading::NoInput, wants_reasons: true, ..Call::new(command, args, env) };
    let plan = plan_call(profile, call).plan.map_err(|error| error.to_string())?;
    let copy = plan.exec.inputs.iter().find(|input| input.is_file);
    let copy = copy.map(|input| input.content.whole().unwrap().to_vec());
    Ok((plan.exec.client_args().to_vec(), copy))
}

/// Those of each component, as `explain` has them. None unless the call creates a job.
pub fn facts(profile: &Profile, command: &[u8], args: &[&[u8]], env: &[&CStr]) -> Vec<Value> {
    let env = &Environment::new(env);
    let (reading, purpose) = (Reading::NoInput, Purpose::Report);
    let planned = plan_call(profile, Call { reading, purpose, ..Call::new(command, args, env) });
    let Some(job) = planned.evaluation.users_job.known() else { return Vec::new() };
    let components = Facts::of_each_component(job, &planned.evaluation.settings, &planned.caller);
    components.map(Facts::to_json).collect()
}

pub fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_alphanumeric)
}
