//! How Slurm matches the names in a request, and which unit a bare number has.

use super::{expression, hosts, quantity};
use crate::base::bytes::{Bytes, Word};
use crate::base::units;
use crate::job::matches_in_any_case;
use crate::profile::fact::{JobFact, Measure};
use crate::sys::matches_pattern;

/// The options whose values Slurm matches without regard to case. The controller turns an account
/// and a wckey into lower case (slurmctld/job_mgr.c, `validate_job_create_req`), and finds a QOS or
/// a cluster in any case (common/assoc_mgr.c). The other options take keywords, which the clients
/// compare likewise. The names of partitions, reservations, features, licences and generic
/// resources must match exactly.
const IGNORING_CASE: &str = "account qos wckey cluster clusters mail-type exclusive hint \
    gres-flags distribution dependency profile propagate";
/// The options that take a comma-separated list. A job with `--qos=a,b` may run under either.
const LISTS: &str = "qos partition reservation cluster clusters mail-type hint gres gres-flags \
    tres-per-task licenses resources dependency profile propagate acctg-freq";
const HOST_LISTS: &str = "nodelist exclude";
const EXPRESSIONS: &str = "constraint prefer";
/// The keywords of `--export`, which the clients take in any case, unlike the names of variables.
const EXPORT_KEYWORDS: &str = "ALL NONE NIL";
/// The options that take a time only as a number of seconds.
const IN_SECONDS: &str = "immediate wait msg-timeout";

pub fn items(fact: JobFact, value: &[u8]) -> Vec<Word> {
    match option_behind(fact) {
        name if name.is_one_of(LISTS) => value.fields(b',').map(Word::from).collect(),
        name if name.is_one_of(HOST_LISTS) => hosts::expand(value).unwrap_or_default(),
        name if name.is_one_of(EXPRESSIONS) => {
            expression::features(value).map(Word::from).collect()
        }
        _ => Vec::new(),
    }
}

pub fn matches(fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
    matches_pattern(pattern, name)
        || option_behind(fact) == b"export"
            && name.to_ascii_uppercase().is_one_of(EXPORT_KEYWORDS)
            && pattern.eq_ignore_ascii_case(name)
        || option_behind(fact).is_one_of(IGNORING_CASE) && matches_in_any_case(pattern, name)
}

/// Returns the name of the option from which a fact takes its text, or an empty name if the fact is
/// not the text of one option.
fn option_behind(fact: JobFact<'_>) -> &[u8] {
    match fact {
        JobFact::Account => b"account",
        JobFact::Qos => b"qos",
        JobFact::Option(name) => name.as_bytes(),
        _ => b"",
    }
}

/// A function that parses a value into seconds or bytes.
type Parser = fn(&[u8]) -> Option<f64>;

/// Returns what the value of an option or a resource measures, and how it is parsed.
pub fn quantity_of(fact: JobFact) -> Option<(Measure, Parser)> {
    Some(match fact {
        JobFact::Option("mem" | "mem-per-cpu" | "mem-per-gpu") => (Measure::Size, quantity::memory),
        JobFact::Option("tmp") => (Measure::Size, quantity::size),
        JobFact::Option("time" | "time-min") => (Measure::Time, quantity::time),
        JobFact::Option("delay-boot") => (Measure::Time, quantity::seconds),
        JobFact::Option(name) if name.as_bytes().is_one_of(IN_SECONDS) => {
            (Measure::Time, quantity::count)
        }
        // The fact is a plain count, in which `--gres=scratch:1G` is 1073741824.
        JobFact::Resource(_) => (Measure::Size, units::decimal),
        _ => return None,
    })
}

/// Spells seconds or bytes as the value of an option or a resource.
pub fn spell(fact: Option<JobFact>, measure: Measure, amount: f64) -> String {
    let name = if let Some(JobFact::Option(name)) = fact { name.as_bytes() } else { b"" };
    // To these options, zero means no limit at all.
    let least = f64::from(name.is_one_of("time time-min mem mem-per-cpu mem-per-gpu"));
    match (measure == Measure::Time, amount.max(least)) {
        (true, f64::INFINITY) => "UNLIMITED".into(),
        (false, f64::INFINITY) => "0".into(),
        (true, seconds) if name.is_one_of(IN_SECONDS) => seconds.ceil().to_string(),
        (true, seconds) => units::clock(seconds),
        (false, bytes) => units::whole_size(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_is_spelled_as_its_option_reads_it() {
        let cases = [
            ("time-min", 5400.0, "1:30:00", 5400.0),
            ("time", 0.0, "0:00:01", 60.0),
            ("time", f64::INFINITY, "UNLIMITED", f64::INFINITY),
            ("immediate", 89.5, "90", 90.0),
            ("mem-per-gpu", 1536.0 * units::MIB, "1536M", 1536.0 * units::MIB),
            ("mem", 0.0, "1K", units::MIB),
            ("mem", f64::INFINITY, "0", f64::INFINITY),
            ("tmp", 0.0, "0K", 0.0),
        ];
        for (name, amount, text, read) in cases {
            let (measure, parse) = quantity_of(JobFact::Option(name)).unwrap();
            assert_eq!(spell(Some(JobFact::Option(name)), measure, amount), text);
            assert_eq!(parse(text.as_bytes()), Some(read), "{text}");
        }
    }
}
