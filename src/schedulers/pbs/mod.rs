//! PBS Professional and OpenPBS. TORQUE shares their qsub's grammar, as a dialect.

pub mod qsub;
mod write;

use crate::base::bytes::{Bytes, Word, show};
use crate::family::doctor::{Doctor, Examined, Stock};
use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
use crate::family::{
    Abilities, Configuration, Family, Installation, Launcher, Licensing, Programs, Scheduler,
    Starts,
};
use crate::grammar::getopt::Order;
use crate::job::{License, Rules};
use qsub::{Dialect, Lists};

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "pbs",
        title: "PBS",
        commands: "qsub qstat qselect qhold qrls qdel qalter qmove qmsg qorder qrerun qsig qmgr \
            pbsnodes pbs_rsub pbs_rstat pbs_rdel pbs_ralter tracejob",
        launchers: &[Launcher {
            names: "qsub",
            shares_name: true,
            starts: Starts::Batch,
            helper: None,
            grammar: &QSUB,
        }],
        client_variables: "PBS_",
        is_in,
    },
    job_id_variable: "PBS_JOBID",
    token_variables: "",
    abilities: Abilities {
        constraints: None,
        defaults: None,
        licensing: Licensing::Counted,
        has_site_options: false,
    },
    drmaa: Drmaa::ReadsNoDefaults { native_words },
    find_configuration,
    examine,
    portal: Adapter {
        name: "pbspro",
        commands: &["qsub", "qstat", "qselect", "qhold", "qrls", "qdel", "pbsnodes"],
        directory_key: "exec",
        below: "bin",
        reads_overrides: true,
        misleading_variable: Some("PBS_EXEC"),
        variables: &[KeyVariable { key: "host", variable: "PBS_DEFAULT" }],
        own_library: None,
    },
};

/// As OpenPBS has it in src/cmds/qsub.c, `process_opts`.
const QSUB: Dialect = Dialect {
    letters: b"a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:q:r:R:S:u:v:VW:XzP:",
    order: Order::OptionsFirst,
    // `qsub -- /bin/sleep 5`.
    runs_program: |typed| typed.is_closed,
    variable_lists: Lists::StrongestWins,
};

/// TORQUE has a qsub too, but no reservations, and calls its library libtorque.
fn is_in(programs: &Programs) -> bool {
    let libraries = ["../lib/libpbs.so", "../lib/libpbs.so.0", "../lib/libpbs.a"];
    let has_library = || libraries.iter().any(|library| programs.0.join(library).exists());
    programs.has_any("qsub") && (programs.has_any("pbs_rsub pbs_rstat") || has_library())
}

fn find_configuration(installation: &Installation) -> Configuration {
    Configuration::default()
        .with("PBS_CONF_FILE", installation.find("pbs.conf"))
        .with("PBS_EXEC", installation.bin.parent())
}

fn native_words(rules: &Rules) -> Vec<Word> {
    let requests: Vec<Word> = rules.licenses.iter().map(License::request).collect();
    if requests.is_empty() { Vec::new() } else { vec![b"-l".to_vec(), requests.join(&b',')] }
}

/// Looks for each licence among the server's lines, such as `resources_available.clc = 4`.
fn examine(examined: &Examined, doctor: &mut dyn Doctor) {
    for license in &examined.rules.licenses {
        let Some(answer) = doctor.ask("qstat -Bf") else { return };
        let label = [b"resources_available.", license.name].concat();
        let stock = match answer.fields(b'\n').find(|line| line.words().next() == Some(&label)) {
            Some(line) => {
                line.words().last().and_then(Bytes::number).map_or(Stock::Unknown, Stock::Total)
            }
            None => Stock::Undefined,
        };
        let name = show(license.name);
        let setup = format!(
            "qmgr -c 'create resource {name} type=long, flag=q'\n\
             qmgr -c 'set server resources_available.{name} = COUNT'"
        );
        doctor.check_stock(license, stock, &setup);
    }
}

#[cfg(test)]
mod tests {
    use super::QSUB;
    use crate::grammar::testing::{forward_v, summary, two_licenses, written};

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
            ("--version", "", "NoJob"),
            ("missing", "", "NoJob"),
            ("-Y job", "", "unknown -Y"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(summary(&QSUB, line, script), expected, "{line}");
        }
    }

    #[test]
    fn a_licence_is_raised_where_it_stands() {
        let cases = [
            ("-h job", "", "-h -l clc=2 job"),
            ("-lmem=1gb,clc=1 job", "", "-lmem=1gb,clc=2 job"),
            ("-l clc=1 -l clc=5 job", "", "-l clc=5 -l clc=5 job"),
            ("job", "#PBS -l clc=5", "-l clc=5 job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&QSUB, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn the_winning_list_of_variables_is_extended() {
        let cases = [
            ("job", "", "-v V job"),
            ("job", "#PBS -v A=1", "-v A=1,V job"),
            ("-vV=x job", "#PBS -v A=1", "-vV=site:x job"),
            ("-v \"A=it's\" job", "", "conflict"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&QSUB, line, script, forward_v), expected);
        }
    }
}
