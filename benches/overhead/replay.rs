//! `replay` on a short log and on long ones.

use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use crate::cases::rules;
use crate::measure::peak_memory;
use crate::support::Site;

/// A long log has `thousands` thousand lines. Each goes through 30 rules.
pub fn compare(site: &Site, thousands: usize) {
    site.write("replayed.toml", &format!("include = 'four.toml'\nlog.file = 'one'\n{}", rules(30)));
    site.run("musl/hpcshim install -p replayed.toml --dir replayed").ok();
    site.run("replayed/sbatch job.sh").ok();
    site.run("replayed/squeue --me").ok();
    let log = site.fill(&site.read("one"));
    let (sbatch, squeue) = log.split_at(log.find('\n').unwrap() + 1);

    println!("\n| `replay` of | Seconds | Peak memory, KiB |\n| --- | ---: | ---: |");
    let many = thousands * 1000;
    for (lines, name, line) in
        [(many / 100, "sbatch", sbatch), (many, "sbatch", sbatch), (many, "squeue", squeue)]
    {
        let mut command = site.command("musl/hpcshim replay -p replayed.toml -");
        let start = Instant::now();
        let mut replay = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut log = BufWriter::new(replay.stdin.take().unwrap());
        (0..lines).for_each(|_| log.write_all(line.as_bytes()).unwrap());
        // It has read all but a pipe's worth by now, and waits for more.
        let memory = peak_memory(replay.id());
        drop(log);
        assert!(replay.wait().unwrap().success());
        println!("| {lines} calls of {name} | {:.2} | {memory} |", start.elapsed().as_secs_f64());
    }
}
