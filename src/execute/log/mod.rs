//! `[log]`: one JSON line for each call. A line that cannot be written is lost silently.

mod redact;
pub mod sink;

use std::time::SystemTime;

use nix::unistd::{gethostname, getpid, getuid};
use serde::Serialize;

use crate::base::bytes::{Bytes, Word, lossy, path_bytes};
use crate::base::error::Error;
use crate::plan::{Call, Plan};
use crate::profile::{Expander, Settings, Socket};
use redact::Redactor;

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
pub fn record(settings: &Settings, call: Call, plan: Result<&Plan, &Error>) {
    if call.is_bypassed() || plan.is_ok_and(|plan| plan.is_repeat) {
        return;
    }
    let expander = Expander::new(call.env);
    let redactor = Redactor::new(settings, call.command, &expander);
    let typed: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
    let args = redactor.words(&typed);
    let line = Line {
        time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        uid: getuid().as_raw(),
        pid: getpid().as_raw(),
        host: gethostname().ok().map(|name| lossy(name.as_encoded_bytes())),
        cwd: std::env::current_dir().ok().map(|directory| lossy(path_bytes(&directory))),
        command: lossy(call.command),
        args_after: plan.ok().map(|plan| redactor.words(plan.exec.client_args())),
        refusal: plan.err().map(|error| redact::in_message(error.to_string(), &typed, &args)),
        args,
    };
    let Ok(mut json) = serde_json::to_vec(&line) else { return };

    if let Some(Socket(text)) = &settings.log.syslog
        && let Ok(socket) = expander.path(text)
    {
        let _ = sink::send(socket.as_path(), line.pid, &json);
    }
    if let Some(text) = &settings.log.file
        && let Ok(file) = expander.path(text)
    {
        json.push(b'\n');
        let _ = sink::append(file.as_path(), &json);
    }
}
