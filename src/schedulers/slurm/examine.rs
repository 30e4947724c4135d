//! `doctor`'s checks for Slurm: whether the features and licences that the profile names exist,
//! whether a variable overrides users' directives, and whether the client has unknown options.

use std::collections::BTreeMap;

use super::constraint::SiteConstraint;
use super::options::{Client, Lookup, OptionTable};
use super::{expression, merge, quantity};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand, values_in};
use crate::job::License;
use crate::profile::{NamedKey, Takes, Text, toml_text};

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let (submit, client) = (&command.settings.submit, command.client.and_then(Client::named));
    if client == Some(Client::Sbatch) {
        check_variables(command, doctor);
    }
    for text in submit.constraint.iter() {
        check_constraint(text, doctor);
    }
    if let Some(client) = client
        && submit.first_setting().is_some()
    {
        check_options(client, command, doctor);
    }
    for license in command.licenses {
        check_license(license, doctor);
    }
}

/// Warns of each `SBATCH_` variable, because it would override the directives in users' scripts.
fn check_variables(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(env) = command.env else { return };
    let prefix = Client::Sbatch.variable_prefix().as_bytes();
    for (name, _) in env.variables().filter(|(name, _)| name.starts_with(prefix)) {
        let own = command.settings.env.iter().rfind(|variable| variable.name.bytes() == name);
        let problem =
            Error::new(format!("{} is set, and beats a script's #SBATCH lines", show(name)))
                .at_if_known(own.map(|variable| variable.name.at))
                .fix(fix_for_variable(name));
        doctor.warn("beats-directives", problem);
    }
}

fn fix_for_variable(name: &[u8]) -> String {
    let option = merge::option_of_variable(Client::Sbatch, name).map(|(_, option)| option);
    let has_key = |key: &NamedKey| option == Some(key.name().as_bytes());
    match (NamedKey::ALL.iter().map(|&(key, _)| key).find(has_key), option) {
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
        let problem = text.error(cause).fix("put a plain feature first in the bracket");
        doctor.warn("constraint", problem);
    }
    let Some(answer) = doctor.ask("sinfo -h -a -o %f") else { return };
    let on_nodes: Vec<_> = answer.words().flat_map(|list| list.fields(b',')).collect();
    for feature in expression::features(text.bytes()).filter(|it| !on_nodes.contains(it)) {
        let problem = text
            .error(format!("no node has the feature {}", show(feature)))
            .fix("correct the constraint, or add it to the nodes' Features= in slurm.conf");
        doctor.error("feature", problem);
    }
}

/// Asks the cluster for its partitions, accounts and generic resources. scontrol prints each
/// partition as a line such as `PartitionName=main Default=YES MaxTime=30:00 MaxMemPerNode=1000`.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let queue = |line: &[u8]| {
        Some(Queue {
            name: value_after("PartitionName=", line)?.to_vec(),
            is_default: value_after("Default=", line) == Some(b"YES"),
            max_time: value_after("MaxTime=", line).and_then(quantity::time),
            max_mem: value_after("MaxMemPerNode=", line).and_then(quantity::memory),
        })
    };
    let partitions = doctor.ask("scontrol -a -o show partitions");
    let mut queues: Option<Vec<_>> =
        partitions.map(|it| it.fields(b'\n').filter_map(queue).collect());
    // Without an accounting database, Slurm accepts any account. An empty list proves nothing
    // either, because the user may not be allowed to see the accounts.
    let config = doctor.ask("scontrol show config");
    let has_database =
        config.as_ref().is_some_and(|it| it.find(b"accounting_storage/slurmdbd").is_some());
    let answer =
        if has_database { doctor.ask("sacctmgr -nP show accounts format=account") } else { None };
    let accounts: Option<Vec<_>> =
        answer.map(|answer| answer.words().map(<[u8]>::to_vec).collect());
    queues.iter_mut().for_each(|queues| limit_memory_to_nodes(queues, doctor));
    Catalogue {
        queues,
        accounts: accounts.filter(|names| !names.is_empty()),
        resources: config.and_then(|config| generic_resources(&config)),
        resource_names_ignore_case: false,
    }
}

/// Whatever a partition's `MaxMemPerNode` is, Slurm rejects more memory than its largest node has.
/// scontrol prints each node as a line such as `NodeName=n1 RealMemory=64000 Partitions=main,long`.
fn limit_memory_to_nodes(queues: &mut [Queue], doctor: &mut dyn Doctor) {
    let Some(nodes) = doctor.run(&[b"scontrol", b"-a", b"-o", b"show", b"nodes"]) else { return };
    let mut largest = BTreeMap::new();
    for line in nodes.stdout.fields(b'\n') {
        let Some(memory) = value_after("RealMemory=", line).and_then(quantity::memory) else {
            continue;
        };
        for name in value_after("Partitions=", line).unwrap_or_default().fields(b',') {
            largest.entry(name).and_modify(|most| *most = memory.max(*most)).or_insert(memory);
        }
    }
    for queue in queues {
        if let Some(&memory) = largest.get(&queue.name[..]) {
            queue.max_mem = Some(memory.min(queue.max_mem.unwrap_or(memory)));
        }
    }
}

/// Finds the names in a line such as `GresTypes = gpu,shard`. On a cluster without generic
/// resources, the value is `(null)`.
fn generic_resources(config: &[u8]) -> Option<Vec<Word>> {
    let list = values_in(config, b"GresTypes").next()?;
    let names = list.fields(b',').filter(|name| *name != b"(null)");
    Some(names.map(<[u8]>::to_vec).collect())
}

/// Returns the value that follows a label such as `MaxTime=` in a line of `scontrol -o show`.
fn value_after<'l>(label: &str, line: &'l [u8]) -> Option<&'l [u8]> {
    line.words().find_map(|word| word.strip_prefix(label.as_bytes()))
}

/// Warns of each option that the client has and hpcshim does not know.
///
/// From Slurm 23.02, `--autocomplete` lists a client's options, including those of SPANK plugins.
/// It prints a flag as `--name`, an option with a value as `--name=`, and an option whose value is
/// optional in both forms.
fn check_options(client: Client, command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let question = [command.command.as_bytes(), b"--autocomplete=--"];
    let Some(answer) = doctor.try_to_ask(&question) else { return };
    let options = OptionTable { client, spank: &command.settings.spank_options };
    let listed: Vec<_> = answer.words().filter_map(|word| word.strip_prefix(b"--")).collect();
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

/// Checks that the cluster has enough of a licence. scontrol prints each licence as a line such as
/// `LicenseName=clc Total=4 Used=0`.
fn check_license(license: &License, doctor: &mut dyn Doctor) {
    let Some(answer) = doctor.ask("scontrol -o show licenses") else { return };
    let label = [b"LicenseName=", &license.name[..]].concat();
    let total = match answer.fields(b'\n').find(|line| line.words().next() == Some(&label)) {
        Some(line) => {
            let total = value_after("Total=", line);
            total.and_then(Bytes::number).map_or(LicenseTotal::Unknown, LicenseTotal::Total)
        }
        None => LicenseTotal::Undefined,
    };
    let setup = format!("add {}:COUNT to Licenses= in slurm.conf", show(&license.name));
    doctor.check_license_total(license, total, &setup);
}
