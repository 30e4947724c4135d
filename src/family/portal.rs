//! What an adapter of Open OnDemand calls, and which keys of a cluster file it reads.
//!
//! The facts are those of ood_core 0.31.1, in `lib/ood_core/job/adapters`.

/// The description of the adapter through which Open OnDemand uses one scheduler.
///
/// Each `Scheduler` has one. `ood` uses it to print a cluster file that leads the portal to the
/// links, and to check an existing file.
pub struct Adapter {
    pub name: &'static str,
    /// The commands that the adapter runs. The one that submits jobs comes first.
    pub commands: &'static [&'static str],
    /// The key of the cluster file that names the directory of the commands.
    pub directory_key: &'static str,
    /// The subdirectory that the adapter appends to that key's value, such as `bin`. It may be
    /// empty.
    pub subdirectory: &'static str,
    /// Whether the adapter obeys `bin_overrides`.
    pub reads_overrides: bool,
    /// A variable that the adapter sets to the value of `directory_key`, although the real clients
    /// need it to name their own installation.
    pub misleading_variable: Option<&'static str>,
    pub variables: &'static [KeyVariable],
    pub own_library: Option<OwnLibrary>,
    /// The option with which the adapter keeps a job from inheriting the client's environment, such
    /// as `--export=NONE`.
    pub no_export_option: Option<&'static str>,
}

/// A key of the cluster file, and the variable that the adapter sets from it.
pub struct KeyVariable {
    pub key: &'static str,
    pub variable: &'static str,
}

/// A scheduler's library that the portal loads itself. Calls through it bypass the links.
pub struct OwnLibrary {
    /// The key of the cluster file that names the library.
    pub key: &'static str,
    pub problem: &'static str,
    pub fix: &'static str,
}
