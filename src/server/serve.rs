//! Answers a printed hook: reads one job from standard input, and returns the verdict on it.

use std::io::{Read, stdin};
use std::path::Path;
use std::time::Duration;

use nix::unistd::{geteuid, getuid};

use super::judge::{Judged, Server};
use super::owner::{ServerUser, Submitter};
use super::trust::Trust;
use crate::base::bytes::{Bytes, Word, show_lines, show_path};
use crate::base::deadline::{self, Reply};
use crate::base::environment::Environment;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Source;
use crate::execute::log;
use crate::family::server::{AcceptedOptions, HookUser, PROBE_QUEUE, Submission, Verdict};
use crate::policy::{Notice, Purpose};
use crate::presets;
use crate::profile::{Expander, Profile};

/// The time that the evaluation of one job may take. It leaves half a second for starting hpcshim
/// and for killing a late worker, so the server has its answer within two seconds.
const TIME_LIMIT: Duration = Duration::from_millis(1500);

/// The initial capacity of the input buffer, which lets a typical job be read without growing it.
const USUAL_INPUT: usize = 4096;

/// The start of the message that refuses `doctor`'s probe job. The path of the profile follows it.
pub const PROBE_ANSWER: &str = "hpcshim: the hook works, with the profile ";

/// One job that the server's hook has sent, and the channel on which hpcshim answers.
struct Exchange<'e> {
    server: Server,
    input: Word,
    profile_path: &'e Path,
    env: &'e Environment<'e>,
    /// The channel for the answer. It is `None` once the answer has been sent.
    reply: Option<Reply>,
}

/// Returns the answer to the job on standard input. An error is a fault, to which the printed hook
/// applies `--on-error`.
#[cold]
pub fn serve(server: Server, profile_path: &Path, env: &Environment) -> Result<Word> {
    deadline::within(TIME_LIMIT, too_slow, |reply| {
        let input = Word::with_capacity(USUAL_INPUT);
        let mut exchange = Exchange { server, input, profile_path, env, reply: Some(reply) };
        if let Err(error) = exchange.run() {
            exchange.answer(Err(error));
        }
    })
}

fn too_slow() -> Error {
    let seconds = TIME_LIMIT.as_secs_f64();
    Error::new(format!("the site's rules gave no answer within {seconds} seconds"))
        .fix("try again; the profile's disk, the name service or a rule's hook may hang")
}

fn is_own_uid(uid: u32) -> bool {
    [getuid(), geteuid()].iter().any(|own| own.as_raw() == uid)
}

