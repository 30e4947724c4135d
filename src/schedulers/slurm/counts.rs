//! Works out how many nodes, tasks and GPUs a request to Slurm amounts to.
//!
//! A request rarely gives every count, so this module derives the missing ones as Slurm does: in
//! the clients (`_opt_verify` in each opt.c), and for GPUs in the controller
//! (`gres_job_state_validate`).

use std::collections::BTreeSet;

use super::gres::{self, Demand, is_explicit};
use super::hosts::{self, Hosts};
use super::options::Client;
use super::quantity::{self, count};
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions, Unreadable, names_or};
use crate::profile::ResourceNames;

/// The options whose value is a plain count.
const COUNT_KEYS: &str =
    "--ntasks --ntasks-per-node --ntasks-per-gpu --cpus-per-task --cpus-per-gpu --mincpus";

/// The numbers of nodes, tasks and GPUs of one component. `size.rs` makes facts of them, and `set`
/// and `defaults` compare them before and after a change.
pub struct Counts {
    /// The fewest nodes that the job can get.
    pub nodes: f64,
    /// The most nodes that the scheduler may choose to give the job.
    pub most_nodes: f64,
    /// The range of `--nodes`.
    pub range: Option<(f64, f64)>,
    /// The number of nodes that the named hosts, or the counts in a constraint such as `a*2`, need.
    pub named_nodes: f64,
    /// The value of `--ntasks`, unless the client ignores it.
    pub ntasks: Option<f64>,
    /// The number of tasks, if it is the same on any number of nodes.
    pub fixed_tasks: Option<f64>,
    pub tasks_per_node: Option<f64>,
    /// The least number of tasks, or `None` if no option implies one.
    pub known_tasks: Option<f64>,
    pub asked_gpus: Demand,
    /// The least number of whole GPUs.
    pub gpus: f64,
    pub sockets: Option<f64>,
    pub unreadable: Option<Unreadable>,
}

/// Returns the count that an option gives. A count of zero is treated as missing.
pub fn number(options: &JobOptions, key: &str) -> Option<f64> {
    options.value(key).and_then(count).filter(|&number| number > 0.0)
}

