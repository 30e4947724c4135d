//! Works out a job's tasks, hosts, GPUs and memory from `-n`, `-R` and their relatives.

use super::conf::{self, Product};
use super::layout::{self, Layout, Method};
use super::numbers::{self, real};
use super::requirement::{self, Part};
use super::{merge, rusage};
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions, Parsed, Size, Unreadable, ValueSource, names_or};
use crate::profile::ResourceNames;

/// The resources that count GPUs: the first since LSF 10.1, and the others before it.
const GPU_RESOURCES: &str = "ngpus_physical ngpus_excl_p ngpus_excl_t ngpus_shared";

/// Returns the least of each quantity over the alternatives of the job's requirement.
pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let text = options.value("-R").unwrap_or_default();
    let reader = Reader { options, names };
    let is_skipped =
        conf::product(options) == Product::Volclava && requirement::has_loose_bracket(text);
    let least = requirement::alternatives(text).filter(|_| !is_skipped).and_then(|alternatives| {
        let sizes = alternatives.iter().filter_map(|parts| reader.size_of_sum(parts));
        sizes.reduce(|one, other| combine(one, other, f64::min, f64::min))
    });
    let mut size = least.unwrap_or_else(|| {
        let unreadable = reader.requirement();
        let [unreadable_counts, unreadable_gpus] = [unreadable.clone(), unreadable.clone()];
        Size { unreadable_counts, unreadable_gpus, unreadable_mem: unreadable, ..Size::default() }
    });
    // A limit stands for the memory only if none is reserved.
    if size.mem.is_none() && size.unreadable_mem.is_none() {
        let unit = conf::limit_unit(options);
        match merge::parse_option("-M", options, |text| Some(text.to_vec())) {
            Ok(None) => {}
            Ok(Some(text)) => match numbers::bytes(&text, unit) {
                Some(bytes) => size.mem = Some(bytes),
                None => size.unreadable_mem = options.get("-M").map(|it| no_size(it, unit)),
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

/// Combines the sizes of two parts or of two alternatives.
fn combine(one: Size, other: Size, count: fn(f64, f64) -> f64, mem: fn(f64, f64) -> f64) -> Size {
    let mem = |one: Option<f64>, other: Option<f64>| one.into_iter().chain(other).reduce(mem);
    Size {
        nodes: count(one.nodes, other.nodes),
        most_nodes: count(one.most_nodes, other.most_nodes)
            .max(one.most_nodes)
            .max(other.most_nodes),
        tasks: count(one.tasks, other.tasks),
        cpus: count(one.cpus, other.cpus),
        gpus: count(one.gpus, other.gpus),
        has_gpus_per_node: one.has_gpus_per_node || other.has_gpus_per_node,
        mem: mem(one.mem, other.mem),
        mem_per_cpu: mem(one.mem_per_cpu, other.mem_per_cpu),
        unreadable_counts: one.unreadable_counts.or(other.unreadable_counts),
        unreadable_gpus: one.unreadable_gpus.or(other.unreadable_gpus),
        unreadable_mem: one.unreadable_mem.or(other.unreadable_mem),
        ..Size::default()
    }
}

/// Says why the size in an option cannot be parsed.
fn no_size(option: &JobOption, unit: Option<f64>) -> Unreadable {
    match unit {
        Some(_) => Unreadable::spelling_of(option),
        None => Unreadable::because(option, "has no unit, and hpcshim cannot read one in lsf.conf"),
    }
}

/// The job and the site's names, for computing the size of each part of the requirement.
struct Reader<'a> {
    options: &'a JobOptions,
    names: &'a ResourceNames<'a>,
}

impl Reader<'_> {
    fn requirement(&self) -> Option<Unreadable> {
        self.options.get("-R").map(Unreadable::spelling_of)
    }

    fn size_of_sum(&self, parts: &[Part]) -> Option<Size> {
        let counted = parts.iter().filter_map(|part| part.tasks).sum();
        let sizes = parts.iter().map(|part| self.size_of(part, counted));
        sizes.reduce(|one, other| combine(one, other, |one, other| one + other, f64::max))
    }

    fn size_of(&self, part: &Part, counted: f64) -> Size {
        let mut size = Size::default();
        let layout = layout::of_part(part, counted, self.options).unwrap_or_else(|unreadable| {
            size.unreadable_counts = Some(unreadable);
            let tasks_on_host = (1.0, 1.0);
            Layout { tasks: 1.0, hosts: 1.0, most_hosts: 1.0, cpus_per_task: 1.0, tasks_on_host }
        });
        (size.nodes, size.most_nodes) = (layout.hosts, layout.most_hosts);
        (size.tasks, size.cpus) = (layout.tasks, layout.tasks * layout.cpus_per_task);
        match self.gpus(part, &layout) {
            Ok((count, method)) => {
                (size.gpus, size.has_gpus_per_node) = (count, method == Method::Host)
            }
            Err(unreadable) => size.unreadable_gpus = Some(unreadable),
        }
        match self.memory(part, &layout) {
            Ok(None) => {}
            Ok(Some((bytes, method))) => {
                size.mem = Some(layout.on_host(bytes, method));
                if method != Method::Host {
                    size.mem_per_cpu = Some((layout.total(bytes, method) / size.cpus).ceil());
                    size.unreadable_mem = size.unreadable_counts.clone();
                }
            }
            Err(unreadable) => size.unreadable_mem = Some(unreadable),
        }
        size
    }

    /// Returns the total of the part's GPUs, and how they were counted. `-gpu` and the resources
    /// are different ways to ask for the same GPUs, so they are not added up.
    fn gpus(&self, part: &Part, layout: &Layout) -> Result<(f64, Method), Unreadable> {
        let total = |name: &[u8], text: &[u8]| {
            let (amount, method) = self.split(name, text)?;
            Some((layout.total(real(amount)?, method), method))
        };
        let larger =
            |one: (f64, Method), other: (f64, Method)| if other.0 > one.0 { other } else { one };
        let none = (0.0, Method::Job);
        let by_option = merge::parse_option("-gpu", self.options, |text| {
            let entries = text.fields(b':').filter_map(|entry| entry.cut(b'='));
            let number = entries.filter(|(name, _)| name.trim_ascii() == b"num").last();
            total(b"ngpus_physical", number.map_or(b"1", |(_, number)| number))
        })?;
        let mut most = by_option.unwrap_or(none);
        for alternatives in usages(part.text) {
            let mut least: Option<(f64, Method)> = None;
            for amounts in &alternatives {
                let mut found = none;
                for (name, text) in amounts_of(gpu_resources(self.names), amounts) {
                    found = larger(
                        found,
                        total(name, text)
                            .ok_or_else(|| Unreadable::spelling_of(&self.entry(name, text)))?,
                    );
                }
                least = least.filter(|least| least.0 <= found.0).or(Some(found));
            }
            most = larger(most, least.unwrap_or(none));
        }
        Ok(most)
    }

    /// Returns the part's reservation of memory in bytes. Of alternatives, it is the smallest.
    fn memory(&self, part: &Part, layout: &Layout) -> Parsed<(f64, Method)> {
        let (unit, mut last) = (conf::rusage_unit(self.options), None);
        for alternatives in usages(part.text) {
            let mut least: Option<(f64, Method)> = None;
            for amounts in &alternatives {
                let mut given = amounts_of(names_or(&self.names.mem, "mem"), amounts);
                let Some((name, text)) = given.next() else { continue };
                let parse = |(amount, method)| Some((numbers::bytes(amount, unit)?, method));
                let found = self.split(name, text).and_then(parse);
                let found = found.ok_or_else(|| no_size(&self.entry(name, text), unit))?;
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

/// Returns the alternatives of each `rusage` section, as `rusage[a=1:b=2 || c=1]` has two.
fn usages(text: &[u8]) -> impl Iterator<Item = Vec<Usage<'_>>> {
    rusage::sections(text).map(|section| {
        let alternatives = text[section].fields(b'|').filter(|it| !it.is_empty());
        alternatives
            .map(|it| {
                rusage::amounts_in(it, 0..it.len())
                    .map(|one| (one.resource, &it[one.range]))
                    .collect()
            })
            .collect()
    })
}

/// Returns the last amount of each of the named resources that has one.
fn amounts_of<'n, 'r>(
    names: impl Iterator<Item = &'n [u8]>,
    usage: &Usage<'r>,
) -> impl Iterator<Item = (&'r [u8], &'r [u8])> {
    names.filter_map(|name| usage.iter().copied().rfind(|(found, _)| *found == name))
}
