//! A job as the scheduler would receive it.

use std::cell::OnceCell;

use super::decision::Change;
use super::forwarding::Exports;
use super::options::JobOptions;
use super::request::Request;
use super::semantics::Semantics;
use super::size::Size;
use super::unreadable::Parsed;
use crate::profile::ResourceNames;

/// A request together with the result of merging its sources: the values that win.
///
/// The evaluator makes a new job whenever a layer has changed the request. Rules, hooks, `explain`
/// and the log look at a job through `Facts`.
pub struct Job {
    pub semantics: &'static dyn Semantics,
    pub request: Request,
    /// Each component's own options, without those that it gets from another component.
    pub own: Vec<JobOptions>,
    /// Each component's options including those from other components. This is empty for a job
    /// with one component, where it would only repeat `own`.
    with_shared: Vec<JobOptions>,
    kept: Vec<KeptFacts>,
}

/// The facts of one component that are slow to compute, kept from the first test that needed each.
#[derive(Clone, Default)]
struct KeptFacts {
    size: OnceCell<Size>,
    time: OnceCell<Parsed<f64>>,
}

impl Job {
    pub fn merge(semantics: &'static dyn Semantics, request: Request) -> Self {
        let own = semantics.merge(&request);
        Self::new(semantics, request, own)
    }

    /// Returns the job that the scheduler would receive once these changes are written.
    ///
    /// The changes are really written, and the request is merged again. So the result includes any
    /// side effect, such as a directive that counts again because an option was removed.
    #[inline(never)]
    pub fn changed(&self, changes: &[Vec<Change>]) -> Self {
        let request = self.written(changes);
        let mut own = self.semantics.merge(&request);
        // To the merge these values came from the command line. Messages should name the profile.
        for (options, changes) in own.iter_mut().zip(changes) {
            for change in changes.iter().filter(|change| change.value.is_some()) {
                if let Some(option) = options.get_mut(&change.key) {
                    option.source = change.source.clone();
                }
            }
        }
        Self::new(self.semantics, request, own)
    }

    /// Returns the request with the changes spelled on its command line.
    #[inline(never)]
    pub fn written(&self, changes: &[Vec<Change>]) -> Request {
        let mut request = self.request.clone();
        if changes.iter().any(|changes| !changes.is_empty()) {
            self.semantics.write(changes, &mut request);
        }
        request
    }

    /// Returns the options of each component, including those that it gets from other components.
    pub fn components(&self) -> &[JobOptions] {
        if self.with_shared.is_empty() { &self.own } else { &self.with_shared }
    }

    pub fn exports(&self) -> Exports {
        self.semantics.exports(&self.request, &self.own)
    }

    /// Returns a component's size. The result is cached, so `names` must be the same in each call.
    pub(super) fn size(&self, component: usize, names: &ResourceNames) -> &Size {
        let compute = || self.semantics.size(&self.components()[component], names);
        self.kept[component].size.get_or_init(compute)
    }

    pub(super) fn time(&self, component: usize) -> Parsed<f64> {
        let compute = || self.semantics.time(&self.components()[component]);
        self.kept[component].time.get_or_init(compute).clone()
    }

    fn new(semantics: &'static dyn Semantics, request: Request, own: Vec<JobOptions>) -> Self {
        let mut with_shared: Vec<JobOptions> = Vec::new();
        if let [first, later @ ..] = &own[..]
            && !later.is_empty()
        {
            let from_later = later.iter().flat_map(JobOptions::iter_rc).filter(|option| {
                option.source.is_on_command_line()
                    && semantics.is_shared_with_first(&option.key, first)
            });
            with_shared.push(from_later.chain(first.iter_rc()).cloned().collect());
            for options in later {
                with_shared.push(inherit(&with_shared[with_shared.len() - 1], options, semantics));
            }
        }
        Self { semantics, request, kept: vec![KeptFacts::default(); own.len()], own, with_shared }
    }
}

/// Returns a component's `own` options, on top of those that it inherits from the one `before`.
pub fn inherit(before: &JobOptions, own: &JobOptions, semantics: &dyn Semantics) -> JobOptions {
    let inherited = before.iter_rc().filter(|option| semantics.is_inherited(&option.key));
    inherited.chain(own.iter_rc()).cloned().collect()
}
