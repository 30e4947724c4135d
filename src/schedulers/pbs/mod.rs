//! PBS Professional and OpenPBS. TORQUE uses this module's parser too, with its own `Dialect`.

pub mod attributes;
mod changes;
pub mod chunks;
pub mod dialect;
pub mod directives;
mod examine;
pub mod keys;
pub mod lists;
mod merge;
pub mod parse;
pub mod qstat;
pub mod quantities;
mod resources;
mod semantics;
mod server;
pub mod size;
mod values;
pub mod variables;
mod write;

use crate::base::bytes::{Bytes, Word};
use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
use crate::family::server::Enforcement;
use crate::family::trial::{Diagnosis, Trial, Trials};
use crate::family::{
    Abilities, Configuration, Family, Installation, Launcher, Licensing, Programs, Scheduler,
    Starts,
};
use crate::grammar::Grammar;
use crate::grammar::getopt::{Order, Scan, scan};
use crate::job::{JobOptions, License, Parsed, indices, parse_value};
use crate::profile::Submit;
use dialect::{Dialect, OperandKind};
use directives::Continuation;
use variables::ListSyntax;

/// qsub cannot validate a job without submitting it, so `doctor` only checks that it starts.
pub const TRIAL_CALLS: &[Trial] = &[Trial::start("qsub", "--version"), Trial::query("qstat", "-B")];

const TRIALS: Trials = Trials {
    calls: TRIAL_CALLS,
    diagnoses: &[
        Diagnosis::broken(
            "pbsconf error",
            "the client lacks its configuration",
            "set env.PBS_CONF_FILE in the profile",
        ),
        Diagnosis::broken(
            "pbs_iff|No Permission",
            "the server does not accept this client",
            "check that PBS_EXEC/sbin/pbs_iff is there, and setuid root",
        ),
        Diagnosis::server_is_down(
            "cannot connect to server",
            "start pbs_server, or correct PBS_SERVER",
        ),
    ],
};

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "pbs",
        title: "PBS",
        commands: "qsub qstat qselect qhold qrls qdel qalter qmove qmsg qorder qrerun qsig qmgr \
            pbsnodes pbs_rsub pbs_rstat pbs_rdel pbs_ralter tracejob",
        launchers: &[qsub(&QSUB)],
        client_variables: "PBS_",
        reads_input,
        is_installed_in,
        trials: TRIALS,
    },
    job_id_variable: "PBS_JOBID",
    abilities: Abilities { constraints: None, licensing: Licensing::Counted },
    drmaa: Drmaa::ReadsNoDefaults { native_specification },
    enforcement: Enforcement::Hook(&server::HOOK),
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "pbspro",
        commands: &["qsub", "qstat", "qselect", "qhold", "qrls", "qdel", "pbsnodes"],
        directory_key: "exec",
        subdirectory: "bin",
        no_export_option: None,
        reads_overrides: true,
        misleading_variable: Some("PBS_EXEC"),
        variables: &[KeyVariable { key: "host", variable: "PBS_DEFAULT" }],
        own_library: None,
    },
};

/// The qsub of PBS. Its options are those of OpenPBS (src/cmds/qsub.c, `process_opts`).
static QSUB: Dialect = Dialect {
    title: "PBS",
    letters: b"a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:q:r:R:S:u:v:VW:XzP:",
    order: Order::OptionsFirst,
    operand,
    typed_prefix: |typed, _| Some(typed.last(b'C')?.value),
    prefix_variable: Some("PBS_DPREFIX"),
    continuation: Continuation::BeforeSpace,
    list_syntax: ListSyntax::Quoted,
    resources_in: lists::resources_in,
    attributes_in: lists::attributes_in,
    ignores_case: true,
    merge: merge::merge,
    bytes: quantities::bytes,
    time,
    size: size::of,
    is_exclusive: size::is_exclusive,
    how_to_name_nodes: "-l select=N",
    array_option: "-J",
    // The server reads only one range, so `-W array_indices_submitted=1-5,9` has five elements
    // (`setup_ajinfo`).
    count_elements: |list| indices::count(list.fields(b',').next()?),
    mail_letters: [b"abej", b"n"],
    resource_changes: values::resource_changes,
    is_replaced_by: merge::is_replaced_by,
    incompatibilities: values::incompatibilities,
};

/// Returns the launcher for the qsub of PBS or of TORQUE.
pub const fn qsub(dialect: &'static Dialect) -> Launcher {
    Launcher {
        names: "qsub",
        shares_name: true,
        starts: Starts::Batch,
        helpers: &[],
        env_overrides_listed_values: true,
        grammar: Grammar::Job(dialect),
    }
}

/// A job with `min_walltime` gets a time between that and `max_walltime`, whatever its `walltime`.
fn time(options: &JobOptions) -> Parsed<f64> {
    let bound = size::given(options, "max_walltime").or(size::given(options, "min_walltime"));
    parse_value(bound.or(options.get("walltime")), quantities::seconds)
}

