//! `[log]`: one JSON line for each call. A line that cannot be written is lost silently.

mod redact;
pub mod sink;

use std::time::SystemTime;

use nix::unistd::{gethostname, getpid, getuid};
use serde::Serialize;

use crate::base::bytes::{Bytes, lossy, path_bytes};
use crate::base::error::Error;
use crate::plan::{Call, Plan};
use crate::profile::{Expander, Settings, Source};

#[derive(Serialize)]
struct Line {
    time: String,
    uid: u32,
    pid: i32,
    host: Option<String>,
    cwd: Option<String>,
    command: String,
    args: Vec<String>,
    args_after: Option<Vec<String>>,
    refusal: Option<String>,
}

#[inline(never)]
pub fn record(source: &Source, settings: &Settings, call: Call, plan: Result<&Plan, &Error>) {
    if call.is_bypassed() || plan.is_ok_and(|plan| plan.client.is_repeat) {
        return;
    }
    let redactor = redact::Redactor::new(settings, call.command.file_name());
    let line = Line {
        time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        uid: getuid().as_raw(),
        pid: getpid().as_raw(),
        host: gethostname().ok().map(|name| lossy(name.as_encoded_bytes())),
        cwd: std::env::current_dir().ok().map(|directory| lossy(path_bytes(&directory))),
        command: lossy(call.command),
        args: redactor.words(call.args),
        args_after: plan.ok().map(|plan| redactor.words(plan.client_args())),
        refusal: plan.err().map(Error::to_string),
    };
    let Ok(mut json) = serde_json::to_vec(&line) else { return };

    let expander = Expander::new(source, call.env);
    let path = |text: &Option<_>| expander.path(text.as_ref()?).ok();
    if let Some(socket) = path(&settings.log.syslog) {
        let _ = sink::send(socket.as_path(), line.pid, &json);
    }
    if let Some(file) = path(&settings.log.file) {
        json.push(b'\n');
        let _ = sink::append(file.as_path(), &json);
    }
}