impl Counts {
    pub fn of(client: Client, options: &JobOptions, names: &ResourceNames) -> Self {
        let gpu_names: Vec<&[u8]> = names_or(&names.gpus, "gpu").collect();
        let asked = Demand::of(options, &gpu_names, true);
        let range = options.value("--nodes").and_then(quantity::node_range);
        let ntasks =
            number(options, "--ntasks").filter(|_| !drops_inherited_tasks(client, options));
        let (hosts, unreadable_hosts) = match hosts::required(options) {
            Ok(hosts) => (hosts, None),
            Err(unreadable) => (None, Some(unreadable)),
        };
        let listed = hosts.as_ref().map(|hosts| distinct(hosts, ntasks));
        let by_features = options.value("--constraint").map_or(0.0, nodes_for_features);
        // With a smaller `--nodes`, newer releases use only some of the listed hosts, so the list
        // gives the count only without that option.
        let span = range.or(listed.zip(listed));
        let limit = range.map_or(f64::INFINITY, |(_, most)| most);

        let tasks_per_node =
            number(options, "--ntasks-per-node").or(ratio(asked.per_node, asked.per_task));
        let mut fixed_tasks = ntasks
            .or(hosts.filter(|it| it.is_one_per_task).map(|it| it.names.len() as f64))
            .or(tasks_by_layout(client, options, span))
            .or(ratio(asked.in_all, asked.per_task));
        let by_gpus = ratio(asked.in_all, asked.per_node);
        let by_tasks =
            fixed_tasks.zip(tasks_per_node).map(|(tasks, each)| (tasks / each).ceil().min(limit));
        let nodes = [span.map(|(least, _)| least), Some(by_features), by_tasks]
            .into_iter()
            .flatten()
            .fold(1.0, f64::max)
            // `-N4 -n2` gets two nodes, with a warning.
            .min(ntasks.unwrap_or(f64::INFINITY))
            .max(by_gpus.unwrap_or(1.0));

        let sockets = layout(options)[0];
        let mut gpus = (asked.per_node.max(asked.per_socket * sockets.unwrap_or(1.0)) * nodes)
            .max(asked.in_all);
        let mut known_tasks = fixed_tasks.or(tasks_per_node.map(|each| each * nodes));
        match number(options, "--ntasks-per-gpu") {
            Some(per_gpu) if gpus > 0.0 => known_tasks = Some(per_gpu * gpus),
            // If no option asks for GPUs, --ntasks-per-gpu implies as many as the tasks need.
            Some(per_gpu) => gpus = (*known_tasks.get_or_insert(per_gpu * nodes) / per_gpu).floor(),
            None if asked.per_task > 0.0 => known_tasks = known_tasks.or(Some(nodes)),
            None => {}
        }
        gpus = gpus.max(asked.per_task * known_tasks.unwrap_or(nodes));

        // Each node of a job has a task, and has a GPU if the GPUs are counted for the whole job.
        // Without any of these bounds, Slurm gives a job no more nodes than it needs.
        let top = range.map(|(_, most)| most).filter(|most| most.is_finite());
        let bounds = [fixed_tasks, Some(asked.in_all).filter(|&it| it > 0.0), top];
        let is_settled = by_gpus.is_some() || by_tasks.is_some() && top.is_none();
        let most_nodes = match bounds.into_iter().flatten().reduce(f64::min) {
            Some(most) if !is_settled => most.max(nodes),
            _ => nodes,
        };
        if number(options, "--ntasks-per-gpu").is_some() {
            fixed_tasks = known_tasks;
        }
        Self {
            nodes,
            most_nodes,
            range,
            named_nodes: by_features.max(listed.unwrap_or(0.0)),
            ntasks,
            fixed_tasks,
            tasks_per_node,
            known_tasks,
            asked_gpus: asked,
            gpus,
            sockets,
            unreadable: unreadable_count(options).or(unreadable_hosts),
        }
    }

    pub fn tasks(&self) -> f64 {
        self.known_tasks.unwrap_or(self.nodes)
    }

    /// Returns the most nodes over which the job's minimum of tasks and GPUs may be spread. A job
    /// that fixes neither total is not spread out by more nodes, but gets more tasks and GPUs.
    pub fn spread(&self) -> f64 {
        let has_total = self.fixed_tasks.is_some() || self.asked_gpus.in_all > 0.0;
        if has_total && self.tasks_per_node.is_none() { self.most_nodes } else { self.nodes }
    }

    /// Returns the least number of tasks on the node that has the most.
    pub fn tasks_on_fullest_node(&self) -> f64 {
        (self.tasks() / self.spread()).ceil()
    }

    /// Returns the least amount of a resource on the node that gets the most.
    pub fn on_fullest_node(&self, demand: &Demand) -> f64 {
        let per_socket = demand.per_socket * self.sockets.unwrap_or(1.0);
        let by_tasks = demand.per_task * self.tasks_on_fullest_node();
        (demand.in_all / self.spread()).ceil().max(demand.per_node).max(per_socket).max(by_tasks)
    }

    /// Returns the least number of GPUs on the node that gets the most.
    pub fn gpus_on_fullest_node(&self) -> f64 {
        self.on_fullest_node(&self.asked_gpus).max((self.gpus / self.spread()).ceil())
    }
}

/// Returns the CPUs of each task, unless `--cpus-per-gpu` overrides them or the request has none.
pub fn cpus_per_task(options: &JobOptions) -> Option<f64> {
    let in_list = |list: &JobOption| {
        gres::items(&list.key, &list.value).find(|item| item.name == gres::CPU).map(|it| it.count)
    };
    let ways = options.iter().filter_map(|option| match &option.key[..] {
        b"--cpus-per-gpu" => Some(((is_explicit(option), false), None)),
        b"--cpus-per-task" => Some(((is_explicit(option), true), count(&option.value))),
        b"--tres-per-task" => Some(((is_explicit(option), true), Some(in_list(option)?))),
        _ => None,
    });
    ways.max_by_key(|(rank, _)| *rank)?.1.filter(|&cpus| cpus > 0.0)
}

