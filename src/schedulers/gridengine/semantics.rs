//! What Grid Engine's options and resources mean to the evaluator.
//!
//! Only the server knows how slots are distributed over hosts, so a job with several slots has an
//! open number of nodes. Memory is assumed to be per slot, as it is unless a site configures it
//! otherwise.

use super::amount::amount;
use super::merge::Merger;
use super::{additions, options, write};
use crate::base::bytes::{Bytes, Word};
use crate::base::units;
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, Semantics, Size, Translated, ValueSource, Workdir, indices, mail_letters,
    names_or, parse_value, queue_names, yes_or_no,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

/// The key for a size of memory per node. Grid Engine has no such resource, so `changes_for`
/// divides the size among the slots.
const PER_NODE: &[u8] = b"mem-per-node";

/// The kinds of Grid Engine command that create a job.
///
/// Each `Launcher` in `mod.rs` holds one as its grammar. It implements `JobGrammar` in `parse.rs`,
/// and `Semantics` here.
#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    /// qsub.
    Batch,
    /// qrsh, qsh and qlogin.
    Interactive,
}

impl Client {
    /// Whether the call opens a login session, which an interactive client does without a command.
    pub fn opens_login(self, request: &Request) -> bool {
        let operands = request.segments[0].rest.first();
        self == Self::Interactive && operands.is_none_or(|operands| operands.words[0] == b"--")
    }
}

