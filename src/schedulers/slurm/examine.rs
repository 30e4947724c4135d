//! `doctor`'s checks for Slurm: whether what the rules name exists, and what would undo them.

use super::constraint::SiteConstraint;
use super::options::Client;
use super::options::{Lookup, OptionTable};
use super::{merge, quantity};
use crate::base::bytes::{Bytes, show};
use crate::base::error::Error;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::job::License;
use crate::profile::{DefaultKey, Takes, Text, toml_text};

pub fn examine(examined: &SubmitCommand, doctor: &mut dyn Doctor) {
    let (submit, client) = (&examined.settings.submit, examined.client.and_then(Client::named));
    if client == Some(Client::Sbatch) {
        check_variables(examined, doctor);
    }
    for text in submit.constraint.iter() {
        check_constraint(text, doctor);
    }
    if let Some(client) = client
        && submit.first_rule().is_some()
    {
        check_options(client, examined, doctor);
    }
    for license in examined.licenses {
        check_license(license, doctor);
    }
}

fn check_variables(examined: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(env) = examined.env else { return };
    let prefix = Client::Sbatch.variable_prefix().as_bytes();
    for (name, _) in env.variables().filter(|(name, _)| name.starts_with(prefix)) {
        let own = examined.settings.env.iter().rfind(|variable| variable.name.bytes() == name);
        let problem =
            Error::new(format!("{} is set, and beats a script's #SBATCH lines", show(name)))
                .at_if_known(own.map(|variable| variable.name.at))
                .fix(fix_for_variable(name));
        doctor.warn("beats-directives", problem);
    }
}

fn fix_for_variable(name: &[u8]) -> String {
    let option = merge::option_of_variable(Client::Sbatch, name).map(|(_, option)| option);
    let has_key = |key: &DefaultKey| option == Some(key.name().as_bytes());
    match (DefaultKey::ALL.iter().map(|&(key, _)| key).find(has_key), option) {
        (Some(key), _) => {
            format!("unset it, and use submit.defaults.{}, which loses to them", key.name())
        }
        (_, Some(b"constraint")) => "unset it, and use submit.constraint, which joins them".into(),
        _ => "unset it, if users are to have the last word".into(),
    }
}

fn check_constraint(text: &Text, doctor: &mut dyn Doctor) {
    let Ok(constraint) = SiteConstraint::new(text) else { return };
    if constraint.has_bracket_that_begins_with_group() {
        let cause = "Slurm before 23.02.1 misreads a bracket that begins with parentheses";
        doctor
            .warn("constraint", text.error(cause).fix("put a plain feature first in the bracket"));
    }
    let Some(answer) = doctor.ask("sinfo -h -a -o %f") else { return };
    for feature in constraint.features().into_iter().filter(|feature| !lists(&answer, feature)) {
        let problem = text
            .error(format!("no node has the feature {}", show(feature)))
            .fix("correct the constraint, or add it to the nodes' Features= in slurm.conf");
        doctor.error("feature", problem);
    }
}

/// From lines such as `PartitionName=main Default=YES MaxTime=1-00:00:00 MaxMemPerNode=UNLIMITED`.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let queue = |line: &[u8]| {
        let value = |label: &str| line.words().find_map(|word| word.strip_prefix(label.as_bytes()));
        Some(Queue {
            name: value("PartitionName=")?.to_vec(),
            is_default: value("Default=") == Some(b"YES"),
            most_time: value("MaxTime=").and_then(quantity::time),
            most_mem: value("MaxMemPerNode=").and_then(quantity::memory),
        })
    };
    let queues = doctor
        .ask("scontrol -a -o show partitions")
        .map(|it| it.fields(b'\n').filter_map(queue).collect());
    // Without a database any name will do. A user may also be allowed to see none.
    let has_database = doctor
        .ask("scontrol show config")
        .is_some_and(|it| it.find(b"accounting_storage/slurmdbd").is_some());
    let answer =
        if has_database { doctor.ask("sacctmgr -nP show accounts format=account") } else { None };
    let accounts: Option<Vec<_>> =
        answer.map(|answer| answer.words().map(<[u8]>::to_vec).collect());
    Catalogue { queues, accounts: accounts.filter(|names| !names.is_empty()) }
}

/// Whether sinfo's answer, whose lines are lists with commas, has the name.
fn lists(answer: &[u8], name: &[u8]) -> bool {
    answer.words().flat_map(|list| list.fields(b',')).any(|known| known == name)
}

/// From 23.02 a client lists its own options, those of SPANK plugins too: a flag as `--name`, one
/// with a value as `--name=`, and one whose value is optional both ways.
fn check_options(client: Client, examined: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(answer) = doctor.run(&[examined.command.as_bytes(), b"--autocomplete=--"]) else {
        return;
    };
    if !answer.status.success() {
        return;
    }
    let options = OptionTable { client, spank: &examined.settings.spank_options };
    let listed: Vec<_> =
        answer.stdout.words().filter_map(|word| word.strip_prefix(b"--")).collect();
    for name in listed.iter().map(|word| word.strip_suffix(b"=").unwrap_or(word)) {
        if matches!(options.long(name), Lookup::Found(known) if known.name == name) {
            continue;
        }
        let takes = if !listed.contains(&name) {
            Takes::Value
        } else if listed.contains(&[name, b"="].concat().as_slice()) {
            Takes::OptionalValue
        } else {
            Takes::Nothing
        };
        let cause = format!("Slurm has the option --{}, which hpcshim does not know", show(name));
        let line = format!("spank_options.{} = \"{}\"", toml_text::key(name), takes.name());
        doctor.warn("option", Error::new(cause).fix(format!("put this in the profile:\n{line}")));
    }
}

/// From lines such as `LicenseName=clc Total=4 Used=0`.
fn check_license(license: &License, doctor: &mut dyn Doctor) {
    let Some(answer) = doctor.ask("scontrol -o show licenses") else { return };
    let label = [b"LicenseName=", &license.name[..]].concat();
    let stock = match answer.fields(b'\n').find(|line| line.words().next() == Some(&label)) {
        Some(line) => {
            let total = line.words().find_map(|word| word.strip_prefix(b"Total="));
            total.and_then(Bytes::number).map_or(LicenseTotal::Unknown, LicenseTotal::Total)
        }
        None => LicenseTotal::Undefined,
    };
    let setup = format!("add {}:COUNT to Licenses= in slurm.conf", show(&license.name));
    doctor.check_license_total(license, stock, &setup);
}
