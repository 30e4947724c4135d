//! The lab's controller under a policy, and a user who submits to it.

use std::fs::{self, File};
use std::sync::Once;
use std::time::Duration;

use crate::faults::Deployment;
use crate::in_slurm::{self, administer, by_hand, cancel_all, profile};
use crate::support::{Outcome, Site};
use crate::{eventually, lab};

pub const ON_ERROR: [&str; 2] = ["refuse", "accept"];
pub const BRACKET: &str = "[intel14|intel16|intel18|(amr|acm)|nvf|nal|nif]";
/// The site's message for a job that has the option `FORBIDDEN`.
pub const MESSAGE: &str = "The gpu queue needs a GPU.";
pub const FORBIDDEN: &str = "--partition=gpu";
const ACCEPTING_HOOK: &str = "function slurm_job_submit() return slurm.SUCCESS end
    function slurm_job_modify() return slurm.SUCCESS end\n";

/// The site's policy. `more` holds further keys, and may end with rules, which come first.
pub fn policy(more: &str) -> String {
    let lab = profile("slurm");
    format!(
        "{lab}submit.constraint = '{BRACKET}'\n{more}\n\
        [[rule]]\nname = 'route'\nwhen = {{ time = '> 1d', queue = [false, 'main'] }}\n\
        submit.set.queue = 'long'\n\
        [[rule]]\nname = 'needs-gpu'\nwhen = {{ queue = 'gpu', gpus = false }}\n\
        refuse = '{MESSAGE}'\n"
    )
}

pub struct Cluster {
    pub server: Deployment,
    pub user: Site,
}

impl Cluster {
    /// The policy is on the server's disk, but the controller still accepts every job.
    pub fn plain(policy: &str) -> Self {
        static OPENED: Once = Once::new();
        OPENED.call_once(|| {
            administer("scontrol create PartitionName=gpu Nodes=i18v,nvf1");
            administer("scontrol create PartitionName=long Nodes=ALL");
            // Without an association, Slurm fails a change of the partition at random.
            let user = lab("LAB_USER");
            administer("sacctmgr -i add account physics");
            administer(&format!("sacctmgr -i add user {user} account=physics"));
            eventually("the association in the controller", || {
                let known = Site::new().run(&by_hand("scontrol show assoc_mgr flags=assoc"));
                known.stdout.contains(&format!("UserName={user}"))
            });
        });
        install_hook(ACCEPTING_HOOK.as_bytes());
        let server = Deployment::new(&(lab("LAB_DIR") + "/tmp"), policy);
        let user = in_slurm::site();
        user.write("job.sh", "#!/bin/sh\ntrue\n");
        Self { server, user }
    }

    pub fn enforcing(policy: &str) -> Self {
        let cluster = Self::plain(policy);
        cluster.enforce("refuse");
        cluster
    }

    pub fn enforce(&self, on_error: &str) {
        install_hook(&self.server.enforce(on_error).bytes);
    }

    /// Installs a site's own file, which can load the printed hook from `@/hpcshim.lua`.
    pub fn load_from(&self, own_hook: &str) {
        self.server.site.write_bytes("hpcshim.lua", &self.server.enforce("refuse").bytes);
        install_hook(self.server.site.fill(own_hook).as_bytes());
    }

    /// Calls a real client as the user.
    pub fn call(&self, words: &str) -> Outcome {
        self.user.run(&by_hand(words))
    }

    /// Submits a job that is held, and so keeps its record.
    pub fn submit(&self, options: &str) -> Outcome {
        self.call(&format!("sbatch --parsable --hold {options} job.sh"))
    }

    /// Returns the id of a job that must be accepted without a word.
    #[track_caller]
    pub fn accepted(&self, options: &str) -> String {
        self.submit(options).ok().stdout.trim().to_owned()
    }

    /// Changes a job as its owner.
    pub fn update(&self, id: &str, change: &str) -> Outcome {
        self.call(&format!("scontrol update JobId={id} {change}"))
    }

    /// Returns what squeue prints of a job in the given format.
    #[track_caller]
    pub fn show(&self, id: &str, format: &str) -> String {
        let line = format!("squeue -h -t all -j {id} -o '{format}'");
        self.call(&line).ok().stdout.trim_end().to_owned()
    }

    /// Returns a line in the given format for each job that is waiting or running.
    pub fn queue(&self, format: &str) -> Vec<String> {
        let listed = self.call(&format!("squeue -h --me -t pending,running -o '{format}'"));
        listed.ok().stdout.lines().map(String::from).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        install_hook(ACCEPTING_HOOK.as_bytes());
        if std::thread::panicking() {
            self.call("scancel --me");
        } else {
            cancel_all(&self.user);
        }
    }
}

/// slurmctld loads the file again only if its time is at least a whole second later than before.
pub fn install_hook(text: &[u8]) {
    let path = lab("LAB_PREFIX") + "/etc/job_submit.lua";
    let draft = format!("{path}.draft");
    let later = fs::metadata(&path).unwrap().modified().unwrap() + Duration::from_secs(1);
    fs::write(&draft, text).unwrap();
    File::open(&draft).unwrap().set_modified(later).unwrap();
    fs::rename(draft, path).unwrap();
}

/// Runs `action`, and also returns what slurmctld has logged meanwhile.
pub fn with_controller_log<T>(action: impl FnOnce() -> T) -> (T, String) {
    let path = lab("LAB_DIR") + "/log/slurmctld.log";
    let start = fs::metadata(&path).unwrap().len() as usize;
    let result = action();
    (result, String::from_utf8_lossy(&fs::read(&path).unwrap()[start..]).into_owned())
}
