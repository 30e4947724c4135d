//! The three clients that create a job.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Sbatch,
    Srun,
    Salloc,
}

impl Client {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Srun => "srun",
            Self::Salloc => "salloc",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Sbatch, Self::Srun, Self::Salloc].into_iter().find(|client| client.name() == name)
    }

    /// What the variables that set its options begin with.
    pub fn variable_prefix(self) -> &'static str {
        match self {
            Self::Sbatch => "SBATCH_",
            Self::Srun => "SLURM_",
            Self::Salloc => "SALLOC_",
        }
    }
}