fn unreadable_count(options: &JobOptions) -> Option<Unreadable> {
    let is_unreadable = |option: &&JobOption| match &option.key[..] {
        _ if option.value.is_empty() => false,
        b"--nodes" => quantity::node_range(&option.value).is_none(),
        key => key.is_one_of(COUNT_KEYS) && count(&option.value).is_none(),
    };
    options.iter().find(is_unreadable).map(Unreadable::spelling_of)
}

/// Returns the number of different hosts. With a host for each task, those after the last task
/// are not used.
fn distinct(hosts: &Hosts, ntasks: Option<f64>) -> f64 {
    let used = ntasks.filter(|_| hosts.is_one_per_task).map_or(usize::MAX, |it| it as usize);
    hosts.names.iter().take(used).collect::<BTreeSet<_>>().len() as f64
}

/// Returns the sum of a constraint's counts: `[a*2&b*1]` takes three nodes
/// (slurmctld/node_scheduler.c, `_get_req_features`).
fn nodes_for_features(constraint: &[u8]) -> f64 {
    let count_in = |rest: &[u8]| count(rest.split(|byte| b"&,|])".contains(byte)).next()?);
    constraint.fields(b'*').skip(1).filter_map(count_in).sum()
}

/// Whether srun ignores the task count in its environment. In `srun -N2 --ntasks-per-node=4`, the
/// two options override SLURM_NTASKS.
fn drops_inherited_tasks(client: Client, options: &JobOptions) -> bool {
    let nodes = || ["--nodes", "--nodefile", "--nodelist"].iter().find_map(|key| options.get(key));
    client == Client::Srun
        && options.get("--ntasks").is_some_and(|option| !is_explicit(option))
        && options.get("--ntasks-per-node").is_some()
        && nodes().is_some_and(is_explicit)
}

/// Returns the task count that the layout of the nodes implies. `-N2 --sockets-per-node=2` has one
/// task per socket, unless another option counts the tasks. srun applies this rule only if the
/// cores and the threads are given as well.
fn tasks_by_layout(client: Client, options: &JobOptions, range: Option<(f64, f64)>) -> Option<f64> {
    let (least, most) = range.or(options.get("--extra-node-info").map(|_| (1.0, 1.0)))?;
    let layout = layout(options);
    if client == Client::Srun && layout.contains(&None) {
        return None;
    }
    let per_node = layout.into_iter().flatten().reduce(|product, it| product * it)?;
    let is_range = least < most && most.is_finite();
    (!is_range && options.get("--ntasks-per-node").is_none()).then_some(least * per_node)
}

fn ratio(in_all: f64, each: f64) -> Option<f64> {
    if in_all > 0.0 && each > 0.0 { Some((in_all / each).ceil()) } else { None }
}

/// Returns the sockets per node, the cores per socket and the threads per core. Each comes from its
/// own option or from `-B 2:4:1`, whichever is later. `*` means any number.
pub fn layout(options: &JobOptions) -> [Option<f64>; 3] {
    let mut layout = [None; 3];
    let least = |text: &[u8]| quantity::node_range(text).map(|(least, _)| least);
    for JobOption { key, value, .. } in options.iter() {
        match &key[..] {
            b"--sockets-per-node" => layout[0] = least(value),
            b"--cores-per-socket" => layout[1] = least(value),
            b"--threads-per-core" => layout[2] = least(value),
            b"--extra-node-info" => {
                let mut parts = value.fields(b':');
                layout = layout.map(|_| parts.next().and_then(least));
            }
            _ => {}
        }
    }
    layout
}
