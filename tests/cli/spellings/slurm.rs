//! The spellings of Slurm.
