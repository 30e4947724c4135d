//! `replay` on a short log and on a long one.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Stdio;

use crate::cases::rules;
use crate::measure::{time, traced};
use crate::support::Site;

/// The long log has `thousands` thousand lines. Each is a submission, which passes 30 rules.
pub fn compare(site: &Site, thousands: usize) {
    site.write("replayed.toml", &format!("include = 'four.toml'\nlog.file = 'one'\n{}", rules(30)));
    site.run("musl/hpcshim install -p replayed.toml --dir replayed").ok();
    site.run("replayed/sbatch job.sh").ok();
    let line = site.fill(&site.read("one"));

    println!("\n| Lines for `replay` | Seconds | Peak memory, KiB |\n| ---: | ---: | ---: |");
    for lines in [1000, thousands * 1000] {
        let mut log = BufWriter::new(File::create(site.path("many")).unwrap());
        (0..lines).for_each(|_| log.write_all(line.as_bytes()).unwrap());
        drop(log);
        let replay = "musl/hpcshim replay -p replayed.toml many";
        let seconds = time(site.command(replay).stdout(Stdio::null()), None) / 1e6;
        println!("| {lines} | {seconds:.2} | {} |", traced(site, replay, None).peak_memory);
    }
}
