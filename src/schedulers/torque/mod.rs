//! TORQUE, whose qsub is a dialect of that of PBS.
//!
//! TORQUE does not count licences. A site sends its licensed jobs to a queue that limits the number
//! of running jobs instead.

mod examine;
mod gpus;
mod lists;
mod merge;
mod size;
mod values;

use super::pbs;
use super::pbs::chunks::{Chunk, chunks};
use super::pbs::dialect::{Dialect, OperandKind};
use super::pbs::directives::Continuation;
use super::pbs::variables::ListSyntax;
use super::pbs::{parse, quantities};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::disk::content_of;
use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable, OwnLibrary};
use crate::family::server::Enforcement;
use crate::family::trial::{Diagnosis, Trials};
use crate::family::{Abilities, Configuration, Family, Installation, Licensing, Scheduler};
use crate::grammar::getopt::{Order, Scan};
use crate::job::{Decision, JobOptions, License, ValueSource, parse_value};
use crate::profile::{Submit, Text};

const TRIALS: Trials = Trials {
    calls: pbs::TRIAL_CALLS,
    diagnoses: &[
        Diagnosis::broken(
            "trqauthd",
            "the client cannot prove who you are",
            "start trqauthd on this host",
        ),
        Diagnosis::server_is_down(
            "annot connect to",
            "start pbs_server, or correct env.PBS_DEFAULT",
        ),
    ],
};

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "torque",
        title: "TORQUE",
        commands: "qsub qstat qselect qhold qrls qdel qalter qmove qmsg qorder qrerun qsig qmgr \
            qchkpt pbsnodes pbsdsh tracejob",
        launchers: &[pbs::qsub(&QSUB)],
        client_variables: "PBS_",
        reads_input: |command, args| command == b"pbsdsh" || pbs::reads_input(command, args),
        // No program is unique to TORQUE, so `ALL` lists it after the other schedulers with a qsub.
        is_installed_in: |programs| programs.has_any("qsub"),
        trials: TRIALS,
    },
    job_id_variable: "PBS_JOBID",
    abilities: Abilities { constraints: None, licensing: Licensing::ByQueue { route } },
    drmaa: Drmaa::ReadsNoDefaults { native_specification },
    enforcement: Enforcement::Impossible("its submit filter sees neither DRMAA nor qalter"),
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "torque",
        commands: &["qsub"],
        directory_key: "bin",
        subdirectory: "",
        no_export_option: None,
        reads_overrides: false,
        misleading_variable: None,
        variables: &[KeyVariable { key: "host", variable: "PBS_DEFAULT" }],
        own_library: Some(OwnLibrary {
            key: "lib",
            problem: "The portal does all but qsub through libtorque.so, in its own process, \
                where no link applies",
            fix: "Set `lib` to that library's directory and `host` to the server; \
                what the library needs must be found without a profile.",
        }),
    },
};

/// The qsub of TORQUE. Its options are those of `process_opts` in src/cmds/qsub_functions.c.
static QSUB: Dialect = Dialect {
    title: "TORQUE",
    letters: b"a:A:b:c:C:d:D:e:EfF:hi:Ij:J:k:K:l:L:m:M:nN:o:p:P:q:r:S:t:T:u:v:Vw:W:Xxz",
    order: Order::Anywhere,
    operand,
    typed_prefix,
    prefix_variable: None,
    continuation: Continuation::AtVeryEnd,
    list_syntax: ListSyntax::Bare,
    resources_in: lists::resources_in,
    attributes_in: lists::attributes_in,
    ignores_case: false,
    merge: merge::merge,
    bytes: size::bytes,
    time: |options| parse_value(options.get("walltime"), quantities::seconds),
    size: size::of,
    is_exclusive,
    how_to_name_nodes: "-l nodes=N:ppn=P",
    array_option: "-t",
    count_elements: size::count_elements,
    mail_letters: [b"abef", b"np"],
    resource_changes: values::resource_changes,
    is_replaced_by: merge::is_replaced_by,
    incompatibilities: values::incompatibilities,
};

/// `qsub -I` reads no script from the terminal, and `qsub -I -x hostname` runs a command.
fn operand(typed: &Scan) -> OperandKind {
    match (typed.has(b'I'), parse::script_name(typed)) {
        (true, None) => OperandKind::NoScript,
        (true, Some(_)) if typed.has(b'x') => OperandKind::ScriptOrCommand,
        _ => OperandKind::Script,
    }
}

