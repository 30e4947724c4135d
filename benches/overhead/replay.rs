//! `replay` on a short log and on long ones.
//!
//! If `HPCSHIM_BASELINE` names another build, such as the musl release build of 0.2.0 (bea7ad8),
//! that replays the same lines, and the table has the ratio. The target for sbatch is at least 4.

use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use crate::cases::{has_baseline, rules};
use crate::measure::{peak_memory, use_all_cores};
use crate::support::Site;

/// A long log has `thousands` thousand lines. Each goes through 30 rules.
pub fn compare(site: &Site, thousands: usize) {
    use_all_cores();
    site.write("replayed.toml", &format!("include = 'four.toml'\nlog.file = 'one'\n{}", rules(30)));
    site.run("musl/hpcshim install -p replayed.toml --dir replayed").ok();
    site.run("replayed/sbatch job.sh").ok();
    site.run("replayed/squeue --me").ok();
    let log = site.fill(&site.read("one"));
    let (sbatch, squeue) = log.split_at(log.find('\n').unwrap() + 1);

    println!("\n| `replay` of | Seconds | Peak memory, KiB | Times as fast as the baseline |");
    println!("| --- | ---: | ---: | ---: |");
    let many = thousands * 1000;
    // A `%` stands for the line's number, so that no call repeats another.
    let numbered = &sbatch.replace("job.sh", "job%.sh")[..];
    for (lines, name, line) in [
        (many / 100, "sbatch, all different", numbered),
        (many, "sbatch, all different", numbered),
        (many, "sbatch, all alike", sbatch),
        (many, "squeue, all alike", squeue),
    ] {
        let (seconds, memory) = replay(site, "musl", line, lines);
        let ratio = has_baseline(site).then(|| replay(site, "baseline", line, lines).0 / seconds);
        let ratio = ratio.map(|ratio| format!("{ratio:.1}")).unwrap_or_default();
        println!("| {lines} calls of {name} | {seconds:.2} | {memory} | {ratio} |");
    }
}

/// Returns the seconds and the peak memory that a build needs for so many copies of a line.
fn replay(site: &Site, build: &str, line: &str, lines: usize) -> (f64, u64) {
    let mut command = site.command(&format!("{build}/hpcshim replay -p replayed.toml -"));
    let start = Instant::now();
    let mut replay = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut log = BufWriter::with_capacity(64 << 10, replay.stdin.take().unwrap());
    let parts: Vec<&str> = line.split('%').collect();
    for number in 0..lines {
        log.write_all(parts.join(&number.to_string()).as_bytes()).unwrap();
    }
    // It has read all but a pipe's worth by now, and waits for more.
    let memory = peak_memory(replay.id());
    drop(log);
    assert!(replay.wait().unwrap().success());
    (start.elapsed().as_secs_f64(), memory)
}
