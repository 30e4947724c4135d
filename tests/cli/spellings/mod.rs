//! Each scheduler's less common spellings: the facts that rules see in them, and the jobs that
//! `set` and `defaults` make of them.

mod checks;
mod gridengine;
mod lsf;
mod pbs;
mod slurm;
mod torque;
mod unreadable;