/// qsub takes the word after `-C` for the prefix even if the option has its value attached. So
/// `-C#X job.sh` makes it look for lines that begin with `job.sh` (`find_job_script_index`).
fn typed_prefix<'w>(typed: &Scan<'w>, words: &'w [Word]) -> Option<&'w [u8]> {
    let option = typed.last(b'C')?;
    Some(words.get(option.index + 1).map_or(option.value, |word| word))
}

/// Whether the job asks for whole nodes, from TORQUE itself or from Moab. The `#excl` of `nodes`
/// does not ask for them on TORQUE, but setting `cpuclock` does (`process_opts`).
fn is_exclusive(options: &JobOptions) -> bool {
    let ends_with = |key: &str, endings: &str| {
        let value = options.value(key).unwrap_or_default().to_ascii_lowercase();
        value.rsplit(|byte| b":=".contains(byte)).next().is_some_and(|it| it.is_one_of(endings))
    };
    let takes_node = |request: Chunk| {
        request.value(b"place").is_some_and(|place| place.starts_with(b"node"))
            || request.value(b"lprocs").is_some_and(|count| count.starts_with(b"a"))
    };
    options.strongest("-n -E cpuclock").is_some()
        || ends_with("-W node_exclusive", "true t y 1")
        || ["naccesspolicy", "-W x naccesspolicy"]
            .iter()
            .any(|it| ends_with(it, "singlejob singletask"))
        || options.value("-L").into_iter().flat_map(chunks).any(takes_node)
}

/// Sends the job to the queue that caps the licensed jobs. Both the site and the user may write
/// `QUEUE` or `QUEUE@SERVER`, and the user may also write `@SERVER`.
fn route<'p>(queue: &Text<'p>, options: &JobOptions, decision: &mut Decision<'p>) {
    let (site, user) = (queue.bytes(), options.get("-q"));
    let own = user.map(|user| &user.value[..]);
    let result = match (own, own.and_then(|own| own.cut(b'@'))) {
        (None, _) => site.to_vec(),
        (Some(own), Some((b"", _))) if !site.contains(&b'@') => [site, own].concat(),
        (Some(own), Some((name, _))) if name == site => own.to_vec(),
        (Some(own), _) if own == site => own.to_vec(),
        (Some(own), _) => {
            let cause = format!(
                "your queue '{}' is not the site's '{}', which caps the licensed jobs",
                show(own),
                show(site)
            );
            return decision.conflicts.push(queue.error(cause).fix("leave -q out"));
        }
    };
    let user = user.map(|user| (&user.value[..], &user.source));
    decision.reasons.add_merge(queue.at, &"license_queue", user, site, &result);
    if own != Some(&result) {
        decision.set(0, b"-q", result, ValueSource::Licenses);
    }
}

fn find_configuration(installation: &Installation) -> Configuration {
    let servers = installation.find("server_name").and_then(content_of).unwrap_or_default();
    Configuration::default().with("PBS_DEFAULT", servers.words().next().map(Bytes::as_path))
}

/// Returns the options that select the licence queue, for a DRMAA application's native
/// specification.
fn native_specification(_: &[License], submit: &Submit) -> Vec<Word> {
    match &submit.license_queue {
        Some(queue) => vec![b"-q".to_vec(), queue.bytes().to_vec()],
        None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grammar::testing::{forward_v, summary, written};

    #[test]
    fn where_it_differs_from_pbs() {
        assert_eq!(summary(&QSUB, "job -l clc=1", ""), "Batch, 1 from the command line");
        assert_eq!(summary(&QSUB, "-I -x hostname", ""), "Interactive");
        assert_eq!(written(&QSUB, "-v B job", "#PBS -v A", forward_v), "-v V,B job");
        assert_eq!(written(&QSUB, "-v UNSET,V job", "", forward_v), "-v V,UNSET,V job");
    }

    #[test]
    fn the_sites_queue_is_the_only_one() {
        let cases = [
            ("lic", "job", "", "-q lic job"),
            ("lic", "-q lic@two job", "", "-q lic@two job"),
            ("lic", "job -q@two", "", "job -qlic@two"),
            ("lic", "job", "#PBS -q lic", "job"),
            ("lic@one", "-q lic@one job", "", "-q lic@one job"),
            ("lic@one", "-q @two job", "", "conflict"),
            ("lic", "-q fast job", "", "conflict"),
        ];
        for (site, line, script, expected) in cases {
            let routed = written(&QSUB, line, script, |job, decision| {
                route(&site.into(), &job.own[0], decision)
            });
            assert_eq!(routed, expected);
        }
    }
}
