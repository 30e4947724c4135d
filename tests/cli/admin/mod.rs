//! The other subcommands.

mod capture;
mod explain;
mod init;
mod install;
mod ood;
mod rollout;
mod test;
