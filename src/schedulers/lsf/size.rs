//! Works out a job's tasks, hosts, GPUs and memory from `-n`, `-R` and their relatives.

use std::collections::BTreeSet;

use super::layout::{self, Layout, Method};
use super::numbers::{self, real};
use super::requirement::{self, Part};
use super::{conf, merge, rusage};
use crate::base::bytes::{Bytes, Word};
use crate::job::{
    JobOption, JobOptions, Parsed, Size, Unreadable, ValueSource, names_or, parse_value,
};
use crate::profile::ResourceNames;

/// The resources that count GPUs: the first since LSF 10.1, and the others before it.
const GPU_RESOURCES: &str = "ngpus_physical ngpus_excl_p ngpus_excl_t ngpus_shared";

/// Returns the least of each quantity over the alternatives of the job's requirement.
pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let text = options.value("-R").unwrap_or_default();
    let sizer = PartSizer { options, names };
    let is_skipped = conf::is_volclava(options) && requirement::has_loose_bracket(text);
    let least = requirement::alternatives(text).filter(|_| !is_skipped).and_then(|alternatives| {
        let sizes = alternatives.iter().filter_map(|parts| sizer.size_of_sum(parts));
        sizes.reduce(either)
    });
    let mut size = least.unwrap_or_else(|| {
        let unreadable = sizer.unreadable_requirement();
        let [unreadable_counts, unreadable_gpus] = [unreadable.clone(), unreadable.clone()];
        Size { unreadable_counts, unreadable_gpus, unreadable_mem: unreadable, ..Size::default() }
    });
    size.gpu_types = gpu_types(options);
    // The limit of `-M` counts as the job's memory only if `rusage` reserves none.
    if size.mem.is_none() && size.unreadable_mem.is_none() {
        let unit = conf::limit_unit(options);
        match merge::parse_option("-M", options, |text| Some(text.to_vec())) {
            Ok(None) => {}
            Ok(Some(text)) => match numbers::bytes(&text, unit) {
                Some(bytes) => size.mem = Some(bytes),
                None => size.unreadable_mem = options.get("-M").map(|it| unreadable_size(it, unit)),
            },
            Err(unreadable) => size.unreadable_mem = Some(unreadable),
        }
    }
    size
}

/// Returns the profile's names for the resources that count GPUs, or else LSF's.
pub fn gpu_resources<'n>(names: &'n ResourceNames) -> impl Iterator<Item = &'n [u8]> {
    names_or(&names.gpus, GPU_RESOURCES).flat_map(|names| names.words())
}

pub fn is_per_task(resource: &[u8], names: &ResourceNames) -> bool {
    names.per_task.iter().any(|name| name.bytes() == resource)
}

/// Returns the models in `-gpu gmodel=K80-12G`, in `rusage[gmodel=K80#12G]` and in
/// `select[gpu_model0=='K80']`, without the size of their memory.
fn gpu_types(options: &JobOptions) -> Vec<Word> {
    let text = options.value("-R").unwrap_or_default();
    let in_usage = rusage::amounts(text).filter(|it| it.resource == b"gmodel");
    let asked = gpu_item(options.value("-gpu").unwrap_or_default(), b"gmodel").into_iter();
    let asked =
        asked.chain(in_usage.map(|it| text[it.range].trim_ascii())).map(|model| {
            match model.iter().rposition(|byte| b"-#".contains(byte)) {
                Some(end) if numbers::bytes(&model[end + 1..], Some(1.0)).is_some() => {
                    &model[..end]
                }
                _ => model,
            }
        });
    let selected = text.split(|byte| b"[]()&|".contains(byte)).filter_map(|test| {
        let (name, rest) = test.cut(b'=')?;
        let number = name.trim_ascii().strip_prefix(b"gpu_model")?;
        let mut words = rest.split(|byte| b"='\" ".contains(byte));
        words.find(|it| !it.is_empty()).filter(|_| number.iter().all(u8::is_ascii_digit))
    });
    let distinct: BTreeSet<_> = asked.chain(selected).filter(|it| !it.is_empty()).collect();
    distinct.into_iter().map(Word::from).collect()
}

/// Returns the value of the named item in a `-gpu` list such as `num=2:mode=shared`.
fn gpu_item<'t>(text: &'t [u8], wanted: &[u8]) -> Option<&'t [u8]> {
    let mut items = text.fields(b':').filter_map(|item| item.cut(b'='));
    items.rfind(|(name, _)| name.trim_ascii() == wanted).map(|(_, value)| value.trim_ascii())
}

