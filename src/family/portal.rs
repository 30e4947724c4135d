//! What an adapter of Open OnDemand calls, and which keys of a cluster file it reads.
//!
//! The facts are those of ood_core 0.31.1, in `lib/ood_core/job/adapters`.

pub struct Adapter {
    pub name: &'static str,
    /// The one that submits comes first.
    pub commands: &'static [&'static str],
    /// The key that names the commands' directory.
    pub directory_key: &'static str,
    /// What it adds to that directory.
    pub below: &'static str,
    pub reads_overrides: bool,
    /// The variable that it sets to that directory, although the real clients need their own.
    pub misleading_variable: Option<&'static str>,
    pub variables: &'static [KeyVariable],
    pub own_library: Option<OwnLibrary>,
    /// The option by which it keeps from a job the variables that the job would otherwise get.
    pub exports_nothing_by: Option<&'static str>,
}

/// A key of the cluster file, and the variable that the adapter sets from it.
pub struct KeyVariable {
    pub key: &'static str,
    pub variable: &'static str,
}

/// A library that the portal loads itself, so that no link applies.
pub struct OwnLibrary {
    /// The key that names it.
    pub key: &'static str,
    pub problem: &'static str,
    pub fix: &'static str,
}
