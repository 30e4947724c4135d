//! The options that the clients copy into one field each, and how a value is spelled in both
//! (common/slurm_opt.c, `slurm_opt_create_job_desc`).

use super::super::{mail, quantity};
use super::fields::{Fields, INFINITE};
use crate::base::bytes::{Bytes, Word};
use crate::base::units::MIB;

/// Slurm adds this to a nice value, to keep the field unsigned.
pub const NICE_OFFSET: i64 = 1 << 31;
/// The events of `--mail-type`, in the order of their bits.
const MAIL_EVENTS: &str = "BEGIN END FAIL REQUEUE TIME_LIMIT TIME_LIMIT_90 TIME_LIMIT_80 \
    TIME_LIMIT_50 STAGE_OUT ARRAY_TASKS INVALID_DEPEND";
/// The values of `--exclusive`, in the order of their numbers in the field `shared`.
const SHARING: [&str; 5] = ["", "oversubscribe", "user", "mcs", "topo"];

/// One option and its field.
pub struct Row {
    pub key: &'static str,
    pub field: &'static str,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Text,
    Count,
    Minutes,
    Mebibytes,
    /// The option is a flag, and gives the field this value.
    Flag(u64),
    Nice,
    MailEvents,
    Sharing,
}

const fn row(key: &'static str, field: &'static str, form: Form) -> Row {
    Row { key, field, form }
}

pub const ROWS: &[Row] = &[
    row("--account", "account", Form::Text),
    row("--acctg-freq", "acctg_freq", Form::Text),
    row("--array", "array_inx", Form::Text),
    row("--batch", "batch_features", Form::Text),
    row("--chdir", "work_dir", Form::Text),
    row("--clusters", "clusters", Form::Text),
    row("--comment", "comment", Form::Text),
    row("--constraint", "features", Form::Text),
    row("--container", "container", Form::Text),
    row("--contiguous", "contiguous", Form::Flag(1)),
    row("--core-spec", "core_spec", Form::Count),
    row("--cores-per-socket", "cores_per_socket", Form::Count),
    row("--dependency", "dependency", Form::Text),
    row("--exclude", "exc_nodes", Form::Text),
    row("--exclusive", "shared", Form::Sharing),
    row("--extra", "extra", Form::Text),
    row("--hold", "priority", Form::Flag(0)),
    row("--job-name", "name", Form::Text),
    row("--licenses", "licenses", Form::Text),
    row("--mail-type", "mail_type", Form::MailEvents),
    row("--mail-user", "mail_user", Form::Text),
    row("--mem", "min_mem_per_node", Form::Mebibytes),
    row("--mem-per-cpu", "min_mem_per_cpu", Form::Mebibytes),
    row("--mincpus", "pn_min_cpus", Form::Count),
    row("--network", "network", Form::Text),
    row("--nice", "nice", Form::Nice),
    row("--no-requeue", "requeue", Form::Flag(0)),
    row("--nodelist", "req_nodes", Form::Text),
    row("--ntasks-per-core", "ntasks_per_core", Form::Count),
    row("--ntasks-per-gpu", "ntasks_per_tres", Form::Count),
    row("--ntasks-per-node", "ntasks_per_node", Form::Count),
    row("--ntasks-per-socket", "ntasks_per_socket", Form::Count),
    row("--oversubscribe", "shared", Form::Flag(1)),
    row("--partition", "partition", Form::Text),
    row("--prefer", "prefer", Form::Text),
    row("--qos", "qos", Form::Text),
    row("--reboot", "reboot", Form::Flag(1)),
    row("--requeue", "requeue", Form::Flag(1)),
    row("--reservation", "reservation", Form::Text),
    row("--sockets-per-node", "sockets_per_node", Form::Count),
    row("--thread-spec", "thread_spec", Form::Count),
    row("--threads-per-core", "threads_per_core", Form::Count),
    row("--time", "time_limit", Form::Minutes),
    row("--time-min", "time_min", Form::Minutes),
    row("--tmp", "pn_min_tmp_disk", Form::Mebibytes),
    row("--wckey", "wckey", Form::Text),
];

pub fn row_of(key: &[u8]) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.key.as_bytes() == key)
}

impl Row {
    /// Returns the option's value, or `None` if the fields do not ask for the option.
    pub fn option_value(&self, fields: &Fields) -> Option<Word> {
        let number = || fields.number(self.field);
        let value = match self.form {
            Form::Text => return fields.text(self.field).map(Word::from),
            Form::Count => fields.count(self.field)?.to_string(),
            // No client could spell a limit of 68 years or more.
            Form::Minutes if number()? > i32::MAX as u64 / 60 => "UNLIMITED".into(),
            Form::Minutes | Form::Mebibytes => number()?.to_string(),
            Form::Flag(value) => (number()? == value).then(String::new)?,
            Form::Nice => (i128::from(number()?) - i128::from(NICE_OFFSET)).to_string(),
            Form::MailEvents => {
                let bits = fields.count(self.field)?;
                let events = MAIL_EVENTS.split(' ').enumerate().filter(|it| bits >> it.0 & 1 == 1);
                events.map(|(_, event)| event).collect::<Vec<_>>().join(",")
            }
            Form::Sharing => {
                SHARING.get(number().filter(|&it| it != 1)? as usize).copied()?.to_owned()
            }
        };
        Some(value.into())
    }

    /// Returns the field's value, or `None` if the client would reject the option's.
    pub fn field_value(&self, value: &[u8]) -> Option<Word> {
        let number = match self.form {
            Form::Text => return Some(value.to_vec()),
            Form::Count => quantity::count(value)? as u64,
            Form::Minutes => ((quantity::time(value)? / 60.0) as u64).min(INFINITE),
            Form::Mebibytes => (quantity::size(value)? / MIB) as u64,
            Form::Flag(number) => number,
            Form::Nice if value.is_empty() => NICE_OFFSET as u64 + 100,
            Form::Nice => (NICE_OFFSET + i64::from(value.number::<i32>()?)) as u64,
            Form::MailEvents => {
                let events = mail::events(value);
                let bits = MAIL_EVENTS.as_bytes().words().enumerate();
                bits.filter(|(_, event)| events.contains(*event)).map(|(bit, _)| 1 << bit).sum()
            }
            Form::Sharing if value.eq_ignore_ascii_case(b"exclusive") => 0,
            Form::Sharing => {
                SHARING.iter().position(|it| value.eq_ignore_ascii_case(it.as_bytes()))? as u64
            }
        };
        Some(number.to_string().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_back_from_its_field() {
        for (key, value, in_field, read) in [
            ("--time", "1-0:0:1", "1441", "1441"),
            ("--time", "0", "4294967295", "UNLIMITED"),
            ("--mem", "2G", "2048", "2048"),
            ("--mem", "0", "0", "0"),
            ("--nice", "", "2147483748", "100"),
            ("--nice", "-3", "2147483645", "-3"),
            ("--mail-type", "fail,time_limit_50", "132", "FAIL,TIME_LIMIT_50"),
            ("--exclusive", "", "0", ""),
            ("--exclusive", "USER", "2", "user"),
            ("--no-requeue", "", "0", ""),
        ] {
            let (row, mut fields) = (row_of(key.as_bytes()).unwrap(), Fields::default());
            assert_eq!(row.field_value(value.as_bytes()), Some(in_field.into()), "{key}={value}");
            fields.receive(row.field.as_bytes(), in_field.as_bytes());
            assert_eq!(row.option_value(&fields), Some(read.into()), "{key}={value}");
        }
    }
}
