//! Works out how a job's tasks are spread over hosts, from `-n`, `-nnodes`, `span[...]` and
//! `affinity[...]`.

use super::merge;
use super::numbers::{self, whole};
use super::requirement::{self, Part};
use crate::base::bytes::Bytes;
use crate::job::{JobOptions, Unreadable};

/// How the tasks of a job, or of one part of it, are spread over hosts.
pub struct Layout {
    pub tasks: f64,
    pub hosts: f64,
    pub most_hosts: f64,
    /// The most hosts if the job gets the top of its range of tasks.
    pub hosts_if_grown: f64,
    pub cpus_per_task: f64,
    /// The fewest and the most tasks that the fullest host can get.
    pub tasks_on_host: (f64, f64),
}

/// What an amount is reserved for: each task, each host, or the whole job.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Task,
    Host,
    Job,
}

impl Layout {
    pub const ONE_TASK: Self = Self {
        tasks: 1.0,
        hosts: 1.0,
        most_hosts: 1.0,
        hosts_if_grown: 1.0,
        cpus_per_task: 1.0,
        tasks_on_host: (1.0, 1.0),
    };

    pub fn total(&self, amount: f64, method: Method) -> f64 {
        match method {
            Method::Task => amount * self.tasks,
            Method::Host => amount * self.hosts,
            Method::Job => amount,
        }
    }

    /// Returns the smallest amount that the fullest host can get.
    pub fn on_host(&self, amount: f64, method: Method) -> f64 {
        match method {
            Method::Task => amount * self.tasks_on_host.0,
            Method::Host => amount,
            Method::Job => (amount / self.most_hosts).ceil(),
        }
    }
}

/// Returns the layout of a job whose requirement is not compound.
pub fn of_job(options: &JobOptions) -> Result<Layout, Unreadable> {
    let part = Part { tasks: None, text: options.value("-R").unwrap_or_default() };
    of_part(&part, 0.0, options)
}

/// Returns the layout of one part of a requirement. `counted` is the number of tasks that the
/// requirement's other parts have.
pub fn of_part(part: &Part, counted: f64, options: &JobOptions) -> Result<Layout, Unreadable> {
    if let Some(file) = options.get("-hostfile") {
        return Err(Unreadable::because(file, "takes the number of tasks from a file"));
    }
    let nnodes = merge::parse_option("-nnodes", options, whole)?;
    let (tasks, most_tasks) =
        match (part.tasks, merge::parse_option("-n", options, numbers::range)?) {
            (Some(count), _) => (count, count),
            (None, Some((least, most))) => (least - counted, most - counted),
            // `-nnodes` asks for whole hosts, with however many slots they have.
            (None, None) => nnodes.map_or((1.0, 1.0), |count| (count, f64::INFINITY)),
        };
    let tasks = tasks.max(nnodes.unwrap_or(1.0)).max(1.0);
    let most_tasks = most_tasks.max(tasks);
    // `hosts=-1`, `ptile='!'` and a `ptile` for each type of host leave the number of hosts open.
    let span = |name: &[u8]| {
        let entries = entries(part.text, "span").filter_map(|entry| entry.cut(b'='));
        let value = entries.filter(|(found, _)| found.trim_ascii() == name).last()?.1;
        whole(value.fields(b',').next()?).filter(|&count| count > 0.0)
    };
    let given_hosts = nnodes.or(span(b"hosts")).map(|count| count.max(1.0));
    let least_on_host = span(b"ptile").or(span(b"block")).unwrap_or(1.0);
    let most_hosts_for = |tasks: f64| given_hosts.unwrap_or((tasks / least_on_host).ceil());
    let (most_hosts, hosts_if_grown) = (most_hosts_for(tasks), most_hosts_for(most_tasks));
    let tasks_on_host = match (given_hosts, span(b"ptile")) {
        (Some(hosts), _) => ((tasks / hosts).ceil(), (most_tasks / hosts).ceil()),
        (None, tile) => {
            let most_on_host = tile.or(span(b"stripe")).unwrap_or(most_tasks);
            (least_on_host.min(tasks), most_on_host.min(most_tasks))
        }
    };
    let hosts = given_hosts.unwrap_or((tasks / tasks_on_host.1).ceil());
    let cpus_per_task = match (cpus_per_task(part.text), options.get("-R")) {
        (None, Some(requirement)) => return Err(Unreadable::spelling_of(requirement)),
        (count, _) => count.unwrap_or(1.0),
    };
    Ok(Layout { tasks, hosts, most_hosts, hosts_if_grown, cpus_per_task, tasks_on_host })
}

/// Whether the job gets its hosts to itself: by `-x`, by `-nnodes`, or by `cu[excl]`.
pub fn is_exclusive(options: &JobOptions) -> bool {
    let mut of_units = entries(options.value("-R").unwrap_or_default(), "cu");
    options.strongest("-x -nnodes").is_some() || of_units.any(|it| it.trim_ascii() == b"excl")
}

fn entries<'r>(text: &'r [u8], section: &'r str) -> impl Iterator<Item = &'r [u8]> {
    requirement::sections(text, section).flat_map(|range| text[range].fields(b':'))
}

/// Parses `affinity[UNIT[(NUMBER[,OPTIONS])][*COUNT]]`. Each unit has at least one CPU.
fn cpus_per_task(text: &[u8]) -> Option<f64> {
    let names_unit = |entry: &&[u8]| {
        let name = entry.split(|byte| b"(*".contains(byte)).next().unwrap_or_default();
        name.trim_ascii().is_one_of("core thread cpu socket numa mcm")
    };
    let Some(entry) = entries(text, "affinity").filter(names_unit).last() else { return Some(1.0) };
    let (unit, count) = entry.cut(b'*').unwrap_or((entry, b"1"));
    let number = unit.split(|byte| b"(,)".contains(byte)).nth(1).unwrap_or(b"1");
    Some((whole(number)? * whole(count)?).max(1.0))
}
