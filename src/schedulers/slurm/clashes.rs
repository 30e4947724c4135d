//! Finds the combinations of options that Slurm rejects, or of which it ignores a part. A value of
//! `set` or `defaults` must not bring one about.
//!
//! A combination counts if any release objects to it. The checks are those of common/slurm_opt.c
//! (`validate_options_salloc_sbatch_srun`), of each client's `_opt_verify`, and of
//! interfaces/gres.c (`_test_gres_cnt`).

use std::collections::BTreeSet;

use super::counts::{self, Counts, number};
use super::gres::{Demand, GPU_SHARES};
use super::{hosts, quantity};
use crate::base::bytes::Bytes;
use crate::job::JobOptions;

/// The keys that take part in a clash, other than those that affect the number of tasks.
pub const OTHER_KEYS: &str = "--pty --input --output --error --time-min --exclude --cpu-bind \
    --mem-per-gpu --ntasks --ntasks-per-node --ntasks-per-gpu --ntasks-per-core";

/// Returns the reason for each clash among the options.
pub fn all(options: &JobOptions, counts: &Counts) -> Vec<&'static str> {
    let checks = of_options(options).into_iter().chain(of_nodes(options, counts));
    let checks = checks.chain(of_gpus(options, counts));
    checks.filter(|&(clashes, _)| clashes).map(|(_, why)| why).collect()
}