impl Exchange<'_> {
    fn run(&mut self) -> Result<()> {
        let read = stdin().read_to_end(&mut self.input);
        read.map_err(|error| Error::io("read", "standard input".as_ref(), error))?;
        let Submission { job, owner, asked_by } = &(self.server.hook.read)(&self.input, self.env)?;
        let (owner, requester) = (&ServerUser::new(owner), &ServerUser::new(asked_by));
        let asked_by = if job.is_modification() { requester } else { owner };
        // Root's changes are accepted before the profile is read, so that root can repair jobs even
        // while the profile is broken.
        if job.is_modification() && asked_by.is_root() {
            self.answer(Ok(Verdict::Accept(AcceptedOptions::default())));
            return Ok(());
        }

        let has_servers_rights = matches!(self.server.hook.user, HookUser::Server(_));
        let trust = has_servers_rights.then_some(Trust { is_servers_uid: &is_own_uid });
        trust.map_or(Ok(()), |trust| trust.check_path(self.profile_path))?;
        let source = &Source::read(self.profile_path)?.ok_or_else(|| {
            Error::new(format!("the profile {} does not exist", show_path(self.profile_path)))
                .fix("tell your administrator")
        })?;
        let profile = &match trust {
            Some(trust) => trust.parse(source)?,
            None => Profile::parse(source, self.env, presets::NAMES)?,
        };
        if let Some(trust) = trust {
            trust.check_lists_and_hooks(&profile.settings(job.command.as_bytes()))?;
        }
        let check_log = |judged: &Judged| {
            trust.map_or(Ok(()), |trust| trust.check_log(&judged.evaluation.settings.log))
        };

        let variable = |name: &[u8]| owner.variable(name);
        let caller = &Submitter { job, owner, asked_by, expander: Expander::on_demand(&variable) };
        let (server, env) = (self.server, self.env);
        // Only an evaluation shows whether this is `doctor`'s probe job, but a rule's hook must be
        // told beforehand that the job is not real. So a job that mentions the probe's queue
        // anywhere is first evaluated as a dry run, and is evaluated again below if it is no probe.
        if job.args.iter().any(|arg| arg.find(PROBE_QUEUE.as_bytes()).is_some()) {
            let report = |judged: &Judged| {
                if !is_probe(judged) {
                    return Ok(None);
                }
                check_log(judged)?;
                verdict_on_probe(judged, profile, &caller.expander).map(Some)
            };
            if let Some(verdict) =
                server.judge(job, caller, profile, Purpose::Report, env, report)?
            {
                self.answer(Ok(verdict));
                return Ok(());
            }
        }
        server.judge(job, caller, profile, Purpose::Run, env, |judged| {
            // If the name service has failed, `${USER:-x}` expands to its fallback without an
            // error. The verdict would then rest on a wrong value, so this is a fault.
            if let Some(error) = owner.failed_lookup()
                && caller.expander.has_missed_variable.get()
            {
                return Err(error.clone());
            }
            let unwritable = self.answer(Ok(verdict(judged)?));
            // The answer has been sent already, so a log on a hung disk can delay the job until the
            // deadline, but cannot cause a fault.
            let Judged { call, evaluation, .. } = judged;
            if evaluation.settings.log.is_on() && check_log(judged).is_ok() {
                let refusal = evaluation.verdict.as_ref().err().or(unwritable.as_ref());
                log::record_on_server(profile, evaluation, refusal, *call, caller, asked_by.uid());
            }
            Ok(())
        })
    }

    /// Sends the answer. An error of the kind `Fault` is sent as a fault, and any other as a
    /// refusal. Returns that error for the log. Even an accepted job can have one, if the
    /// scheduler's hook cannot express the profile's changes.
    fn answer(&mut self, verdict: Result<Verdict>) -> Option<Error> {
        let write = |verdict| (self.server.hook.write)(&self.input, &verdict);
        let written = verdict.and_then(write);
        let error = written.as_ref().err().cloned();
        let answer = written.or_else(|error| match error.details().kind {
            ErrorKind::Fault => Err(error),
            _ => write(refusal(&error)),
        });
        if let Some(reply) = self.reply.take() {
            reply.send(answer);
        }
        error
    }
}

/// Returns what becomes of the job. An error is a fault.
pub fn verdict(judged: &Judged) -> Result<Verdict> {
    let accepted = match (&judged.evaluation.verdict, judged.refusal_kind) {
        (Ok(accepted), _) => accepted,
        (Err(fault), Some(ErrorKind::Fault)) => return Err(fault.clone().kind(ErrorKind::Fault)),
        (Err(error), _) => return Ok(refusal(error)),
    };
    let (Some(requested), Some(result)) = (&accepted.job, accepted.final_job()) else {
        return Err(Error::new("the server's request creates no job"));
    };
    let text = |notice: &Notice| match notice {
        Notice::Warning(text) => format!("hpcshim: warning: {text}"),
        Notice::FromHook(bytes) => show_lines(bytes.trim_ascii_end()),
    };
    Ok(Verdict::Accept(AcceptedOptions {
        requested: requested.own[0].clone(),
        result: result.own[0].clone(),
        warnings: judged.evaluation.notices.iter().map(text).collect(),
    }))
}

fn is_probe(judged: &Judged) -> bool {
    let job = judged.evaluation.users_job.known();
    job.and_then(|job| job.semantics.queues(&job.own[0])) == Some(vec![PROBE_QUEUE.into()])
}

/// Returns the refusal by which `doctor` knows that the hook works. This also checks that the log
/// file can be written, because for a real job such a failure is silent.
fn verdict_on_probe(judged: &Judged, profile: &Profile, expander: &Expander) -> Result<Verdict> {
    verdict(judged)?;
    if let Some(text) = &judged.evaluation.settings.log.file {
        let path = expander.path(text)?;
        let unwritable = |error| Error::io("write the log", path.as_path(), error).at(text.at);
        log::sink::append(path.as_path(), b"").map_err(unwritable)?;
    }
    let path = show_path(profile.source().origin(0).file());
    Ok(Verdict::Refuse(format!("{PROBE_ANSWER}{path}")))
}

pub fn refusal(error: &Error) -> Verdict {
    Verdict::Refuse(format!("hpcshim: {error}"))
}
