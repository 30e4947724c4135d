//! Time from spawn to exit, and what a wrapper does before its exec.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

use crate::cases::Case;
use crate::support::Site;

#[derive(Default)]
pub struct Cost {
    /// The median in microseconds, less the direct call's.
    pub overhead: f64,
    pub system_calls: u64,
    pub page_faults: u64,
    /// In KiB.
    pub peak_memory: u64,
}

pub fn costs(site: &Site, cases: &[Case], rounds: usize) -> Vec<Cost> {
    let medians = medians(site, cases, rounds);
    let cost = |(case, median): (&Case, &f64)| Cost {
        overhead: median - medians[0],
        ..traced(site, &case.line, case.input.as_deref())
    };
    cases.iter().zip(&medians).map(cost).collect()
}

/// Of each case's times, in microseconds. From here on this process keeps to one core.
pub fn medians(site: &Site, cases: &[Case], rounds: usize) -> Vec<f64> {
    use_cores([sched_getcpu().unwrap()]);
    let silence = File::create("/dev/null").unwrap();
    let command = |case: &Case| {
        let mut command = site.command(&case.line);
        command.stdout(silence.try_clone().unwrap()).stderr(silence.try_clone().unwrap());
        command
    };
    let mut commands: Vec<Command> = cases.iter().map(command).collect();
    let mut samples = vec![Vec::new(); cases.len()];
    let mut order: Vec<usize> = (0..cases.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..rounds {
        // No case always finds the caches as the same neighbour left them.
        random.shuffle(&mut order);
        for &index in order.iter().filter(|&&index| round % cases[index].every == 0) {
            samples[index].push(time(&mut commands[index], cases[index].input.as_deref()));
        }
    }
    samples.into_iter().map(median).collect()
}

pub fn use_all_cores() {
    use_cores(0..CpuSet::count());
}

fn use_cores(cores: impl IntoIterator<Item = usize>) {
    let mut set = CpuSet::new();
    cores.into_iter().for_each(|core| set.set(core).unwrap());
    sched_setaffinity(Pid::from_raw(0), &set).unwrap();
}

/// The kernel holds a file that was just written in large pieces, which are cheap to map. A site's
/// binary was installed long ago, and has been read back page by page as calls needed it.
pub fn drop_from_cache(path: &Path) {
    let file = File::open(path).unwrap();
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// In microseconds.
pub fn time(command: &mut Command, input: Option<&[u8]>) -> f64 {
    // What fits into the pipe is there before the clock starts.
    let feed = input.map(|input| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let (first, rest) = input.split_at(input.len().min(4096));
        writer.write_all(first).unwrap();
        command.stdin(reader);
        (writer, rest)
    });
    let feed = feed.filter(|(_, rest)| !rest.is_empty());
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    if let Some((mut writer, rest)) = feed {
        writer.write_all(rest).unwrap();
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    start.elapsed().as_secs_f64() * 1e6
}

/// A number in one of a process's files, some words behind the last `mark`.
fn number_in(pid: impl Display, file: &str, mark: &str, skipped: usize) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    text.rsplit_once(mark).unwrap().1.split_whitespace().nth(skipped).unwrap().parse().unwrap()
}

/// In KiB.
pub fn peak_memory(pid: impl Display) -> u64 {
    number_in(pid, "status", "VmHWM:", 0)
}

/// Its children are not counted.
pub fn traced(site: &Site, line: &str, input: Option<&[u8]>) -> Cost {
    let (mut cost, mut stops, mut faults_before) = (Cost::default(), 0, None);
    site.trace(line, input, |pid| {
        let faults = number_in(pid, "stat", ")", 7);
        stops += 1;
        cost.system_calls = stops / 2;
        cost.page_faults = faults - *faults_before.get_or_insert(faults);
        cost.peak_memory = cost.peak_memory.max(peak_memory(pid));
    });
    cost
}