/// Tells whether qsub reads a script. `qsub -- /bin/sleep 5` runs a program instead, and an
/// interactive job that names no script does not read one from the terminal.
fn operand(typed: &Scan) -> OperandKind {
    let is_bare_session =
        parse::asks_for_session(typed, lists::attributes_in) && parse::script_name(typed).is_none();
    if typed.is_closed || is_bare_session { OperandKind::NoScript } else { OperandKind::Script }
}

/// Whether a command reads standard input. qmgr reads its directives from it, unless `-c` gives
/// one.
pub fn reads_input(command: &[u8], args: &[Word]) -> bool {
    command == b"qmgr" && !scan(args, b"ac:enz", Order::OptionsFirst).has(b'c')
}

/// Whether these are the programs of PBS. TORQUE has a qsub too, but it has no commands for
/// reservations, and its library is libtorque.
fn is_installed_in(programs: &Programs) -> bool {
    let libraries = ["../lib/libpbs.so", "../lib/libpbs.so.0", "../lib/libpbs.a"];
    let has_library = || libraries.iter().any(|library| programs.0.join(library).exists());
    programs.has_any("qsub") && (programs.has_any("pbs_rsub pbs_rstat") || has_library())
}

fn find_configuration(installation: &Installation) -> Configuration {
    Configuration::default()
        .with("PBS_CONF_FILE", installation.find("pbs.conf"))
        .with("PBS_EXEC", installation.bin.parent())
}

/// Returns the options that request the licences, for a DRMAA application's native specification.
fn native_specification(licenses: &[License], _: &Submit) -> Vec<Word> {
    let requests: Vec<Word> = licenses.iter().map(License::as_resource).collect();
    if requests.is_empty() { Vec::new() } else { vec![b"-l".to_vec(), requests.join(&b',')] }
}

#[cfg(test)]
mod tests {
    use super::QSUB;
    use crate::grammar::testing::{forward_v, job, summary, two_licenses, written};
    use crate::job::{Semantics, Translated};

    #[test]
    fn the_command_line_beats_the_directives() {
        let three = "#PBS -l clc=3";
        let cases = [
            ("job", three, "Batch, 3 from a directive"),
            ("-hlclc=1 job", three, "Batch, 1 from the command line"),
            ("job -l clc=1", three, "Batch, 3 from a directive"),
            ("-- job", three, "Batch"),
            ("-C '' job", three, "Batch"),
            ("PBS_DPREFIX=#X job", "#X -l clc=4", "Batch, 4 from a directive"),
            ("job", "run\n#PBS -l clc=3", "Batch"),
            ("job", "#PBS -I", "Interactive"),
            ("-W interactive=true", "", "Interactive"),
            ("job", "#PBS -l clc=3\n#PBS -l clc=1", "Batch, 3 from a directive"),
            ("-l clc=3 job", "#PBS -l CLC=0", "Batch, 0 from a directive"),
            ("job", "#PBS -N a \\\n -l clc=3.0", "Batch, 3 from a directive"),
            ("--version", "", "NoJob"),
            ("missing", "", "MissingScript"),
            ("-Y job", "", "unknown -Y"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(summary(&QSUB, line, script), expected, "{line}");
        }
    }

    #[test]
    fn a_default_attribute_is_beaten_by_the_users() {
        let cases = [
            ("umask=22", "-W umask=77 job", Some("-W umask=77")),
            ("umask=22", "-W block=true job", None),
            ("umask=22,block=true", "-W umask=77 job", None),
            ("project=a", "-P b job", Some("-P b")),
        ];
        for (site, line, expected) in cases {
            let (job, wanted) = (job(&QSUB, line, "").unwrap(), Translated::new("-W", site));
            let winner = QSUB.beaten_by(&wanted, &job.own[0], &Default::default());
            assert_eq!(winner.map(|it| it.spelled()), expected.map(Into::into), "{site}, {line}");
        }
    }

    #[test]
    fn a_licence_is_raised_where_it_stands() {
        let cases = [
            ("-h job", "", "-h -l clc=2 job"),
            ("-lmem=1gb,clc=1 job", "", "-lmem=1gb,clc=2 job"),
            ("-l clc=1 -l clc=5 job", "", "-l clc=5 -l clc=5 job"),
            ("job", "#PBS -l clc=5", "-l clc=5 job"),
            ("-l clc= job", "", "-l clc=2 job"),
            ("-l clc=1.0 job", "", "-l clc=2 job"),
            ("job", "#PBS -l CLC=0", "-l CLC=2 job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&QSUB, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn the_winning_list_of_variables_is_extended() {
        let cases = [
            ("job", "", "-v V job"),
            ("job", "#PBS -v A=1", "-v V,A=1 job"),
            ("job", "#PBS -v A=x\\ y", "-v V,A=x y job"),
            ("-vV=x job", "#PBS -v A=1", "-vV=site:x job"),
            ("-v \"A=it's\" job", "", "-v V,A=it's job"),
            ("-v \"V='x,y'\" job", "", "conflict"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&QSUB, line, script, forward_v), expected);
        }
    }
}
