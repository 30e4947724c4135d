//! How many nodes, tasks, CPUs and GPUs a job asks for and how much memory, and the facts that
//! follow from those.

use super::unreadable::{Parsed, Unreadable};
use crate::base::bytes::Word;

/// The least that one component of a job can get. The counts are totals over all of its nodes.
#[derive(Clone)]
pub struct Size {
    pub nodes: f64,
    /// The most nodes over which the scheduler may spread these CPUs and GPUs. It equals `nodes` if
    /// the request fixes their number.
    pub spread_nodes: f64,
    /// The top of a range, as in `-N 1-8`, if the job may grow beyond `spread_nodes` by getting
    /// more tasks or CPUs too. It is infinite for a range without a top.
    pub nodes_if_grown: Option<f64>,
    pub tasks: f64,
    pub cpus: f64,
    pub gpus: f64,
    /// Whether the GPUs are counted per node, so that a job on more nodes gets more of them.
    pub has_gpus_per_node: bool,
    /// The GPUs of the node that gets the most, if that is more than an even share of `gpus`.
    pub gpus_on_fullest_node: Option<f64>,
    /// Each type of GPU that the request names, such as `a100`.
    pub gpu_types: Vec<Word>,
    /// The memory in bytes of the node that gets the most. If only one of `mem` and `mem_per_cpu`
    /// is given here, the other is derived from it.
    pub mem: Option<f64>,
    pub mem_per_cpu: Option<f64>,
    /// The memory of all nodes together, if it is not what follows from the two fields above.
    pub mem_total: Option<f64>,
    /// The option, if any, because of which the numbers of nodes, tasks and CPUs are not known.
    pub unreadable_counts: Option<Unreadable>,
    pub unreadable_gpus: Option<Unreadable>,
    pub unreadable_mem: Option<Unreadable>,
}

impl Size {
    pub fn leaves_nodes_open(&self) -> bool {
        self.spread_nodes > self.nodes.max(1.0)
    }

    /// Returns one of `nodes`, `tasks` and `cpus` as a fact, which is at least 1.
    pub(super) fn count(&self, field: fn(&Self) -> f64) -> Result<f64, Unreadable> {
        self.unreadable_counts.clone().map_or(Ok(field(self).max(1.0)), Err)
    }

    pub(super) fn gpu_count(&self) -> Result<f64, Unreadable> {
        // GPUs are usually asked for per node or per task.
        let by_counts = self.unreadable_counts.as_ref().filter(|_| self.gpus > 0.0);
        self.unreadable_gpus.as_ref().or(by_counts).cloned().map_or(Ok(self.gpus), Err)
    }

    pub(super) fn max_nodes(&self) -> Result<f64, Unreadable> {
        self.count(|size| size.nodes_if_grown.unwrap_or(0.0).max(size.spread_nodes).max(size.nodes))
    }

    /// The fullest node has the fewest GPUs when they are spread evenly over the most nodes.
    pub(super) fn gpus_per_node(&self) -> Result<f64, Unreadable> {
        let nodes =
            if self.has_gpus_per_node { self.nodes } else { self.spread_nodes.max(self.nodes) };
        let even_share = (self.gpu_count()? / nodes.max(1.0)).ceil();
        Ok(self.gpus_on_fullest_node.unwrap_or(even_share))
    }

    pub(super) fn named_gpu_types(&self) -> Parsed<Vec<Word>> {
        let types = Some(self.gpu_types.clone()).filter(|types| !types.is_empty());
        self.unreadable_gpus.clone().map_or(Ok(types), Err)
    }

    pub(super) fn least_mem_in_total(&self) -> Parsed<f64> {
        match (&self.unreadable_mem, self.mem_total, self.mem, self.mem_per_cpu) {
            (Some(unreadable), ..) => Err(unreadable.clone()),
            (None, None, Some(per_node), _) => Ok(Some(per_node * self.count(|it| it.nodes)?)),
            (None, None, None, Some(per_cpu)) => Ok(Some(per_cpu * self.count(|it| it.cpus)?)),
            (None, total, ..) => Ok(total),
        }
    }

    pub(super) fn cpus_per_node(&self) -> Parsed<f64> {
        let ratio = self.cpus_on_each_of(self.nodes)?;
        Ok((!self.leaves_nodes_open()).then_some(ratio))
    }

    pub(super) fn cpus_per_gpu(&self) -> Parsed<f64> {
        match self.gpu_count()? {
            0.0 => Ok(None),
            gpus => Ok(Some(self.count(|size| size.cpus)? / gpus)),
        }
    }

    /// Memory that is asked for per CPU is least on each node when the job has the most nodes.
    pub(super) fn least_mem_per_node(&self) -> Parsed<f64> {
        match (&self.unreadable_mem, self.mem, self.mem_per_cpu) {
            (Some(unreadable), ..) => Err(unreadable.clone()),
            (None, None, Some(per_cpu)) => {
                Ok(Some(per_cpu * self.cpus_on_each_of(self.spread_nodes.max(self.nodes))?.ceil()))
            }
            (None, per_node, _) => Ok(per_node),
        }
    }

    /// Memory that is asked for per node is least for each CPU when the job has the fewest nodes.
    pub(super) fn least_mem_per_cpu(&self) -> Parsed<f64> {
        match (&self.unreadable_mem, self.mem_per_cpu, self.mem) {
            (Some(unreadable), ..) => Err(unreadable.clone()),
            (None, None, Some(per_node)) => {
                Ok(Some((per_node / self.cpus_on_each_of(self.nodes)?).ceil()))
            }
            (None, per_cpu, _) => Ok(per_cpu),
        }
    }

    fn cpus_on_each_of(&self, nodes: f64) -> Result<f64, Unreadable> {
        Ok(self.count(|size| size.cpus)? / nodes.max(1.0))
    }
}

impl Default for Size {
    fn default() -> Self {
        Self {
            nodes: 1.0,
            spread_nodes: 1.0,
            nodes_if_grown: None,
            tasks: 1.0,
            cpus: 1.0,
            gpus: 0.0,
            has_gpus_per_node: false,
            gpus_on_fullest_node: None,
            gpu_types: Vec::new(),
            mem: None,
            mem_per_cpu: None,
            mem_total: None,
            unreadable_counts: None,
            unreadable_gpus: None,
            unreadable_mem: None,
        }
    }
}