/// The result of one check: whether the options clash, and the reason to report if they do.
type Check = (bool, &'static str);

fn of_options(options: &JobOptions) -> [Check; 4] {
    let has = |keys| options.strongest(keys).is_some();
    let time = |key| options.value(key).and_then(quantity::time);
    let layout = "--sockets-per-node --cores-per-socket --threads-per-core --extra-node-info \
        --ntasks-per-core --cpu-bind";
    [
        (has("--pty") && has("--input --output --error"), "srun cannot redirect under --pty"),
        (has("--hint") && has(layout), "Slurm ignores --hint beside a layout of cores or threads"),
        (
            exceeds(time("--time-min"), time("--time")),
            "--time-min would be longer than the time limit",
        ),
        (
            exceeds(number(options, "--ntasks-per-core"), counts::layout(options)[2]),
            "a core would have more tasks than threads",
        ),
    ]
}

fn of_nodes(options: &JobOptions, counts: &Counts) -> [Check; 9] {
    let (least, most) = counts.range.unzip();
    let hosts = hosts::required(options).ok().flatten();
    let listed = options.value("--nodelist").and(hosts.as_ref()).map(|_| counts.named_nodes);
    let room = most.or(listed).zip(counts.tasks_per_node).map(|(nodes, each)| nodes * each);
    let is_one_per_task = hosts.as_ref().is_some_and(|hosts| hosts.is_one_per_task);
    let has_layout = counts::layout(options) != [None; 3] || options.get("--hint").is_some();
    let has_whole_layout = !counts::layout(options).contains(&None);
    let is_excluded = hosts.as_ref().is_some_and(|hosts| {
        let excluded = options.value("--exclude").and_then(hosts::expand);
        let excluded: BTreeSet<_> = excluded.into_iter().flatten().collect();
        hosts.names.iter().any(|name| excluded.contains(name))
    });
    [
        (exceeds(least, counts.ntasks), "the job would have more nodes than tasks"),
        (exceeds(Some(counts.named_nodes), counts.ntasks), "the job names more nodes than tasks"),
        (
            has_whole_layout && counts.tasks_per_node.is_some() && counts.ntasks.is_none(),
            "srun 22.05 would count the tasks by the layout of a node",
        ),
        (exceeds(Some(counts.named_nodes), most), "the job names more nodes than it may have"),
        (exceeds(counts.fixed_tasks, room), "the tasks would not fit on the nodes"),
        (is_excluded, "a host would be both required and excluded"),
        (
            is_one_per_task && counts.range.is_some(),
            "Slurm rejects --nodes beside a host for each task",
        ),
        (
            is_one_per_task && has_layout && counts.ntasks.is_none(),
            "Slurm would count the tasks by the layout of a node, and not by the hosts",
        ),
        (
            is_one_per_task
                && options.get("--ntasks-per-gpu").is_some()
                && options.value("--gres").is_some(),
            "Slurm would apply --ntasks-per-gpu to each generic resource of the hosts",
        ),
    ]
}

fn of_gpus(options: &JobOptions, counts: &Counts) -> [Check; 9] {
    let has = |keys| options.strongest(keys).is_some();
    let asked = &counts.asked_gpus;
    let [in_all, per_node, per_task, per_socket] =
        [asked.in_all, asked.per_node, asked.per_task, asked.per_socket]
            .map(|count| Some(count).filter(|&count| count > 0.0));
    let quotient = |total: Option<f64>, each: Option<f64>| Some(total? / each?);
    let tasks_per_gpu = number(options, "--ntasks-per-gpu");
    let tasks_per_node = number(options, "--ntasks-per-node");
    let quotients = [
        quotient(in_all, per_node),
        quotient(in_all, per_task),
        quotient(per_node, per_task),
        quotient(per_node, per_socket),
        quotient(per_socket, per_task),
        quotient(counts.ntasks, tasks_per_gpu),
    ];
    let has_exact_nodes = counts.range.is_some_and(|(least, most)| least == most);
    let implies_tasks = counts.fixed_tasks.is_some()
        || has_exact_nodes
            && (tasks_per_node.is_some() || counts::cpus_per_task(options).is_none());
    let lists_resource =
        options.value("--tres-per-task").is_some_and(|it| it.find(b"gres").is_some());
    let given_tasks = counts.ntasks.or(tasks_per_node.map(|each| each * counts.nodes));
    let least_nodes = counts.named_nodes.max(counts.range.map_or(0.0, |(least, _)| least));
    [
        (
            has("--mem-per-gpu --cpus-per-gpu") && counts.gpus == 0.0,
            "the job asks for something per GPU, and would have no GPU",
        ),
        (
            has("--mem-per-gpu --cpus-per-gpu --ntasks-per-gpu")
                && !Demand::of(options, &GPU_SHARES, false).is_empty(),
            "Slurm counts nothing per GPU for shares of one",
        ),
        (
            tasks_per_gpu.is_some()
                && has("--ntasks-per-node --gpus-per-task --gpus-per-socket --tres-per-task"),
            "Slurm rejects --ntasks-per-gpu beside another count per task, node or socket",
        ),
        (
            quotients.into_iter().flatten().any(|quotient| quotient.fract() != 0.0),
            "the GPUs could not be shared out evenly",
        ),
        (
            (per_task.is_some() || lists_resource) && !implies_tasks,
            "a resource per task needs a number of tasks",
        ),
        (
            per_socket.is_some()
                && (counts.sockets.is_none()
                    || differ(quotient(per_node, per_socket), counts.sockets)),
            "GPUs per socket need a --sockets-per-node that fits",
        ),
        (
            counts.gpus > 0.0 && least_nodes.max(counts.nodes) > counts.gpus
                || exceeds(Some(least_nodes), quotient(in_all, per_node))
                || exceeds(quotient(in_all, per_node), counts.range.map(|(_, most)| most)),
            "the number of GPUs would not fit the number of nodes",
        ),
        (
            differ(quotient(in_all, per_task), given_tasks)
                || differ(quotient(per_node, per_task), tasks_per_node)
                || tasks_per_gpu.is_some() && differ(counts.ntasks, counts.known_tasks),
            "the number of GPUs would not fit the number of tasks",
        ),
        (
            tasks_per_gpu.is_some()
                && asked.is_empty()
                && given_tasks.is_none()
                && !has_exact_nodes,
            "--ntasks-per-gpu needs a number of GPUs or of tasks",
        ),
    ]
}

fn exceeds(one: Option<f64>, other: Option<f64>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one > other)
}

fn differ(one: Option<f64>, other: Option<f64>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}
