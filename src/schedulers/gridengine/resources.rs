//! The names and units of resources, and how to find a job's request for one under any of its names
//! and in any scope.

use super::amount::amount;
use super::scope::Scope;
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions};
use crate::profile::fact::Measure;
use crate::profile::{ResourceNames, Text};

// The resources with which Grid Engine is installed, as NAME or NAME=SHORT
// (dist/util/resources/centry). `d_rt` and `m_mem_*` are Altair's, and `devices` is Open Cluster
// Scheduler's. `exclusive` is not installed, but is the usual name for a site's resource with the
// relation EXCL.
const TIMES: &str = "h_rt s_rt d_rt h_cpu s_cpu min_cpu_interval=mci";
const SIZES: &str = "h_vmem s_vmem h_rss s_rss h_data s_data h_stack s_stack h_core s_core \
    h_fsize s_fsize mem_free=mf mem_total=mt mem_used=mu swap_free=sf swap_rate=sr \
    swap_rsvd=srsv swap_total=st swap_used=su virtual_free=vf virtual_total=vt virtual_used=vu \
    m_mem_free m_mem_total m_mem_used";
const OTHERS: &str = "arch=a calendar=c cpu devices=devs display_win_gui=dwg exclusive=excl \
    hostname=h load_avg=la load_long=ll load_medium=lm load_short=ls m_core=core m_socket=socket \
    m_thread=thread m_topology=topo m_topology_inuse=utopo np_load_avg=nla np_load_long=nll \
    np_load_medium=nlm np_load_short=nls num_proc=p qname=q rerun=re seq_no=seq slots=s tmpdir=tmp";

/// Looks a built-in resource up by either name. Returns both names, the full one first, and the
/// kind of quantity that it measures.
fn built_in(name: &[u8]) -> Option<([&'static [u8]; 2], Option<Measure>)> {
    let tables = [(TIMES, Some(Measure::Time)), (SIZES, Some(Measure::Size)), (OTHERS, None)];
    tables.into_iter().find_map(|(table, measure)| {
        let both = |entry: &'static [u8]| entry.cut(b'=').unwrap_or((entry, entry)).into();
        let mut entries = table.as_bytes().words().map(both);
        Some((entries.find(|names: &[&[u8]; 2]| names.contains(&name))?, measure))
    })
}

pub fn is_built_in(name: &[u8]) -> bool {
    built_in(name).is_some()
}

/// Returns the full name for the short name of a built-in resource, and any other name as it is.
pub fn full_name(name: &[u8]) -> &[u8] {
    built_in(name).map_or(name, |([full, _], _)| full)
}

/// Whether a list of `resource_names` has this name, or the other name of the same built-in.
pub fn is_listed(name: &[u8], list: &[Text]) -> bool {
    list.iter().any(|listed| full_name(listed.bytes()) == full_name(name))
}

pub fn measure_of(name: &[u8], names: &ResourceNames) -> Option<Measure> {
    built_in(name).and_then(|it| it.1).or(is_listed(name, &names.mem).then_some(Measure::Size))
}

/// Whether the letters of `short` occur in `name` in the same order.
pub fn could_abbreviate(short: &[u8], name: &[u8]) -> bool {
    let mut letters = name.iter();
    !short.is_empty() && short.iter().all(|letter| letters.any(|found| found == letter))
}

/// One resource, as all the names by which hpcshim knows it.
pub struct Resource<'n>(Vec<&'n [u8]>);

impl<'n> Resource<'n> {
    /// Returns the resource that has this name, without consulting the profile's `resource_names`.
    pub fn named(name: &'n [u8]) -> Self {
        Self(built_in(name).map_or(vec![name], |(both, _)| both.to_vec()))
    }

    /// Returns the resource that has this name, with its other names from `resource_names`. Two
    /// built-in resources stay apart even if one list has both.
    pub fn of_site(name: &'n [u8], names: &'n ResourceNames) -> Self {
        let lists = [&names.mem, &names.gpus].into_iter().filter(|list| is_listed(name, list));
        let mut resource = Self::named(name);
        let others = lists.flat_map(|list| Self::of_list(list).0);
        resource.0.extend(others.filter(|other| !is_built_in(name) || !is_built_in(other)));
        resource
    }

    /// Returns the resource that a list of `resource_names` stands for.
    pub fn of_list(list: &'n [Text]) -> Self {
        Self(list.iter().flat_map(|name| Self::named(name.bytes()).0).collect())
    }

    pub fn has_name(&self, name: &[u8]) -> bool {
        self.0.contains(&name)
    }

    /// Whether `resource_names.per_task` has any of the names.
    pub fn is_per_task(&self, names: &ResourceNames) -> bool {
        names.per_task.iter().any(|name| self.has_name(name.bytes()))
    }

    /// Returns the winning request in one scope. That is the last, under whichever name
    /// (libs/sgeobj/sge_centry.c, `centry_list_fill_request` and `centry_list_remove_duplicates`).
    pub fn request_in<'o>(&self, scope: Scope, options: &'o JobOptions) -> Option<&'o JobOption> {
        let mut requests = self.0.iter().filter_map(|name| options.get(scope.key(name)));
        let first = requests.next()?;
        if requests.all(|other| other.key == first.key) {
            return Some(first);
        }
        options.iter().rfind(|option| {
            matches!(Scope::split(&option.key), (own, name) if own == scope && self.has_name(name))
        })
    }

    /// Returns the request that stands for the whole job. Where the master task and the others ask
    /// for different amounts it is the larger request, so that a user cannot evade a rule's limit
    /// with `-scope`.
    pub fn request<'o>(&self, options: &'o JobOptions) -> Option<&'o JobOption> {
        let requests = Scope::ALL.into_iter().filter_map(|scope| self.request_in(scope, options));
        // A value that cannot be parsed counts as the largest, so that it is not overlooked.
        let size = |option: &JobOption| amount(&option.value).unwrap_or(f64::INFINITY);
        requests.reduce(|one, other| if size(other) > size(one) { other } else { one })
    }
}
