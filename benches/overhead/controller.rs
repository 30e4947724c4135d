//! A whole sbatch under the hook that `enforce` prints, beside the same rules in plain Lua.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::cases::Case;
use crate::measure::{median, medians};
use crate::real_clients::two_rules;
use crate::support::{Site, example};

/// One controller serves both ways, so that they can take turns. A job's name picks the way.
const DISPATCHER: &str = "local ways = {}
for _, name in ipairs({ 'plain', 'printed', 'empty' }) do
    slurm_job_submit = nil
    dofile('@/' .. name .. '.lua')
    ways[name] = slurm_job_submit
end
function slurm_job_submit(job, ...) return ways[job.name](job, ...) end
";
/// The least that any hook costs which starts a program for each job.
const WITH_EMPTY_PROGRAM: &str = "dofile('@/plain.lua')
local rules = slurm_job_submit
function slurm_job_submit(...)
    io.popen('exec @/empty'):close()
    return rules(...)
end
";
const WAYS: [(&str, &str); 3] = [
    ("the rules in Lua", "plain"),
    ("hpcshim's hook", "printed"),
    ("the rules in Lua, which also starts an empty static program", "empty"),
];

pub fn compare(binary: &Path, prefix: &str, rounds: usize) {
    let mut site = Site::new();
    site.set("LD_LIBRARY_PATH", &format!("{prefix}/lib"));
    site.set("SLURM_CONF", &format!("{prefix}/etc/slurm.conf"));
    site.copy_program(binary, "bin/hpcshim");
    site.write("job.sh", "#!/bin/sh\ntrue\n");
    site.write("policy.toml", &(example("slurm").replace("/opt/slurm", prefix) + &two_rules()));
    site.write("plain.lua", include_str!("job_submit.lua"));
    site.write_bytes("printed.lua", &site.run("bin/hpcshim enforce -p policy.toml").exits(0).bytes);
    site.write("empty.lua", WITH_EMPTY_PROGRAM);
    site.compile("empty", "int main(void) { return 0; }", "-static");
    load_dispatcher(&site, prefix);

    let sbatch =
        |way: &str, options: &str| format!("{prefix}/bin/sbatch --hold -J {way} {options} job.sh");
    // A hook that had stopped at a fault would be cheap too.
    for (_, way) in WAYS {
        site.run(&sbatch(way, "-t 9-0")).exits(0).complains("was cut to 7 days");
        let refused = site.run(&sbatch(way, "-p gpu"));
        refused.exits(1).complains("are for jobs with a GPU");
        assert_eq!(refused.stderr.contains("hpcshim: "), way == "printed", "{way}");
    }
    let cases = WAYS.map(|(name, way)| Case::new(name, sbatch(way, "-t 9-0")));
    let inside = times_in_controller(&site, prefix, &cases, rounds.div_ceil(4));
    let whole = medians(&site, &cases, rounds);
    site.run(&format!("{prefix}/bin/scancel --me")).ok();

    println!("\n| A whole sbatch under | Time, µs | Against Lua | Of that in the controller, µs |");
    println!("| --- | ---: | ---: | ---: |");
    for ((case, time), inside) in cases.iter().zip(&whole).zip(inside) {
        println!("| {} | {time:.0} | {:.2} | {inside:.0} |", case.name, time / whole[0]);
    }
    println!(
        "\nThe target is at most 1.25. The controller waits {:.1} ms longer for the hook than for \
            the rules in Lua. It judges one job at a time, which allows about {:.0} jobs a second.",
        (inside[1] - inside[0]) / 1e3,
        1e6 / inside[1]
    );
}

/// The other cases need a controller without the plugin, so it is switched on only here.
fn load_dispatcher(site: &Site, prefix: &str) {
    fs::write(format!("{prefix}/etc/job_submit.lua"), site.fill(DISPATCHER)).unwrap();
    let conf = format!("{prefix}/etc/slurm.conf");
    fs::write(&conf, fs::read_to_string(&conf).unwrap() + "JobSubmitPlugins=lua\n").unwrap();
    site.run(&format!("{prefix}/bin/scontrol reconfigure")).exits(0);
    let trial = format!("{prefix}/bin/sbatch --test-only -J plain -t 9-0 job.sh");
    let start = Instant::now();
    while !site.run(&trial).stderr.contains("was cut") {
        assert!(start.elapsed() < Duration::from_secs(60), "slurmctld has not loaded the hook");
    }
}

/// Returns for each case the median time that slurmctld itself reports for one submission, in
/// microseconds. Lua has no clock that is fine enough to time the hook alone.
fn times_in_controller(site: &Site, prefix: &str, cases: &[Case; 3], rounds: usize) -> [f64; 3] {
    let totals = || {
        let report = site.run(&format!("{prefix}/bin/sdiag")).ok().stdout.clone();
        let line = report.lines().find(|line| line.contains("REQUEST_SUBMIT_BATCH_JOB")).unwrap();
        ["count:", "total_time:"].map(|label| -> u64 {
            let behind = line.split_once(label).unwrap().1;
            behind.split_whitespace().next().unwrap().parse().unwrap()
        })
    };
    let mut samples = [const { Vec::new() }; 3];
    let [mut count, mut total] = totals();
    for _ in 0..rounds {
        for (case, samples) in cases.iter().zip(&mut samples) {
            site.run(&case.line).exits(0);
            // slurmctld counts a request only after it has answered.
            let after = std::iter::repeat_with(totals).find(|after| after[0] > count).unwrap();
            samples.push((after[1] - total) as f64);
            [count, total] = after;
        }
    }
    samples.map(median)
}
