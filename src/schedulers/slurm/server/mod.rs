//! Slurm's hook: a `job_submit.lua` that hands each job, and each `scontrol update`, to hpcshim.
//!
//! `protocol.rs` parses what the Lua sends into `Fields`, and `request.rs` describes those as a
//! call of a client. For `scontrol update`, `modification.rs` first applies the user's change to
//! the job's record. `client.rs` converts in the other direction, from options to fields.
//! `answer.rs` uses it to find the fields that differ after the profile's changes, which make up
//! the answer.

mod abilities;
mod answer;
mod client;
mod examine;
mod fields;
mod modification;
mod protocol;
mod request;
mod table;
mod tres;

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::family::server::{HookSetup, HookUser, ServerHook, Submission, User, Verdict, fill_in};
use protocol::Question;

pub static HOOK: ServerHook = ServerHook {
    print,
    instructions: "\
        Save the output as job_submit.lua, beside slurm.conf on each controller.\n\
        Add lua to JobSubmitPlugins in slurm.conf, as its last entry, and restart slurmctld.\n\
        If you have a job_submit.lua already, the output's first lines say how to call it from \
        yours.\n",
    user: HookUser::Server(examine::slurm_user),
    read,
    write,
    describe: client::describe,
    describe_modification: client::describe_modification,
    is_told: abilities::is_told,
    why_cannot_set: abilities::why_cannot_set,
    shows_warnings: true,
    examine: examine::examine,
    probe: examine::PROBE,
};

fn print(setup: &HookSetup) -> Word {
    let command = format!("local COMMAND = {}", lua_string(&setup.shell_command()));
    let on_error = format!("local ACCEPTS_ON_ERROR = {}", setup.accepts_on_error);
    fill_in(include_str!("job_submit.lua"), [command.as_bytes(), on_error.as_bytes()])
}

/// Quotes any bytes for Lua. A decimal escape is the only kind that every version of Lua has.
fn lua_string(text: &[u8]) -> String {
    let escaped = text.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn read(input: &[u8], _: &Environment) -> Result<Submission> {
    let Question { uid, job, record } = Question::parse(input)?;
    request::check_hosts(&job)?;
    // root may submit a job for another user.
    let owner = record.as_ref().unwrap_or(&job).text("user_id").and_then(Bytes::number);
    let owner = User::Id(owner.unwrap_or(uid));
    let job = match record {
        Some(record) => modification::describe(&record, &job),
        None => request::describe(request::client_of(&job), &job, Vec::new()),
    };
    let asked_by = if job.is_modification() { User::Id(uid) } else { owner.clone() };
    Ok(Submission { job, owner, asked_by })
}

fn write(input: &[u8], verdict: &Verdict) -> Result<Word> {
    match verdict {
        Verdict::Refuse(message) => {
            let reworded = modification::reword_hidden_size(message);
            Ok(protocol::refusal(reworded.as_deref().unwrap_or(message)))
        }
        Verdict::Accept(accepted) => {
            let changes = answer::fields_to_write(&Question::parse(input)?, accepted)?;
            protocol::acceptance(&accepted.warnings.join("\n"), &changes)
        }
    }
}