/// Returns the size of a job that has both parts.
fn both(one: Size, other: Size) -> Size {
    let sum = |one, other| one + other;
    combine(one, other, sum, f64::max, sum)
}

/// Returns the size of a job that may get either alternative.
fn either(one: Size, other: Size) -> Size {
    combine(one, other, f64::min, f64::min, f64::max)
}

/// Combines two sizes. `total` combines the totals, `each` the amounts per host or per CPU, and
/// `most` the upper bounds on the number of hosts.
fn combine(one: Size, other: Size, total: Combiner, each: Combiner, most: Combiner) -> Size {
    let of_given =
        |one: Option<f64>, other: Option<f64>, by| one.into_iter().chain(other).reduce(by);
    Size {
        nodes: total(one.nodes, other.nodes),
        spread_nodes: most(one.spread_nodes, other.spread_nodes),
        nodes_if_grown: of_given(one.nodes_if_grown, other.nodes_if_grown, most),
        tasks: total(one.tasks, other.tasks),
        cpus: total(one.cpus, other.cpus),
        gpus: total(one.gpus, other.gpus),
        has_gpus_per_node: one.has_gpus_per_node || other.has_gpus_per_node,
        gpus_on_fullest_node: of_given(one.gpus_on_fullest_node, other.gpus_on_fullest_node, each),
        gpu_types: Vec::new(),
        mem: of_given(one.mem, other.mem, each),
        mem_per_cpu: of_given(one.mem_per_cpu, other.mem_per_cpu, each),
        mem_total: of_given(one.mem_total, other.mem_total, total),
        unreadable_counts: one.unreadable_counts.or(other.unreadable_counts),
        unreadable_gpus: one.unreadable_gpus.or(other.unreadable_gpus),
        unreadable_mem: one.unreadable_mem.or(other.unreadable_mem),
    }
}

type Combiner = fn(f64, f64) -> f64;

/// Says why the size in an option cannot be parsed.
fn unreadable_size(option: &JobOption, unit: Option<f64>) -> Unreadable {
    match unit {
        Some(_) => Unreadable::spelling_of(option),
        None => Unreadable::because(option, "has no unit, and hpcshim cannot read one in lsf.conf"),
    }
}

/// The job and the site's names, for computing the size of each part of the requirement.
struct PartSizer<'a> {
    options: &'a JobOptions,
    names: &'a ResourceNames<'a>,
}

