//! The things that a job can ask for with a single value.

use crate::profile::DefaultKey;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// Slurm calls it a partition.
    Queue,
    Reservation,
    Account,
    Qos,
    Time,
    /// The least time with which the job may start.
    MinimumTime,
    Deadline,
    /// For each node.
    Memory,
    MemoryPerCpu,
    MemoryPerGpu,
    Requeue,
    NoRequeue,
    Wckey,
    Comment,
    MailType,
    MailUser,
    /// The features that the nodes must have.
    Constraint,
    /// Features that replace the constraint whenever they can be had.
    Preference,
    /// What a step says that its job's constraint is. It must be the job's very text.
    JobConstraint,
}

impl Field {
    /// The fields beside which a default for this one would be rejected, or change what they mean.
    pub fn rivals(self) -> &'static [Self] {
        match self {
            Self::Memory => &[Self::MemoryPerCpu, Self::MemoryPerGpu],
            Self::MemoryPerCpu => &[Self::Memory, Self::MemoryPerGpu],
            Self::Time => &[Self::MinimumTime, Self::Deadline],
            Self::Queue => &[Self::Reservation],
            Self::Requeue => &[Self::NoRequeue],
            _ => &[],
        }
    }
}

impl From<DefaultKey> for Field {
    fn from(key: DefaultKey) -> Self {
        match key {
            DefaultKey::Partition => Self::Queue,
            DefaultKey::Account => Self::Account,
            DefaultKey::Qos => Self::Qos,
            DefaultKey::Time => Self::Time,
            DefaultKey::Mem => Self::Memory,
            DefaultKey::MemPerCpu => Self::MemoryPerCpu,
            DefaultKey::Requeue => Self::Requeue,
            DefaultKey::Wckey => Self::Wckey,
            DefaultKey::Comment => Self::Comment,
            DefaultKey::MailType => Self::MailType,
            DefaultKey::MailUser => Self::MailUser,
        }
    }
}