impl Semantics for Client {
    fn title(&self) -> &'static str {
        "Grid Engine"
    }

    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        vec![Merger::of(request).options]
    }

    fn option_takes(&self, name: &[u8]) -> Option<Takes> {
        let values = options::value_count(&self.option_key(name))?;
        Some(if values == 0 { Takes::Nothing } else { Takes::Value })
    }

    fn secret_keys(&self) -> &'static str {
        "-v -adds -mods"
    }

    fn export_key(&self) -> &'static str {
        "-v"
    }

    fn is_modifier(&self, key: &[u8]) -> bool {
        key == b"-hard"
    }

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>> {
        let lists = ["-q", "q", "qname"].into_iter().filter_map(|key| options.value(key));
        queue_names(lists.flat_map(|list| list.split(|byte| b",| ".contains(byte))))
    }

    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("-N")
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("h_rt").or(options.get("s_rt")), amount)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("-t"), indices::count)
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        options.value(name).map(<[u8]>::to_vec)
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        let strongest = |names: &[_]| {
            let is_named = |it: &&JobOption| names_or(names, "").any(|name| name == it.key);
            amount(&options.iter().rfind(is_named)?.value)
        };
        let (slots, mem_per_cpu) = (slots(options), strongest(&names.mem));
        let gpus = strongest(&names.gpus).unwrap_or(0.0);
        Size { tasks: slots, cpus: slots, gpus, most_nodes: slots, mem_per_cpu, ..Size::default() }
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        options
            .strongest("-cwd -wd")
            .map_or(Workdir::FromHome(b""), |option| Workdir::FromCurrent(&option.value))
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::MaxNodes => self.keys_behind(JobFact::Nodes),
            JobFact::GpusPerNode | JobFact::GpuType => self.keys_behind(JobFact::Gpus),
            JobFact::MemTotal => self.keys_behind(JobFact::Mem),
            JobFact::Exclusive | JobFact::ScriptArgs | JobFact::ScriptLine => "",
            JobFact::Queue => "-q q qname",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "h_rt s_rt",
            JobFact::Array => "-t",
            JobFact::Workdir => "-cwd -wd",
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode | JobFact::CpusPerGpu => "-pe",
            JobFact::Qos | JobFact::Interactive | JobFact::Nodes => "",
            // The keys of these facts come from the test itself, or from `resource_names`.
            JobFact::Gpus | JobFact::Mem | JobFact::MemPerCpu => "",
            JobFact::Option(_) | JobFact::Resource(_) => "",
        }
    }

    fn needs_resource_names(&self) -> bool {
        true
    }

    fn how_to_name_nodes(&self) -> &'static str {
        "a parallel environment that spreads its slots"
    }

    fn measure_of(&self, _: JobFact, _: &ResourceNames) -> Option<Measure> {
        None
    }

    fn parse_quantity(&self, _: JobFact, _: Measure, _: &[u8], _: &JobOptions) -> Option<f64> {
        None
    }

    fn translate(
        &self,
        key: NamedKey,
        value: &[u8],
        names: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str> {
        Ok(Some(match key {
            NamedKey::Queue | NamedKey::Partition => Translated::new("-q", value),
            NamedKey::Account => Translated::new("-A", value),
            NamedKey::Name => Translated::new("-N", value),
            NamedKey::Time if value == b"unlimited" => Translated::new("h_rt", "INFINITY"),
            NamedKey::Time => {
                let seconds = units::duration(value).or(units::decimal(value));
                let expected = "seconds, hours:minutes:seconds, or a time such as 90m";
                Translated::new("h_rt", units::clock(seconds.ok_or(expected)?))
            }
            NamedKey::Mem | NamedKey::MemPerCpu => {
                let name =
                    names.mem.first().ok_or("resource_names.mem too, such as \"h_vmem\"")?.bytes();
                let bytes = amount(value).or(units::size(value)).ok_or("a size such as 4G")?;
                let name = if key == NamedKey::Mem { PER_NODE } else { name };
                Translated::new(name, units::whole_size(bytes))
            }
            NamedKey::Requeue => Translated::new("-r", yes_or_no(value)),
            NamedKey::MailType => Translated::new("-m", mail_letters(value)?),
            NamedKey::MailUser => Translated::new("-M", value),
            NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment => return Ok(None),
        }))
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        match key {
            b"-q" => "q qname -ar -masterq",
            b"h_rt" => "s_rt -ar",
            b"-cwd" | b"-wd" => "-cwd -wd",
            _ => "",
        }
    }

    fn beaten_by<'a>(
        &self,
        wanted: &Translated,
        options: &'a JobOptions,
        names: &ResourceNames,
    ) -> Option<&'a JobOption> {
        let key = wanted.key.as_slice();
        // The names in one list of `resource_names` all mean the same resource, so a request under
        // any of them beats a default for another.
        let same = [&names.mem, &names.gpus].into_iter().enumerate().find_map(|(place, names)| {
            let has = |key: &[u8]| names.iter().any(|name| name.bytes() == key);
            options
                .iter()
                .rfind(|option| has(&option.key) && (has(key) || key == PER_NODE && place == 0))
        });
        options.get(key).or(options.strongest(self.rivals(key))).or(same)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        _: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        let source = options.get("-q").map(|option| &option.source);
        let is_in_file = matches!(source, Some(ValueSource::OptionsFile(_)));
        if wanted.key == b"-q" && (options.strongest("q qname").is_some() || is_in_file) {
            return Err(
                "Grid Engine would keep the queue of -l q=, or of a -@ file, beside it".into()
            );
        }
        let change = match names.mem.first() {
            Some(name) if wanted.key == PER_NODE => {
                let each = amount(&wanted.value).unwrap_or(0.0) / slots(options);
                Translated::new(name.bytes(), units::whole_size(each))
            }
            _ => wanted.clone(),
        };
        Ok(vec![change.into()])
    }

    fn objection(&self, key: &[u8], _: Force) -> Option<&'static str> {
        match key {
            b"-l" => Some("use resource.NAME"),
            b"-v" => Some("use `forward`"),
            _ if key.is_one_of("-@ -b -C -clear -hard -soft") => {
                Some("it changes how the request is read; use `args`")
            }
            _ => None,
        }
    }

    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    ) {
        additions::add_licenses(licenses, options, decision);
    }

    fn exports(&self, request: &Request, merged: &[JobOptions]) -> Exports {
        let mut exports = Exports::default();
        Merger::of(request).variables().iter().for_each(|item| exports.add(item));
        if merged[0].get("-V").is_some() {
            exports.add_all_on_top();
        }
        exports
    }

    fn forward<'p>(
        &self,
        forwarding: &Forwarding<'p>,
        request: &Request,
        _: &[JobOptions],
        decision: &mut Decision<'p>,
    ) {
        // A login session takes no variables.
        if !self.opens_login(request) {
            additions::forward(forwarding, &Merger::of(request).variables(), decision);
        }
    }

    fn write(&self, changes: &[Vec<Change>], request: &mut Request) {
        write::write(&changes[0], &mut request.segments[0]);
    }
}

/// Returns the fewest slots that `-pe NAME RANGE` allows, for a range such as `4`, `2-8`, `-8` or
/// `2,4`. A job without `-pe` has one slot.
fn slots(options: &JobOptions) -> f64 {
    let list = options.value("-pe").and_then(|value| value.words().last());
    let ranges = list.into_iter().flat_map(|list| list.fields(b','));
    let least =
        ranges.map(|range| range.fields(b'-').next().and_then(units::decimal).unwrap_or(1.0));
    least.reduce(f64::min).unwrap_or(1.0).max(1.0)
}
