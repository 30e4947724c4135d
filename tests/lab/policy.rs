//! One file of policy, which the Slurm lab and the Grid Engine lab both include.

use crate::support::Site;
use crate::{example, lab};

/// Writes `policy.toml`, and returns the lines with which a profile includes it and keeps a log.
pub fn include(site: &Site) -> &'static str {
    let parts = ["routing", "gpu-queue-needs-a-gpu", "clamped-time"];
    site.write("policy.toml", &parts.map(|name| example(&format!("policies/{name}"))).concat());
    "include = 'policy.toml'\nlog.file = '@/calls.jsonl'\n"
}

/// A scheduler's own words for the requests below.
pub struct Dialect {
    pub submit: &'static str,
    pub directive: &'static str,
    pub gpu_queue: &'static str,
    pub one_gpu: &'static str,
    /// The option for a time limit, without its value.
    pub time: &'static str,
    /// What a job prints: its queue, a space, and its limit as `HOURS:MM:SS`.
    pub report: &'static str,
}

impl Dialect {
    fn script(&self, options: &str) -> String {
        format!(
            "#!/bin/sh\n{} {options}\n({}) >@/draft; mv @/draft @/report\n",
            self.directive, self.report
        )
    }

    pub fn refuses_routes_and_clamps(&self, site: &Site) {
        let Self { submit, gpu_queue, one_gpu, time, .. } = self;
        site.write("job.sh", &self.script(gpu_queue));
        site.bash(&format!("{submit} job.sh"))
            .exits(125)
            .complains("(gpu-queue-needs-a-gpu): ")
            .complains("The gpu queues are for jobs with a GPU.");

        let too_long = format!("{submit} {gpu_queue} {one_gpu} {time}200:00:00 job.sh");
        site.bash(&too_long).exits(125).complains("The longest time limit is 7 days.");

        for (options, expected, is_warned) in [
            (format!("{one_gpu} {time}1:00:00"), "gpu 1:00:00\n", false),
            (format!("{time}30:00:00"), "long 30:00:00\n", false),
            (format!("{time}200:00:00"), "long 168:00:00\n", true),
            (format!("{gpu_queue} {one_gpu} {time}200:00:00"), "gpu 168:00:00\n", true),
        ] {
            site.write("job.sh", &self.script(&options));
            // script(1) gives the call a terminal, and prints what appears on it.
            let call = site.bash(&format!("rm -f report; script -qec '{submit} job.sh' /dev/null"));
            assert_eq!(call.exits(0).stdout.contains("cut to 7 days"), is_warned, "{options}");
            crate::eventually("the job", || site.path("report").exists());
            assert_eq!(site.read("report"), expected, "{options}");
        }
    }

    /// `submit` must hold its jobs.
    pub fn replay_needs_no_script(&self, site: &Site, submit: &str) {
        let Self { one_gpu, time, .. } = self;
        let mut too_long = 0;
        for (index, hours) in [1, 30, 47, 48, 49, 100, 2, 60].into_iter().enumerate() {
            too_long += usize::from(hours > 48);
            site.write("job.sh", &self.script(&format!("{one_gpu} {time}{hours}:00:00")));
            let call = if index % 2 == 0 { "cat job.sh | {}" } else { "{} job.sh" };
            site.bash(&(call.replace("{}", submit) + " && rm job.sh")).ok();
        }
        site.write(
            "new.toml",
            "include = 'profile.toml'\n[[rule]]\nwhen = { queue = 'gpu', time = '> 2d' }\n\
                refuse = 'No.'",
        );
        let replay = "hpcshim replay --json calls.jsonl -p";
        let report = site.run(&format!("{replay} new.toml")).exits(1).json();
        assert_eq!([&report["refused"], &report["changed"], &report["unknown"]], [too_long, 0, 0]);
        assert_eq!(report["rules"][6]["example"]["user"], lab("LAB_USER"));
        let report = site.run(&format!("{replay} profile.toml")).ok().json();
        assert_eq!(report["same"], report["calls"]);
    }
}
