//! How `doctor` tries Slurm's clients, and what their messages mean (common/slurm_errno.c).

use crate::family::trial::{Diagnosis, FailureKind, Trial, TrialKind, Trials};

const TEST_ONLY: TrialKind = TrialKind::DryRun { option: "--test-only" };

pub const TRIALS: Trials = Trials {
    calls: &[
        Trial { names: "sbatch", args: "--test-only --wrap=true", kind: TEST_ONLY },
        Trial { names: "srun", args: "--test-only true", kind: TEST_ONLY },
        // salloc has no --test-only, but it loads its plugins before it prints its usage.
        Trial::start("salloc", "--usage"),
        Trial::query("squeue", "--noheader --me"),
        Trial::query("sinfo", "--noheader --summarize"),
        Trial::query("scontrol", "show licenses"),
    ],
    diagnoses: &[
        Diagnosis::broken(
            "retrying in 1sec",
            "slurm.conf, or a file that it includes, is missing, and the client waits for it",
            "correct env.SLURM_CONF, or the Include line",
        ),
        Diagnosis::broken(
            "Invalid user for Slurm",
            "this host does not know the user that slurm.conf names",
            "create that user here, with the number that it has on the controller",
        ),
        Diagnosis::broken(
            "unrecognized key|Parse error in file",
            "slurm.conf has a line that this release cannot read",
            "correct that line, or use the clients of the release that it was written for",
        ),
        Diagnosis::broken(
            "DNS SRV lookup failed|Could not establish a configuration source",
            "the client finds no slurm.conf",
            "set env.SLURM_CONF in the profile",
        ),
        Diagnosis::broken(
            "Incompatible Slurm plugin|Incompatible plugin version",
            "a plugin was built for another release of Slurm",
            "build it against this release, or take it out of PluginDir and plugstack.conf",
        ),
        Diagnosis::broken(
            "cannot open shared object",
            "a plugin, or a library that it needs, is missing",
            "see which with hpcshim libs, and add a library's directory to libraries.path",
        ),
        Diagnosis::broken(
            "find plugin|cannot find|find the specified plugin|Bad value for PluginDir",
            "slurm.conf names a plugin that PluginDir lacks, or that cannot be loaded",
            "install it, or correct its name or PluginDir",
        ),
        Diagnosis::broken(
            "spank",
            "a SPANK plugin of plugstack.conf fails",
            "repair it, or make it `optional` there",
        ),
        Diagnosis::broken(
            "Munge encode failed",
            "munged does not answer on the socket that the client tries",
            "start munged, or correct AuthInfo=socket= in slurm.conf",
        ),
        Diagnosis::broken(
            "authentication error|Zero Bytes were|Invalid authentication",
            "the controller does not accept this client",
            "check that both have one AuthType, one key and one time, \
                and releases that go together",
        ),
        Diagnosis {
            pattern: "Unable to contact slurm controller|Unable to resolve|Unable to \
                establish control",
            kind: FailureKind::ServerIsDown,
            cause: "the controller is down, or slurm.conf has a wrong address for it",
            fix: "start slurmctld, or correct SlurmctldHost and SlurmctldPort",
        },
        Diagnosis::only_this_call(
            "No partition specified|Time limit specification required|Unspecified error",
            "the site wants each job to ask for more than this one did",
            "give such jobs what they lack with submit.defaults, if they should run",
        ),
        Diagnosis::only_this_call(
            "not available now|Required node not available|Requested nodes are busy",
            "such a job would be accepted, and would wait",
            "see with sinfo whether the partition and its nodes are up",
        ),
    ],
};
