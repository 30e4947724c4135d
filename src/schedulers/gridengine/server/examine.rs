//! What `doctor` and `enforce` learn of the verifier from qmaster's configuration.

use std::fs;

use super::super::qconf;
use super::super::semantics::Client;
use super::parameters::FORMAT;
use super::to_parameters;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::family::doctor::{Doctor, SubmitCommand};
use crate::job::{JobOption, JobOptions, Semantics, ValueSource};
use crate::profile::fact::{Fact, JobFact};
use crate::profile::{NamedKey, RequestKey};

const CHECK: &str = "server-hook";
/// The least `jsv_timeout` that leaves the script its two seconds. qmaster counts whole seconds.
const LEAST_TIMEOUT: u32 = 2;

/// Returns the items of a parameter of the global configuration.
fn configured(name: &str, doctor: &mut dyn Doctor) -> Option<Vec<Word>> {
    let list = qconf::parameter(&doctor.ask("qconf -sconf")?, name.as_bytes()).unwrap_or_default();
    let items = list.words().flat_map(|word| word.fields(b','));
    let is_item = |item: &&[u8]| !item.is_empty() && !item.eq_ignore_ascii_case(b"none");
    Some(items.filter(is_item).map(Word::from).collect())
}

/// Splits a `jsv_url` of the form `[script:][USER@]PATH`.
fn user_and_path(url: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let url = url.strip_prefix(b"script:").unwrap_or(url);
    url.cut(b'@').map_or((None, url), |(user, path)| (Some(user), path))
}

/// Returns the account under which qmaster starts a verifier: the one in `jsv_url`, or else the
/// cell's `admin_user` (libs/sgeobj/sge_jsv.c, `jsv_start`).
pub fn user(doctor: &mut dyn Doctor) -> Option<Word> {
    let url = configured("jsv_url", doctor)?;
    if let Some(user) = url.first().and_then(|url| user_and_path(url).0) {
        return Some(user.into());
    }
    // The cell must be the one that qconf has answered for, which the profile may choose.
    let root = doctor.client_variable("qconf", "SGE_ROOT")?;
    let cell = doctor.client_variable("qconf", "SGE_CELL").unwrap_or("default".into());
    let bootstrap = fs::read(root.as_path().join(cell.as_path()).join("common/bootstrap")).ok()?;
    let admin = qconf::parameter(&bootstrap, b"admin_user")?;
    Some(if admin.eq_ignore_ascii_case(b"none") { "root".into() } else { admin })
}

/// Whether `jsv_url` names hpcshim's script. The file may exist on the master's host alone.
fn is_installed(doctor: &mut dyn Doctor) -> Option<bool> {
    let urls = configured("jsv_url", doctor)?;
    let Some(url) = urls.first() else { return Some(false) };
    let script = fs::read(user_and_path(url).1.as_path()).ok()?;
    Some(script.find(FORMAT.as_bytes()).is_some())
}

pub fn examine(doctor: &mut dyn Doctor) -> Option<bool> {
    if !is_installed(doctor)? {
        return Some(false);
    }
    let settings = configured("qmaster_params", doctor)?;
    let timeout = settings.iter().rev().find_map(|setting| {
        setting.to_ascii_lowercase().strip_prefix(b"jsv_timeout=")?.number::<u32>()
    });
    if let Some(seconds) = timeout.filter(|&seconds| seconds < LEAST_TIMEOUT) {
        let cause = format!("with jsv_timeout={seconds}, qmaster may give up before the hook does");
        let fix = "with qconf -mconf, remove jsv_timeout from qmaster_params";
        doctor.warn(CHECK, Error::new(cause).fix(fix));
    }
    Some(true)
}

/// Warns of each entry of `jsv_allowed_mod` that lets qalter change what the profile tests or sets.
/// No verifier is asked about qalter.
pub fn check_later_changes(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let settings = command.settings;
    let rules = settings.parsed_rules();
    let tested = rules.iter().flat_map(|(_, head)| head.facts()).filter_map(|fact| match fact {
        Fact::Job(fact) => Some(fact),
        _ => None,
    });
    let set = settings.submit.set.iter().map(|entry| match entry.key {
        RequestKey::Named(NamedKey::MailType) => JobFact::Option("m"),
        RequestKey::Named(NamedKey::MailUser) => JobFact::Option("M"),
        key => key.fact(),
    });
    let licenses = command.licenses.iter().map(|_| JobFact::Resource(""));
    let facts: Vec<_> = tested.chain(set).chain(licenses).collect();
    if facts.is_empty() || is_installed(doctor) != Some(true) {
        return;
    }
    let guarded = to_parameters::of_options(&options_behind(&facts));
    for entry in configured("jsv_allowed_mod", doctor).unwrap_or_default() {
        // Open Cluster Scheduler has a second name for the lists of the global scope.
        if guarded.by_name.contains_key(entry.strip_prefix(b"global_").unwrap_or(&entry)) {
            let entry = show(&entry);
            let cause = format!(
                "jsv_allowed_mod has {entry}, so qalter can undo what the hook has checked or set"
            );
            let fix = format!("with qconf -mconf, remove {entry} from jsv_allowed_mod");
            doctor.warn(CHECK, Error::new(cause).fix(fix));
        }
    }
}

/// Returns a job that has every option from which one of the facts comes.
fn options_behind(facts: &[JobFact]) -> JobOptions {
    let mut options = JobOptions::default();
    let mut add = |key: &[u8]| options.put(JobOption::new(key, "any 1", ValueSource::CommandLine));
    for &fact in facts {
        Client::Batch.keys_behind(fact).as_bytes().words().for_each(&mut add);
        match fact {
            JobFact::Option(name) => add(&Client::Batch.option_key(name.as_bytes())),
            JobFact::Resource(_) | JobFact::Gpus | JobFact::GpusPerNode => add(b"any"),
            JobFact::Mem | JobFact::MemPerCpu | JobFact::MemTotal => add(b"any"),
            JobFact::CpusPerGpu => add(b"any"),
            _ => {}
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::{ExitStatus, Output};

    use super::*;
    use crate::base::bytes::path_bytes;

    /// A cluster without a verifier, whose clients get their root and cell from the profile.
    struct Cluster<'r>(&'r Path);

    impl Doctor for Cluster<'_> {
        fn run(&mut self, _: &[&[u8]]) -> Option<Output> {
            let stdout = b"jsv_url  none\n".to_vec();
            Some(Output { status: ExitStatus::default(), stdout, stderr: Vec::new() })
        }

        fn client_variable(&self, _: &str, name: &str) -> Option<Word> {
            Some(if name == "SGE_ROOT" { path_bytes(self.0) } else { b"other" }.into())
        }

        fn give_up(&mut self, _: &[&[u8]], _: &[u8]) {}
        fn error(&mut self, _: &'static str, _: Error) {}
        fn warn(&mut self, _: &'static str, _: Error) {}
    }

    #[test]
    fn the_verifier_runs_as_the_admin_user_of_the_profiles_cell() {
        let root = tempfile::tempdir().unwrap();
        let common = root.path().join("other/common");
        fs::create_dir_all(&common).unwrap();
        for (admin, account) in [("sgeadmin", "sgeadmin"), ("NONE", "root")] {
            fs::write(common.join("bootstrap"), format!("# 8.1.9\nadmin_user  {admin}\n")).unwrap();
            assert_eq!(user(&mut Cluster(root.path())), Some(account.into()));
        }
    }
}
