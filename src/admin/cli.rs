//! The command line of the administrator's tool.
//!
//! `--help`, the manual pages and the shell completions are all generated from these types, so the
//! doc comments on them are text that the user sees.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum, ValueHint};

use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::policy::Machine;
use crate::profile::lookup;

/// One static binary in place of an HPC site's wrapper scripts
///
/// Called through a link named sbatch, qsub, mpirun or the like, hpcshim reads a TOML profile,
/// builds the environment, applies the site's rules, and replaces itself with the real command.
/// Called as hpcshim, it is the administrator's tool.
#[derive(Parser)]
#[command(
    name = "hpcshim",
    version,
    after_help = "\
Examples:
  hpcshim init /opt/slurm > slurm.toml
  hpcshim doctor -p slurm.toml
  hpcshim install -p slurm.toml --dir ~/slurm-links
  hpcshim explain -p slurm.toml sbatch job.sh

Variables, for a wrapped call:
  HPCSHIM_LOG=debug   trace each decision on stderr
  HPCSHIM_BYPASS=1    use the profile only to find the program

Exit status:
  0 fine, 1 problems found or it could not be done, 2 wrong usage.
  A wrapped call, and run, end with the real program's status, or with
  125 (hpcshim's own error), 126 (cannot execute) or 127 (not found)."
)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Subcommand,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Make a link directory, or bring one in line with its profile
    #[command(after_help = "Examples:
  hpcshim install -p /etc/hpcshim/foobar.toml --dir /opt/hpcshim/foobar
  hpcshim install -p ucx.toml --dir ~/links --modulefile ~/modules/ucx
  hpcshim install --check -p /etc/hpcshim/foobar.toml --dir /opt/hpcshim/foobar")]
    Install {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        options: InstallOptions,
    },
    /// Remove what install made, and nothing else
    #[command(after_help = "Examples:\n  hpcshim uninstall --dir /opt/hpcshim/foobar")]
    Uninstall {
        /// The link directory
        #[arg(long, value_hint = ValueHint::DirPath)]
        dir: PathBuf,
    },
    /// Do what the link would do, without a link
    #[command(after_help = "Examples:
  hpcshim run -p slurm.toml squeue --me
  hpcshim run -p dapl.toml ./solver input.dat")]
    Run {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        command: CommandWords,
    },
    /// Print what run would execute, the job's facts, and the profile line behind each change
    ///
    /// If no profile is given or found, that of COMMAND's link on PATH is taken.
    #[command(after_help = "Examples:
  hpcshim explain sbatch job.sh
  hpcshim explain -p slurm.toml sbatch -C intel18 job.sh
  hpcshim explain --user ana -p slurm.toml sbatch job.sh
  hpcshim explain --via server -p slurm.toml sbatch job.sh
  hpcshim explain --json -p /opt/hpcshim/foobar sbatch < job.sh")]
    Explain {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        machine: MachineChoice,
        #[command(flatten)]
        options: ExplainOptions,
        #[command(flatten)]
        command: CommandWords,
    },
    /// Check that a profile refuses, changes and accepts the calls that a file of cases lists
    ///
    /// No scheduler is needed, and nothing is submitted. The exit status is 1 if a case fails, or
    /// if there is none.
    #[command(after_help = "Examples:
  hpcshim test -p site.toml cases.toml
  hpcshim test --json -p site.toml cases/*.toml

A case:
  [[test]]
  name = \"a long job is routed\"
  run = \"sbatch -t 2-0 job.sh\"
  gets = { queue = \"long\" }")]
    Test {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        format: Format,
        /// TOML files with a [[test]] for each case
        #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
        files: Vec<PathBuf>,
    },
    /// Decide each logged call, or each job of Slurm's accounting, again under a profile
    ///
    /// Nothing is submitted. The exit status is 1 if any call is newly refused.
    #[command(after_help = "Examples:
  hpcshim replay -p new.toml /var/log/hpcshim/*.jsonl
  hpcshim replay --json -p new.toml calls.jsonl.gz
  hpcshim replay --sacct -p new.toml last-year.sacct")]
    Replay {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        input: ReplayInput,
    },
    /// Print the scheduler's own hook, with which the server applies a profile to every job
    ///
    /// Standard error says how to install it, and names each rule or key that cannot act there.
    #[command(after_help = "Examples:
  hpcshim enforce -p /etc/hpcshim/site.toml > job_submit.lua
  hpcshim enforce --on-error accept -p /etc/hpcshim/site.toml > hpcshim.jsv")]
    Enforce {
        #[command(flatten)]
        profile: ProfileChoice,
        /// What becomes of a job if the profile is broken, or hpcshim gives no answer in time
        #[arg(long, value_enum, default_value = "refuse")]
        on_error: OnError,
    },
    /// Inspect an installation and print a working profile
    #[command(after_help = "Examples:\n  hpcshim init /opt/slurm > slurm.toml")]
    Init {
        /// Where a scheduler, an MPI or a UCX is installed
        #[arg(value_hint = ValueHint::DirPath)]
        prefix: PathBuf,
    },
    /// Print a profile that does to the environment what a shell text does
    #[command(after_help = "Examples:
  hpcshim capture 'module load slurm' > slurm.toml
  hpcshim capture '. /opt/lsf/conf/profile.lsf' > lsf.toml")]
    Capture {
        /// Run once, in bash, with module available
        #[arg(value_name = "SHELL TEXT")]
        text: OsString,
    },
    /// Find all that would go wrong, each with its fix
    #[command(after_help = "Examples:
  hpcshim doctor -p slurm.toml
  hpcshim doctor --offline -p slurm.toml
  hpcshim doctor --json -p /opt/hpcshim/foobar")]
    Doctor {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        machine: MachineChoice,
    },
    /// Show which copy of each library a command and its plugins load, and why
    #[command(after_help = "Examples:
  hpcshim libs ./solver
  hpcshim libs mpirun-ucx
  hpcshim libs -p slurm.toml sbatch")]
    Libs {
        #[command(flatten)]
        profile: ProfileChoice,
        #[command(flatten)]
        format: Format,
        /// Also draw the plugins that are unused or load nothing new, and every repeat of a
        /// library
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        command: CommandWords,
    },
    /// Print the Open OnDemand cluster YAML for a link directory, or check an existing file
    #[command(after_help = "Examples:
  hpcshim ood -p /opt/hpcshim/foobar
  hpcshim ood -p /opt/hpcshim/foobar --check /etc/ood/config/clusters.d/foobar.yml")]
    Ood {
        #[command(flatten)]
        profile: ProfileChoice,
        /// Print bin_overrides instead of the adapter's directory key
        #[arg(long, conflicts_with = "check")]
        bin_overrides: bool,
        /// Report what in this cluster file misses the links or contradicts the profile
        #[arg(long, value_name = "FILE")]
        check: Option<PathBuf>,
    },
    /// Write the manual pages, the shell completions and the JSON Schema of profiles and cases
    #[command(after_help = "Examples:\n  hpcshim generate --dir ~/.local/share")]
    Generate {
        /// A data directory, such as /usr/share
        #[arg(long, value_hint = ValueHint::DirPath)]
        dir: PathBuf,
    },
}

#[derive(ValueEnum, Clone, Copy, PartialEq)]
pub enum OnError {
    Refuse,
    Accept,
}

#[derive(Args)]
pub struct ProfileChoice {
    /// A profile or a link directory [default: $HPCSHIM_PROFILE, ~/.config/hpcshim/hpcshim.toml,
    /// /etc/hpcshim/hpcshim.toml]
    #[arg(short, long)]
    pub profile: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Copy)]
pub struct MachineChoice {
    /// For a machine that lacks the real programs: check all that needs none
    #[arg(long)]
    offline: bool,
}

#[derive(Args)]
pub struct InstallOptions {
    /// The link directory
    #[arg(long, value_hint = ValueHint::DirPath)]
    pub dir: PathBuf,
    /// Also write a modulefile that puts the directory on PATH (Lua if FILE ends in .lua, or
    /// else Tcl)
    #[arg(long, value_name = "FILE")]
    pub modulefile: Option<PathBuf>,
    /// Make relative links, so that the whole tree can be moved, or mounted elsewhere
    #[arg(long)]
    pub relative: bool,
    /// Change nothing, and exit 1 if something would change
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub struct ExplainOptions {
    /// Decide as for this user, with that user's groups, $USER and $HOME
    #[arg(long, value_name = "NAME", value_hint = ValueHint::Username)]
    pub user: Option<OsString>,
    /// Decide as for a member of this group, and of no other unless the flag is repeated
    #[arg(long = "group", value_name = "NAME")]
    pub groups: Vec<OsString>,
    /// List every rule that did not match, however many there are
    #[arg(long)]
    pub all: bool,
    /// Decide as a link does, or as the server's hook does for a call of the real client
    #[arg(long, value_enum, default_value = "link")]
    pub via: Via,
    /// Decide as the server's hook does for a change that turns this call's job into COMMAND's
    #[arg(long, value_name = "CALL")]
    pub modifies: Option<OsString>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq)]
pub enum Via {
    Link,
    Server,
}

#[derive(Args, Default)]
pub struct ReplayInput {
    /// Read the output of sacct -P or -p instead of hpcshim's log
    #[arg(long)]
    pub sacct: bool,
    /// The names of sacct's columns, for files without a header
    #[arg(long, requires = "sacct", value_delimiter = ',', value_name = "A,B,...")]
    pub columns: Vec<String>,
    /// Files that log.file, syslog or sacct has written, plain or gzipped, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct CommandWords {
    /// Any name or path, linked or not. Every word after it is the command's own
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    words: Vec<OsString>,
}

impl ProfileChoice {
    pub fn read(&self, env: &Environment) -> Result<Source> {
        lookup::for_admin(self.profile.as_deref(), env)
    }
}

impl MachineChoice {
    pub fn machine(self) -> Machine {
        if self.offline { Machine::Offline } else { Machine::Real }
    }
}

impl CommandWords {
    /// Returns the command and its arguments.
    pub fn split(&self) -> (&[u8], Vec<&[u8]>) {
        (self.words[0].as_bytes(), self.words[1..].iter().map(|word| word.as_bytes()).collect())
    }
}
