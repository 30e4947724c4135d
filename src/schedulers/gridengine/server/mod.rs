//! The job submission verifier (JSV), through which qmaster hands each new job to hpcshim.

mod answer;
mod examine;
mod parameters;
mod read;
mod to_parameters;

use crate::base::bytes::{Bytes, Word};
use crate::family::server::{HookSetup, HookUser, ServerHook, fill_in};
use crate::job::Force;
use crate::profile::ResourceNames;
use crate::profile::fact::{Fact, JobFact};

pub use examine::check_later_changes;

/// The options whose values qmaster passes to the verifier exactly as the user gave them.
const TOLD_OPTIONS: &str = "A N P S ac ar ckpt e h hold_jid hold_jid_ad i masterq notify pe q tc";

pub static HOOK: ServerHook = ServerHook {
    print,
    instructions: "Save this on the master's host as an executable file that belongs to root.\n\
        With `qconf -mconf`, set jsv_url to that file's absolute path.\n\
        From then on qalter can change only what jsv_allowed_mod lists, and is not judged.\n",
    user: HookUser::Server(examine::user),
    read: read::read,
    write: answer::write,
    describe: read::describe,
    describe_modification: |_, _| None,
    is_told,
    why_cannot_set,
    shows_warnings: false,
    examine: examine::examine,
    // qmaster rejects an unknown queue in `-q` before it asks the verifier, but not one in `-l`.
    // If the job is accepted after all, `-now y` has it removed.
    probe: &["qsub", "-clear", "-now", "y", "-l", "qname=hpcshim-doctor", "-b", "y", "/bin/true"],
};

fn print(setup: &HookSetup) -> Word {
    let command = [b"judge=(", &setup.shell_command()[..], b")"].concat();
    fill_in(include_str!("jsv.sh"), [&command, setup.on_error_in_shell()])
}

fn is_told(fact: Fact, _: &ResourceNames) -> bool {
    match fact {
        Fact::Cwd | Fact::Host | Fact::Job(JobFact::ScriptLine) => false,
        // Of a list such as `-pe mpi 1,64`, qmaster tells only the lowest range.
        Fact::Job(JobFact::MaxNodes) => false,
        Fact::Job(JobFact::Option(name)) => name.as_bytes().is_one_of(TOLD_OPTIONS),
        _ => true,
    }
}

fn why_cannot_set(key: &[u8], force: Force) -> Option<&'static str> {
    let is_writable = key.is_one_of("-h -notify")
        || parameters::OF_OPTIONS.iter().any(|(_, option)| option.as_bytes() == key);
    match key {
        _ if !key.starts_with(b"-") => None,
        b"-cwd" => Some("qmaster does not tell from which directory a job was submitted"),
        b"-r" => Some("qmaster takes a verifier's \"no\" for the queue's default"),
        b"-pe" => Some("qmaster takes a verifier's range of slots for its two ends alone"),
        _ if !is_writable => Some("a verifier cannot give a job this option"),
        _ if force == Force::Default && key.is_one_of(read::AMBIGUOUS) => {
            Some("qmaster does not tell whether the user has given this option; `set` works")
        }
        _ => None,
    }
}
