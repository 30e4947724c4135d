//! The lab's own sbatch and squeue: beside Slurm's Lua filter, and beside no wrapper at all.

use std::fs;

use crate::cases::Case;
use crate::measure::medians;
use crate::support::{Site, example};

const MODULES: usize = 40;

pub fn compare(site: &Site, prefix: &str, rounds: usize) {
    let four_lines = example("slurm").replace("/opt/slurm", prefix);
    beside_lua(site, prefix, &four_lines, rounds);
    beside_no_wrapper(site, prefix, &four_lines, rounds);
}

/// The policy that the two Lua files here also state.
pub fn two_rules() -> String {
    // The shipped clamp acts only at a terminal, and the timed calls have none.
    let clamp = "[[rule]]\nwhen = { time = '> 7d' }\nsubmit.set.time = '7d'\n\
        warn = 'The time limit was cut to 7 days.'\n";
    clamp.to_owned() + &example("policies/gpu-queue-needs-a-gpu")
}

fn link(site: &Site, name: &str, profile: &str) -> String {
    site.write(&format!("{name}.toml"), profile);
    site.run(&format!("musl/hpcshim install -p {name}.toml --dir {name}")).ok();
    format!("@/{name}")
}

fn beside_lua(site: &Site, prefix: &str, four_lines: &str, rounds: usize) {
    let conf = fs::read_to_string(format!("{prefix}/etc/slurm.conf")).unwrap();
    site.write("lua/slurm.conf", &format!("{conf}CliFilterPlugins=lua\n"));
    site.write("lua/cli_filter.lua", include_str!("cli_filter.lua"));
    let policy = two_rules();
    let direct = |etc: &str| {
        format!("LD_LIBRARY_PATH={prefix}/lib SLURM_CONF={etc}/slurm.conf {prefix}/bin/sbatch")
    };
    let wrapped = link(site, "policy", &format!("{four_lines}{policy}")) + "/sbatch";
    let ways = [
        ("no policy", direct(&format!("{prefix}/etc"))),
        ("`cli_filter/lua`", direct("@/lua")),
        ("hpcshim", wrapped),
    ];

    // A filter that Slurm had not loaded would be cheap too.
    for (name, sbatch) in &ways[1..] {
        let says =
            |options: &str| site.run(&format!("{sbatch} --test-only {options} job.sh")).stderr;
        assert!(says("-t 9-0").contains("was cut to 7 days"), "{name}");
        assert!(says("-p gpu").contains("are for jobs with a GPU"), "{name}");
    }
    let cases =
        ways.map(|(name, sbatch)| Case::new(name, format!("{sbatch} --test-only -t 9-0 job.sh")));
    let times = medians(site, &cases, rounds);
    println!("\n| `sbatch --test-only` under | Time, µs | Added, µs | Against Lua |");
    println!("| --- | ---: | ---: | ---: |");
    for (case, time) in cases.iter().zip(&times) {
        let added = time - times[0];
        let ratio = added / (times[1] - times[0]);
        println!("| {} | {time:.0} | {added:.0} | {ratio:.2} |", case.name);
    }
}

fn beside_no_wrapper(site: &Site, prefix: &str, four_lines: &str, rounds: usize) {
    let mut modules = String::new();
    for number in 0..MODULES {
        site.write(&format!("software/{number}/lib/libmodule{number}.so"), "");
        modules += &format!("@/software/{number}/lib:");
    }
    let shell = |modules: &str| {
        format!("LD_LIBRARY_PATH={modules}{prefix}/lib SLURM_CONF={prefix}/etc/slurm.conf")
    };
    let keys = "libraries.drop = ['*']\nlibraries.scope = 'command'";
    let (real, links) =
        (format!("{prefix}/bin"), link(site, "drop", &format!("{four_lines}{keys}")));
    let ways = [
        ("directly, with those modules", shell(&modules), &real),
        ("through the link, with those modules", shell(&modules), &links),
        ("directly, without modules", shell(""), &real),
    ];

    let cases =
        ways.each_ref().map(|(name, shell, bin)| Case::new(name, format!("{shell} {bin}/squeue")));
    let times = medians(site, &cases, rounds);
    println!("\n| squeue | Time, µs | Against the first | Failed opens | Other failed look-ups |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for ((name, shell, bin), time) in ways.iter().zip(&times) {
        let strace = "/usr/bin/strace -f -o failed -e trace=%file -e status=failed";
        site.run(&format!("{shell} {strace} {bin}/squeue")).ok();
        let failed = site.read("failed");
        let missing = failed.lines().filter(|line| line.contains("ENOENT"));
        let (opens, others): (Vec<_>, Vec<_>) = missing.partition(|line| line.contains(" open"));
        let ratio = time / times[0];
        println!("| {name} | {time:.0} | {ratio:.2} | {} | {} |", opens.len(), others.len());
    }
}
