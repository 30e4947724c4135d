//! The esub, through which LSF's library hands hpcshim each new job and each bmod.
//!
//! The esub runs in the client, as the user, and sees the options after bsub has merged them with
//! the script's directives. It has been tested only on volclava, an open-source relative of LSF.
//! What it does on IBM's LSF is based on IBM's manual.

mod answer;
mod examine;
mod fields;
mod parameters;
mod read;

use crate::base::bytes::Word;
use crate::family::server::{HookSetup, HookUser, PROBE_QUEUE, ServerHook, fill_in};

const INSTRUCTIONS: &str = "\
Save this as $LSF_SERVERDIR/esub, with mode 755. It acts at once, and no daemon needs a restart.
If you have an esub already, name this esub.hpcshim, and add hpcshim to LSB_ESUB_METHOD in lsf.conf.
Every user must be able to run hpcshim and to read the profile, on every submission host.
bswitch runs no esub, and a user who sets LSF_SERVERDIR can skip it: keep hard limits in lsb.queues.
On IBM's LSF, a rule that tests gpus, gpus-per-node, gpu-type or cpus-per-gpu does not act.";

pub static HOOK: ServerHook = ServerHook {
    print,
    instructions: INSTRUCTIONS,
    user: HookUser::Owner,
    read: read::read,
    write: answer::write,
    describe: read::describe,
    describe_modification: read::describe_modification,
    is_told: read::is_told,
    why_cannot_set: answer::why_cannot_set,
    shows_warnings: true,
    examine: examine::examine,
    probe: &["bsub", "-q", PROBE_QUEUE, "true"],
};

fn print(setup: &HookSetup) -> Word {
    let command = [b"set -- ", &setup.shell_command()[..]].concat();
    fill_in(include_str!("esub.sh"), [&command, setup.on_error_in_shell()])
}
