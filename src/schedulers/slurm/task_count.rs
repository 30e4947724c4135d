//! Works out how often srun starts its program, so that `set` and `defaults` can keep that number.
//!
//! Without a number of tasks, srun starts one task on each node. But with `--cpus-per-task` it
//! starts as many as fit on the job's CPUs (srun/srun_job.c, `_set_ntasks`). So under
//! `--exclusive`, `srun -c 1 echo x` prints 20 lines on a node with 20 CPUs. A plain srun in the
//! job of an sbatch or salloc gets the job's options through variables, and does the same.

use super::counts::{Counts, cpus_per_task};
use super::{gres, size};
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, JobOptions, Translated};

/// The keys that affect the number of tasks without naming it.
pub const KEYS: &str = "--nodes --nodelist --nodefile --distribution --spread-job \
    --cpus-per-task --cpus-per-gpu --tres-per-task --mincpus --exclusive --core-spec \
    --thread-spec --sockets-per-node --cores-per-socket --threads-per-core --extra-node-info \
    --hint --gres --gpus --gpus-per-node --gpus-per-socket --gpus-per-task";
/// The options under which a node may get more CPUs than one task needs.
const SPARE_CPU_KEYS: &str = "--mincpus --core-spec --thread-spec --sockets-per-node \
    --cores-per-socket --threads-per-core --extra-node-info --hint";
/// The options for which a partition with MaxMemPerCPU gives a job more CPUs.
pub const CPU_RAISING_KEYS: &str = "--mem --mem-per-cpu";
/// The options, other than lists of resources, that decide which nodes a job gets.
const PLACING_KEYS: &str = "--nodes --nodelist --nodefile --gpus --gpus-per-node \
    --gpus-per-socket --gpus-per-task --cpus-per-gpu --mem-per-gpu";

/// How many tasks a request starts.
#[derive(PartialEq)]
pub enum TaskCount {
    /// A fixed number of tasks for the whole job.
    InAll(f64),
    /// The number of tasks on each node, and the fewest and the most nodes that the scheduler may
    /// choose.
    PerNode(f64, (f64, f64)),
    /// As many tasks as fit on the job's CPUs. The fields are what that number depends on: the
    /// fewest and the most nodes, the CPUs of a task, and the options that add CPUs.
    ByCpus((f64, f64), f64, Vec<Word>),
    /// The job has room for a number of tasks that only its GPUs imply, as in `-G2
    /// --gpus-per-task=1`. srun starts one task on each node even so. With `--cpus-per-task` it
    /// starts them all, or fails in 22.05. The fields are that number, and whether a task has CPUs.
    ByGpus(f64, bool),
}

impl TaskCount {
    /// Works out the number of tasks. If `may_get_whole_nodes` is set, the partition is assumed to
    /// allocate whole nodes even to a job that does not ask for them.
    pub fn of(options: &JobOptions, counts: &Counts, may_get_whole_nodes: bool) -> Self {
        if let Some(tasks) = counts.fixed_tasks {
            let gpus = &counts.asked_gpus;
            let is_implied = counts.ntasks.is_none() && counts.tasks_per_node.is_none();
            return if is_implied && gpus.in_all > 0.0 && gpus.per_task > 0.0 {
                Self::ByGpus(tasks, cpus_per_task(options).is_some())
            } else {
                Self::InAll(tasks)
            };
        }
        let is_spread = options.get("--spread-job").is_some();
        let nodes = (counts.nodes, if is_spread { f64::INFINITY } else { counts.most_nodes });
        let adds_cpus = options.iter().filter(|it| it.key.is_one_of(SPARE_CPU_KEYS));
        let mut spare: Vec<_> = adds_cpus.map(JobOption::spelled).collect();
        spare.extend(size::is_exclusive(options).then(|| b"--exclusive".to_vec()));
        spare.sort_unstable();
        match (counts.tasks_per_node, cpus_per_task(options)) {
            (None, Some(cpus)) if may_get_whole_nodes || !spare.is_empty() => {
                Self::ByCpus(nodes, cpus, spare)
            }
            (each, _) if nodes.0 == nodes.1 => Self::InAll(each.unwrap_or(1.0) * nodes.0),
            (each, _) => Self::PerNode(each.unwrap_or(1.0), nodes),
        }
    }

    /// Whether each number of tasks that is possible under `changed` is possible under `self` too.
    pub fn allows(&self, changed: &Self) -> bool {
        let is_within = |(least, most): (f64, f64), it: (f64, f64)| least <= it.0 && it.1 <= most;
        match (self, changed) {
            (&Self::PerNode(each, nodes), &Self::PerNode(other, its)) => {
                each == other && is_within(nodes, its)
            }
            (&Self::PerNode(each, nodes), &Self::InAll(tasks)) => {
                tasks % each == 0.0 && is_within(nodes, (tasks / each, tasks / each))
            }
            _ => self == changed,
        }
    }

    /// Whether the number follows from the CPUs or GPUs that the chosen nodes have, which only the
    /// controller knows. `srun -G8` starts two tasks if a node has four GPUs.
    pub fn depends_on_hardware(&self, counts: &Counts) -> bool {
        match self {
            Self::InAll(_) => false,
            Self::PerNode(..) => counts.asked_gpus.in_all > 0.0,
            Self::ByCpus(..) | Self::ByGpus(..) => true,
        }
    }

    /// Returns the option that spells out this number, if one can.
    pub fn as_option(&self) -> Option<Translated> {
        match self {
            Self::InAll(tasks) => Some(Translated::new("--ntasks", tasks.to_string())),
            Self::PerNode(each, _) => Some(Translated::new("--ntasks-per-node", each.to_string())),
            Self::ByCpus(..) | Self::ByGpus(..) => None,
        }
    }
}

/// Whether two requests agree in the nodes and GPUs that they ask for, and in what each GPU needs.
pub fn are_placed_alike(one: &JobOptions, other: &JobOptions) -> bool {
    let gpus = |options| {
        let items = gres::all_items(options).filter(|item| item.subject() == gres::GPU);
        items.map(|item| (item.name, item.of_type, item.count))
    };
    PLACING_KEYS.split(' ').all(|key| one.value(key) == other.value(key))
        && gpus(one).eq(gpus(other))
}