impl PartSizer<'_> {
    fn unreadable_requirement(&self) -> Option<Unreadable> {
        self.options.get("-R").map(Unreadable::spelling_of)
    }

    fn size_of_sum(&self, parts: &[Part]) -> Option<Size> {
        let counted = parts.iter().filter_map(|part| part.tasks).sum();
        let sizes = parts.iter().map(|part| self.size_of(part, counted));
        sizes.reduce(both)
    }

    fn size_of(&self, part: &Part, counted: f64) -> Size {
        let mut size = Size::default();
        let layout = layout::of_part(part, counted, self.options).unwrap_or_else(|unreadable| {
            size.unreadable_counts = Some(unreadable);
            Layout::ONE_TASK
        });
        (size.nodes, size.spread_nodes) = (layout.hosts, layout.most_hosts);
        size.nodes_if_grown = Some(layout.hosts_if_grown);
        (size.tasks, size.cpus) = (layout.tasks, layout.tasks * layout.cpus_per_task);
        match self.gpus(part, &layout) {
            Ok((count, method)) => {
                size.gpus = layout.total(count, method);
                size.gpus_on_fullest_node = Some(layout.on_host(count, method));
                size.has_gpus_per_node = method == Method::Host;
            }
            Err(unreadable) => size.unreadable_gpus = Some(unreadable),
        }
        match self.memory(part, &layout) {
            Ok(None) => {}
            Ok(Some((bytes, method))) => {
                size.mem = Some(layout.on_host(bytes, method));
                let is_counted = size.unreadable_counts.is_none();
                size.mem_total = is_counted.then(|| layout.total(bytes, method));
                if method != Method::Host {
                    size.mem_per_cpu = Some((layout.total(bytes, method) / size.cpus).ceil());
                    size.unreadable_mem = size.unreadable_counts.clone();
                }
            }
            Err(unreadable) => size.unreadable_mem = Some(unreadable),
        }
        size
    }

    /// Returns the part's number of GPUs, and whether that number is per task, per host or per job.
    /// `-gpu` and the resources are different ways to ask for the same GPUs, so they are not added
    /// up.
    fn gpus(&self, part: &Part, layout: &Layout) -> Result<(f64, Method), Unreadable> {
        let parse = |name: &[u8], text: &[u8]| {
            let (amount, method) = self.split(name, text)?;
            Some((real(amount)?, method))
        };
        let total = |(count, method)| layout.total(count, method);
        let larger = |one, other| if total(other) > total(one) { other } else { one };
        let none = (0.0, Method::Job);
        let by_option = parse_value(self.options.get("-gpu"), |text| {
            parse(b"ngpus_physical", gpu_item(text, b"num").unwrap_or(b"1"))
        });
        let mut most = by_option?.unwrap_or(none);
        for alternatives in usages(part.text) {
            let mut least = None;
            for amounts in &alternatives {
                let mut found = none;
                for (name, text) in amounts_of(gpu_resources(self.names), amounts) {
                    let unreadable = || Unreadable::spelling_of(&self.entry(name, text));
                    found = larger(found, parse(name, text).ok_or_else(unreadable)?);
                }
                least = least.filter(|&least| total(least) <= total(found)).or(Some(found));
            }
            most = larger(most, least.unwrap_or(none));
        }
        Ok(most)
    }

    /// Returns the part's reservation of memory in bytes. If the `rusage` section has alternatives,
    /// returns the smallest.
    fn memory(&self, part: &Part, layout: &Layout) -> Parsed<(f64, Method)> {
        let (unit, mut last) = (conf::rusage_unit(self.options), None);
        for alternatives in usages(part.text) {
            let mut least: Option<(f64, Method)> = None;
            for amounts in &alternatives {
                let mut given = amounts_of(names_or(&self.names.mem, "mem"), amounts);
                let Some((name, text)) = given.next() else { continue };
                let parse = |(amount, method)| Some((numbers::bytes(amount, unit)?, method));
                let found = self.split(name, text).and_then(parse);
                let found = found.ok_or_else(|| unreadable_size(&self.entry(name, text), unit))?;
                let on_host = |(bytes, method)| layout.on_host(bytes, method);
                least = least.filter(|&least| on_host(least) <= on_host(found)).or(Some(found));
            }
            last = least.or(last);
        }
        Ok(last)
    }

    /// Splits `2/task` into its amount and its method. Without a method, the site's setting for the
    /// resource decides.
    fn split<'t>(&self, resource: &[u8], text: &'t [u8]) -> Option<(&'t [u8], Method)> {
        let (amount, method) = rusage::split_method(text);
        match method.trim_ascii() {
            b"" if is_per_task(resource, self.names) => Some((amount, Method::Task)),
            b"/task" => Some((amount, Method::Task)),
            b"" | b"/host" => Some((amount, Method::Host)),
            b"/job" => Some((amount, Method::Job)),
            _ => None,
        }
    }

    /// Returns an entry of `rusage` as an option, so that a message can name it.
    fn entry(&self, name: &[u8], text: &[u8]) -> JobOption {
        let source = self.options.get("-R").map(|it| it.source.clone());
        JobOption::new(name, text, source.unwrap_or(ValueSource::CommandLine))
    }
}

/// The names and amounts in one alternative of a `rusage` section.
type Usage<'r> = Vec<(&'r [u8], &'r [u8])>;

/// Returns the alternatives of each `rusage` section. `rusage[a=1:b=2 || c=1]` has two.
fn usages(text: &[u8]) -> impl Iterator<Item = Vec<Usage<'_>>> {
    fn usage(list: &[u8]) -> Usage<'_> {
        rusage::amounts_in(list, 0..list.len()).map(|it| (it.resource, &list[it.range])).collect()
    }
    rusage::sections(text)
        .map(|it| text[it].fields(b'|').filter(|it| !it.is_empty()).map(usage).collect())
}

/// Returns the last amount of each of the named resources that has one.
fn amounts_of<'n, 'r>(
    names: impl Iterator<Item = &'n [u8]>,
    usage: &Usage<'r>,
) -> impl Iterator<Item = (&'r [u8], &'r [u8])> {
    names.filter_map(|name| usage.iter().copied().rfind(|(found, _)| *found == name))
}
