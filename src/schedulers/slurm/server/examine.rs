//! `doctor`'s questions to the controller about the hook.

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::family::doctor::{Doctor, values_in};
use crate::family::server::PROBE_QUEUE;

/// Under `--test-only` the controller calls the hook, but creates no job.
pub const PROBE: &[&str] = &["sbatch", "--test-only", "--partition", PROBE_QUEUE, "--wrap", "true"];
/// The seconds within which the hook answers.
const LONGEST_WAIT: u32 = 2;

fn configuration(doctor: &mut dyn Doctor) -> Option<Word> {
    doctor.try_to_ask(&[b"scontrol", b"show", b"config"])
}

/// scontrol prints the account with its number, as in `slurm(64030)`.
pub fn slurm_user(doctor: &mut dyn Doctor) -> Option<Word> {
    values_in(&configuration(doctor)?, b"SlurmUser").next()?.fields(b'(').next().map(Word::from)
}

pub fn examine(doctor: &mut dyn Doctor) -> Option<bool> {
    let config = configuration(doctor)?;
    let plugins = values_in(&config, b"JobSubmitPlugins").next()?.fields(b',');
    let mut from_lua = plugins.skip_while(|name| !name.is_one_of("lua job_submit/lua"));
    if from_lua.next().is_none() {
        return Some(false);
    }
    // job_submit.lua cannot be read from here, and may be the site's own. Only the answer to the
    // probe job shows whether it calls hpcshim.
    let words: Vec<&[u8]> = PROBE.iter().map(|word| word.as_bytes()).collect();
    if doctor.run(&words)?.stderr.find(b"hpcshim: ").is_none() {
        return Some(false);
    }
    if let Some(later) = from_lua.next() {
        let cause = format!("the plugin {} can change a job after the hook", show(later));
        doctor.warn("server-hook", Error::new(cause).fix("put lua last in JobSubmitPlugins"));
    }
    let timeout = values_in(&config, b"MessageTimeout").find_map(|it| it.words().next()?.number());
    if timeout.is_some_and(|seconds: u32| seconds <= LONGEST_WAIT) {
        let cause = "a client can give up before the hook has answered, and its job still be made";
        doctor.warn("server-hook", Error::new(cause).fix("raise MessageTimeout in slurm.conf"));
    }
    Some(true)
}
