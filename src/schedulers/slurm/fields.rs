//! The options that are read into a job, each with the variable that sets it too.
//!
//! The variables are those of the `env_vars` tables in each client's opt.c.

use super::client::Client;
use crate::base::bytes::Word;
use crate::job::Field;

#[derive(Clone, Copy)]
pub struct LongOption {
    /// With its dashes.
    pub spelled: &'static str,
    variable: Variable,
}

#[derive(Clone, Copy)]
enum Variable {
    None,
    /// What follows the client's prefix: `QOS` is SBATCH_QOS, SALLOC_QOS and srun's SLURM_QOS.
    OfEach(&'static str),
    OfSbatch(&'static str),
    OfSrun(&'static str),
}

const fn option(spelled: &'static str, variable: Variable) -> LongOption {
    LongOption { spelled, variable }
}

pub const CONSTRAINT: LongOption = option("--constraint", Variable::OfEach("CONSTRAINT"));
pub const PREFER: LongOption = option("--prefer", Variable::None);
pub const LICENSES: LongOption = option("--licenses", Variable::None);
pub const RESOURCES: LongOption = option("--resources", Variable::None);
pub const TRES_PER_TASK: LongOption = option("--tres-per-task", Variable::OfEach("TRES_PER_TASK"));
pub const NODES: LongOption = option("--nodes", Variable::OfSrun("JOB_NUM_NODES"));
pub const TASKS: LongOption = option("--ntasks", Variable::OfSrun("NTASKS"));
pub const TASKS_PER_NODE: LongOption =
    option("--ntasks-per-node", Variable::OfSrun("NTASKS_PER_NODE"));
pub const EXPORT: LongOption = option("--export", Variable::OfSbatch("EXPORT"));
pub const EXPORT_FILE: LongOption = option("--export-file", Variable::None);
pub const JOB_NAME: LongOption = option("--job-name", Variable::OfSbatch("JOB_NAME"));
pub const IGNORE_PBS: LongOption = option("--ignore-pbs", Variable::OfSbatch("IGNORE_PBS"));

/// The fields that are read as they stand. The constraint is not, because a step's means another.
pub const PLAIN_FIELDS: [Field; 17] = [
    Field::Queue,
    Field::Reservation,
    Field::Account,
    Field::Qos,
    Field::Time,
    Field::MinimumTime,
    Field::Deadline,
    Field::Memory,
    Field::MemoryPerCpu,
    Field::MemoryPerGpu,
    Field::Requeue,
    Field::NoRequeue,
    Field::Wckey,
    Field::Comment,
    Field::MailType,
    Field::MailUser,
    Field::Preference,
];

/// Of the fields that can have a default, those that the next component takes over: in
/// `--time=5 : -n2`, both have five minutes. common/slurm_opt.c marks the others `reset_each_pass`.
pub const INHERITED: &[Field] = &[
    Field::Account,
    Field::Qos,
    Field::Time,
    Field::Memory,
    Field::Requeue,
    Field::Wckey,
    Field::Comment,
];

impl LongOption {
    pub fn of(field: Field) -> Self {
        use Variable::{OfEach, OfSbatch};
        match field {
            Field::Queue => option("--partition", OfEach("PARTITION")),
            Field::Reservation => option("--reservation", OfEach("RESERVATION")),
            Field::Account => option("--account", OfEach("ACCOUNT")),
            Field::Qos => option("--qos", OfEach("QOS")),
            Field::Time => option("--time", OfEach("TIMELIMIT")),
            Field::MinimumTime => option("--time-min", Variable::None),
            Field::Deadline => option("--deadline", Variable::None),
            Field::Memory => option("--mem", OfEach("MEM_PER_NODE")),
            Field::MemoryPerCpu => option("--mem-per-cpu", OfEach("MEM_PER_CPU")),
            Field::MemoryPerGpu => option("--mem-per-gpu", OfEach("MEM_PER_GPU")),
            Field::Requeue => option("--requeue", OfSbatch("REQUEUE")),
            Field::NoRequeue => option("--no-requeue", OfSbatch("NO_REQUEUE")),
            Field::Wckey => option("--wckey", OfEach("WCKEY")),
            Field::Comment => option("--comment", Variable::None),
            Field::MailType => option("--mail-type", Variable::None),
            Field::MailUser => option("--mail-user", Variable::None),
            Field::Constraint | Field::JobConstraint => CONSTRAINT,
            Field::Preference => PREFER,
        }
    }

    pub fn name(self) -> &'static str {
        &self.spelled["--".len()..]
    }

    /// `--name=value`.
    pub fn with(self, value: &[u8]) -> Word {
        [self.spelled.as_bytes(), b"=", value].concat()
    }

    /// The variables that set it for one component, strongest first.
    pub fn variables(self, client: Client, component: usize) -> Vec<Word> {
        let prefixed = |rest: &str| [client.variable_prefix(), rest].concat().into_bytes();
        let names = match (self.variable, client) {
            (_, Client::Srun) if self.spelled == EXPORT.spelled => {
                vec![b"SRUN_EXPORT_ENV".to_vec(), b"SLURM_EXPORT_ENV".to_vec()]
            }
            (Variable::OfEach(rest), _)
            | (Variable::OfSbatch(rest), Client::Sbatch)
            | (Variable::OfSrun(rest), Client::Srun) => {
                vec![prefixed(rest)]
            }
            _ => Vec::new(),
        };
        if client != Client::Srun {
            return names;
        }
        // SLURM_QOS_HET_GROUP_1 beats SLURM_QOS for the second component (srun/opt.c, `_opt_env`).
        let mut with_groups = Vec::new();
        for name in names {
            for group in ["HET", "PACK"] {
                with_groups
                    .push([&name, format!("_{group}_GROUP_{component}").as_bytes()].concat());
            }
            with_groups.push(name);
        }
        with_groups
    }
}
