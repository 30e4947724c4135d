//! `doctor`'s checks for Grid Engine: whether each licence is a resource that is counted.

use super::additions::could_abbreviate;
use super::amount::amount;
use crate::base::bytes::{Bytes, show};
use crate::base::error::Error;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::job::License;

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    for license in command.licenses {
        check_license(license, doctor);
    }
}

/// Asks the cluster for its queues and their time limits.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let Some(names) = doctor.ask("qconf -sql") else { return Catalogue::default() };
    let mut queues = Vec::new();
    for name in names.words() {
        let answer = doctor.run(&[b"qconf", b"-sq", name]).map(|it| it.stdout).unwrap_or_default();
        let limit = answer.fields(b'\n').find_map(|line| line.strip_prefix(b"h_rt"));
        let max_time = limit.and_then(|limit| amount(limit.trim_ascii()));
        queues.push(Queue { name: name.to_vec(), max_time, ..Queue::default() });
    }
    Catalogue { queues: Some(queues), ..Catalogue::default() }
}

/// Checks that a licence is a consumable resource, with a short name that hpcshim can recognise.
///
/// The columns of `qconf -sc` are name, short name, type, relation, requestable, consumable,
/// default and urgency.
fn check_license(license: &License, doctor: &mut dyn Doctor) {
    let Some(answer) = doctor.ask("qconf -sc") else { return };
    let name = show(&license.name);
    let setup = format!(
        "add this line with qconf -mc, and the count with qconf -me global:\n\
         {name} {name} INT <= YES JOB 0 0"
    );
    let mut rows = answer.fields(b'\n').map(|line| line.words().collect::<Vec<_>>());
    let row = rows.find(|row| row.iter().take(2).any(|&word| word == license.name));
    match row.as_deref() {
        None => doctor.check_license_total(license, LicenseTotal::Undefined, &setup),
        Some([_, _, _, _, _, b"NO", ..]) => {
            let cause = format!("{name} is not consumable, so it is not counted");
            doctor.error("license", Error::new(cause).at(license.at).fix(setup));
        }
        Some([_, short, ..]) if !could_abbreviate(short, &license.name) => {
            let short = show(short);
            let cause = format!(
                "a larger request under the short name {short} cannot be recognised as {name}"
            );
            let fix = format!(
                "with qconf -mc, give it a short name whose letters stand in {name} in their order"
            );
            doctor.warn("license", Error::new(cause).at(license.at).fix(fix));
        }
        Some(_) => {}
    }
}
