//! The queues that a request names.

use super::merge::{SOFT_QNAME, SOFT_QUEUES};
use super::resources::Resource;
use super::scope::Scope;
use super::{lists, patterns};
use crate::base::bytes::Word;
use crate::job::{JobOption, JobOptions, queue_names};

/// Returns the named queues in which the job can land. A soft request only chooses among the queues
/// that the hard ones allow, so it adds nothing once those confine every task.
pub fn named(options: &JobOptions) -> Option<Vec<Word>> {
    let hard = Scope::ALL.into_iter().flat_map(|scope| hard_requests(scope, options));
    let soft = soft_requests(options).filter(|_| !is_confined(options));
    let references = hard.chain(soft).flat_map(|request| lists::items(&request.value));
    queue_names(references.flat_map(patterns::queue_alternatives))
}

/// Whether the job has a soft queue, and may yet land in one that it has not named.
pub fn are_only_preferred(options: &JobOptions) -> bool {
    soft_requests(options).next().is_some() && !is_confined(options)
}

pub fn soft_requests(options: &JobOptions) -> impl Iterator<Item = &JobOption> {
    [SOFT_QUEUES, SOFT_QNAME].into_iter().filter_map(|key| options.get(key))
}

fn hard_requests(scope: Scope, options: &JobOptions) -> impl Iterator<Item = &JobOption> {
    let as_resource = Resource::named(b"qname").request_in(scope, options);
    let for_master = options.get("-masterq").filter(|_| scope == Scope::Master);
    [options.get(scope.key(b"-q")), as_resource, for_master].into_iter().flatten()
}

/// Whether hard requests name the queues of all tasks. `-masterq` alone leaves the others free.
fn is_confined(options: &JobOptions) -> bool {
    let has_request = |scope| hard_requests(scope, options).next().is_some();
    has_request(Scope::Global) || has_request(Scope::Master) && has_request(Scope::Slave)
}
