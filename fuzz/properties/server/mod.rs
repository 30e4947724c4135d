//! Each server's dialogue: from what `hpcshim judge` reads, through the evaluator, to its answer.

mod dialogue;
mod gridengine;
mod lsf;
mod pbs;
mod slurm;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dialogue::{Changes, Dialogue};
use hpcshim::base::bytes::{Bytes, Word};
use hpcshim::base::environment::Environment;
use hpcshim::base::error::ErrorKind;
use hpcshim::job::Caller;
use hpcshim::policy::Purpose;
use hpcshim::profile::fact::{Fact, FactValue};
use hpcshim::profile::{Expander, Profile};
use hpcshim::server::{self, Server};

use super::planning::{is_name, parse, source};

const DIALOGUES: [&Dialogue; 4] =
    [&slurm::DIALOGUE, &gridengine::DIALOGUE, &pbs::DIALOGUE, &lsf::DIALOGUE];

/// The account is the user's text, which gets into a value, a warning and a refusal. The refusals
/// come last, so that they judge the job with the site's values, as a second pass does.
const POLICY: &str = "resource_names = { gpus = 'gpu', mem = 'mem' }
submit.licenses.clc = 2
submit.defaults.time = '1h'
rule = [
  { when.account = true, warn = 'For ${{ account }}.' },
  { when.queue = 'named', submit.set.name = '${{ account }}' },
  { when.time = '> 1d', submit.set.time = '1d' },
  { when.gpus = true, submit.defaults = { queue = 'gpu', mem = '${{ gpus * 1G }}' } },
  { when = [{ queue = 'closed' }, { queue = 'gpu', gpus = false }], refuse = '${{ account }}?' },
  { when = [{ cpus = '> 64' }, { mem-total = '> 1T' }, { array = '> 1000' }], refuse = 'Large.' },
  { when = [{ script.line = 'rm *' }, { workdir = '/a', script.args = 9 }], refuse = 'No.' },
]";

/// An esub reads lsf.conf to learn whether it runs in volclava or in IBM's LSF.
const LSF_CONFS: [&str; 2] = ["# volclava\n", "LSF_VERSION=10.1\n"];

/// The owner of every job. The real `Caller` would start getent.
struct Owner<'o>(Expander<'o>);

/// A server with the policy in its hook.
struct Site<'s> {
    dialogue: &'s Dialogue,
    server: Server,
    profile: &'s Profile<'s>,
    env: &'s Environment<'s>,
}

/// No job causes a fault, which `--on-error accept` would accept. The answer is well-formed, and
/// has only the policy's fields. An accepted job, with its changes, needs no further change.
///
/// A job with the input as its account must be accepted, except in the closed queue, and the
/// account must not affect the answer. Where the site copies the account to the job's name, the
/// name is exactly that text, or the job is refused because the text is not a plain name.
pub fn check(preset: &str, input: &[u8], scratch: &Path) {
    let dialogue = DIALOGUES.into_iter().find(|it| it.preset == preset).unwrap();
    let source = source(&format!("preset = '{preset}'\n{}\n{POLICY}", dialogue.own_settings));
    let mut env = Environment::new(&[]);
    env.set(&b"LSF_ENVDIR"[..], Some(scratch.as_os_str().as_bytes().into()));
    let (server, profile) = (Server::named(preset).unwrap(), &parse(&source).unwrap());
    let site = Site { dialogue, server, profile, env: &env };
    if preset != "lsf" {
        return site.check(input);
    }
    for conf in LSF_CONFS {
        std::fs::write(scratch.join("lsf.conf"), conf).unwrap();
        site.check(input);
    }
}

impl Site<'_> {
    fn check(&self, input: &[u8]) {
        match (self.dialogue.as_sent)(input) {
            Some(question) => self.check_any_job(&question),
            None => _ = (self.server.hook.read)(input, self.env),
        }
        // Slurm's dialogue is full of NULs, which no account can contain. So the account is the
        // longest part of the input that has none.
        if let Some(account) = input.fields(0).max_by_key(|it| it.len()).filter(|it| !it.is_empty())
        {
            self.check_plain_job(account);
        }
    }

    fn check_any_job(&self, question: &[u8]) {
        let Some(first) = self.ask(question) else { return };
        let submission = (self.server.hook.read)(question, self.env).unwrap();
        // With the site's values a change would touch more facts, and so concern more rules.
        if !submission.job.is_modification() {
            let changed = (self.dialogue.apply)(question, &first);
            let second = self.ask(&changed);
            let is_settled =
                |second: &Changes| second.iter().all(|(name, it)| first.get(name) == Some(it));
            assert!(
                second.as_ref().is_some_and(is_settled),
                "{:?}, and then {:?}",
                shown(&first),
                second.as_ref().map(shown)
            );
        }
    }

    fn check_plain_job(&self, account: &[u8]) {
        for queue in ["main", "named", "closed"] {
            let Some(job) = (self.dialogue.plain_job)(queue, account) else { return };
            let with_queue =
                |&(name, value): &(&str, &str)| (name.into(), value.replace("QUEUE", queue).into());
            let mut expected: Changes =
                self.dialogue.plain_changes.iter().map(with_queue).collect();
            let found = self.ask(&job);
            if queue == "named" {
                let (field, quote) = self.dialogue.name;
                expected
                    .insert(field.into(), [quote.as_bytes(), account, quote.as_bytes()].concat());
                if found.is_none() && (!is_name(account) || account.len() > 200) {
                    continue;
                }
            }
            let expected = (queue != "closed").then(|| shown(&expected));
            assert_eq!(found.as_ref().map(shown), expected, "{}", job.escape_ascii());
        }
    }

    /// Returns the changes with which the job is accepted, or `None` if it is refused.
    fn ask(&self, question: &[u8]) -> Option<Changes> {
        let (hook, owner) = (self.server.hook, &Owner(Expander::new(self.env)));
        let verdict = (hook.read)(question, self.env).and_then(|submission| {
            let job = &submission.job;
            self.server.judge(job, owner, self.profile, Purpose::Run, self.env, server::verdict)
        });
        let answer = verdict.and_then(|it| (hook.write)(question, &it)).unwrap_or_else(|error| {
            assert!(error.details().kind != ErrorKind::Fault, "a fault: {error}");
            (hook.write)(question, &server::refusal(&error)).unwrap()
        });
        let changes = (self.dialogue.parse_answer)(&answer)?;
        let is_expected = |name: &Word| name.is_one_of(self.dialogue.writable);
        assert!(changes.keys().all(is_expected), "{}", answer.escape_ascii());
        Some(changes)
    }
}

fn shown(changes: &Changes) -> Vec<String> {
    let pairs = changes.iter().map(|(name, value)| (name.escape_ascii(), value.escape_ascii()));
    pairs.map(|(name, value)| format!("{name}={value}")).collect()
}

impl Caller for Owner<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        (fact == Fact::User).then(|| FactValue::Text("ana".into()))
    }

    fn current_directory(&self) -> Option<Word> {
        None
    }

    fn home(&self) -> Option<Word> {
        Some("/home/ana".into())
    }

    fn expander(&self) -> &Expander<'_> {
        &self.0
    }
}
