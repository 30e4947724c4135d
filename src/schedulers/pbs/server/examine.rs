//! Asks qmgr whether the hook is installed, for `doctor`.

use crate::base::bytes::Bytes;
use crate::base::error::Error;
use crate::family::doctor::{Doctor, values_in};
use crate::schedulers::pbs::qstat::unwrapped;

const EVENTS: [&str; 3] = ["queuejob", "modifyjob", "movejob"];
/// The least `alarm`, in seconds, that lets the printed hook give up by itself. The hook does so
/// after less than two seconds, and PBS counts whole seconds.
const LEAST_ALARM: u32 = 3;

pub fn examine(doctor: &mut dyn Doctor) -> Option<bool> {
    let answer = doctor.run(&[b"qmgr", b"-c", b"list hook hpcshim"])?;
    // Only root on the server's host may list hooks. qmgr tells anyone else so with status 0.
    if !answer.stdout.starts_with(b"Hook ") {
        return answer.stderr.find(b"hook not found").map(|_| false);
    }
    let settings = unwrapped(&answer.stdout);
    let setting = |name: &str| values_in(&settings, name.as_bytes()).next().unwrap_or_default();
    let problem = |cause: String, setting: String| {
        Error::new(cause).fix(format!("qmgr -c 'set hook hpcshim {setting}'"))
    };
    let has_event = |event: &str| setting("event").fields(b',').any(|it| it == event.as_bytes());
    for event in EVENTS.into_iter().filter(|event| !has_event(event)) {
        let cause = format!("the server does not run the hook hpcshim for {event}");
        doctor.error("server-hook", problem(cause, format!("event += {event}")));
    }
    if setting("alarm").number().is_some_and(|seconds: u32| seconds < LEAST_ALARM) {
        let cause = "the hook's alarm may reject a job before --on-error can act";
        doctor.warn("server-hook", problem(cause.into(), format!("alarm = {LEAST_ALARM}")));
    }
    let is_enabled = setting("enabled") == b"true";
    if !is_enabled {
        let cause = "the hook hpcshim is disabled";
        doctor.warn("server-hook", problem(cause.into(), "enabled = true".into()));
    }
    Some(is_enabled && has_event("queuejob"))
}
