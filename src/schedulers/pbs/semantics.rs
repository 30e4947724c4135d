//! What the options and resources of the qsub of PBS or TORQUE mean to the evaluator.

use std::rc::Rc;

use super::dialect::Dialect;
use super::size::{self, chunks};
use super::variables::PbsVariableList;
use super::{resources, write};
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::units;
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, Semantics, Size, Translated, ValueSource, Workdir, indices, mail_letters,
    names_or, parse_value, queue_names, yes_or_no,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

/// The keys that give a job's size. Any two of them conflict, or change each other's meaning.
const SIZE_KEYS: &str = "select nodes ncpus mpiprocs ngpus procs gpus -L";
const MEMORY_KEYS: &str = "mem pmem vmem pvmem -L";
/// The resources that must be inside the chunks if the job has a `select`.
const OF_CHUNK: &str = "ncpus mpiprocs ompthreads ngpus mem vmem arch host";
/// The key for memory per CPU. TORQUE has this resource, but for PBS `changes_for` converts it into
/// `mem`.
const PER_CPU: &[u8] = b"pmem";

impl Semantics for Dialect {
    fn title(&self) -> &'static str {
        if self.has_chunks { "PBS" } else { "TORQUE" }
    }

    /// The command line beats the directives.
    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        let mut merged = options_of(request.in_files[0].iter());
        merged.extend(options_of(request.segments[0].iter()).iter_rc().cloned());
        for resource in resources::sent(self, request) {
            let key = self.resource_key(&resource.key);
            merged.put(JobOption { key, ..JobOption::clone(&resource) });
        }
        vec![merged]
    }

    fn option_takes(&self, name: &[u8]) -> Option<Takes> {
        let place = self.letters.iter().position(|&letter| name == [letter] && letter != b':')?;
        Some(if self.letters.get(place + 1) == Some(&b':') { Takes::Value } else { Takes::Nothing })
    }

    fn secret_keys(&self) -> &'static str {
        "-v"
    }

    fn export_key(&self) -> &'static str {
        "-v"
    }

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>> {
        queue_names(options.value("-q").into_iter())
    }

    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("-N")
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("walltime").or(options.get("max_walltime")), time)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get(self.array_option), indices::count)
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        let in_chunk = || chunks(options.value("select")?).find_map(|chunk| chunk.value(name));
        options.value(self.resource_key(name)).or_else(in_chunk).map(<[u8]>::to_vec)
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        (self.size)(options, names)
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        options.value("-d").map_or(Workdir::FromHome(b""), Workdir::FromCurrent)
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::MaxNodes => self.keys_behind(JobFact::Nodes),
            JobFact::GpusPerNode | JobFact::GpuType => self.keys_behind(JobFact::Gpus),
            JobFact::MemTotal => self.keys_behind(JobFact::Mem),
            JobFact::Exclusive | JobFact::ScriptArgs | JobFact::ScriptLine => "",
            JobFact::Queue => "-q",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "walltime max_walltime",
            JobFact::Array => self.array_option,
            JobFact::Workdir => "-d",
            JobFact::Mem | JobFact::MemPerCpu => "select mem pmem -L",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            JobFact::Nodes | JobFact::Tasks | JobFact::Cpus | JobFact::Gpus => SIZE_KEYS,
            JobFact::CpusPerNode | JobFact::CpusPerGpu => SIZE_KEYS,
        }
    }

    fn how_to_name_nodes(&self) -> &'static str {
        if self.has_chunks { "select=N" } else { "nodes=N:ppn=P" }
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
            NamedKey::Time if value.fields(b':').count() <= 3 && time(value).is_some() => {
                Translated::new("walltime", value)
            }
            NamedKey::Time => {
                let seconds = units::duration(value)
                    .ok_or("[[hours:]minutes:]seconds, or a time such as 90m")?;
                Translated::new("walltime", units::clock(seconds))
            }
            NamedKey::Mem | NamedKey::MemPerCpu => {
                let bytes =
                    size::bytes(value).or(units::size(value)).ok_or("a size such as 4gb")?;
                let name = if key == NamedKey::Mem { memory_name(names) } else { PER_CPU };
                Translated::new(name, spelled_size(bytes))
            }
            NamedKey::Requeue => Translated::new("-r", yes_or_no(value)),
            NamedKey::MailType => Translated::new("-m", mail_letters(value)?),
            NamedKey::MailUser => Translated::new("-M", value),
            NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment => return Ok(None),
        }))
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        match key {
            b"walltime" => "min_walltime max_walltime",
            b"mem" | b"pmem" => MEMORY_KEYS,
            b"select" if self.has_chunks => "nodes ncpus mpiprocs ngpus mem vmem",
            b"nodes" | b"procs" => SIZE_KEYS,
            b"ncpus" => "nodes procs -L",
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
        let name = if key == PER_CPU { memory_name(names) } else { key };
        let has_it =
            |list: &&JobOption| chunks(&list.value).any(|chunk| chunk.value(name).is_some());
        let in_chunk = options.strongest("select nodes").filter(has_it);
        options.get(self.resource_key(name)).or(options.strongest(self.rivals(key))).or(in_chunk)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        _: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        let Translated { key, value } = wanted;
        let is_memory = key == memory_name(names) || key == PER_CPU;
        let Size { nodes, cpus, .. } = self.size(options, names);
        let times =
            |factor: f64| size::bytes(value).map_or(value.clone(), |it| spelled_size(it * factor));
        let change = match options.value("select").filter(|_| self.has_chunks) {
            Some(list) if is_memory || key.is_one_of(OF_CHUNK) => {
                let edited = chunks(list).map(|chunk| match key.as_slice() {
                    PER_CPU => {
                        chunk.with(memory_name(names), &times(chunk.number("ncpus").unwrap_or(1.0)))
                    }
                    _ => chunk.with(key, value),
                });
                Translated::new("select", edited.collect::<Vec<_>>().join(&b'+'))
            }
            // Outside a chunk, memory is a total for the job.
            _ if key == PER_CPU && self.has_chunks => {
                Translated::new(memory_name(names), times(cpus))
            }
            _ if is_memory && key != PER_CPU => Translated::new(key.clone(), times(nodes)),
            _ if key.starts_with(b"-") => wanted.clone(),
            _ => Translated::new(self.resource_key(key), value.clone()),
        };
        let excluding = match key.as_slice() {
            _ if is_memory => "-L",
            b"select" | b"nodes" | b"ncpus" | b"procs" => self.rivals(key),
            _ => "",
        };
        let excludes = |it: &&JobOption| it.key != change.key && it.key.is_one_of(excluding);
        match options.iter().find(excludes) {
            Some(other) => Err(format!("qsub rejects it beside {}", other.key.escape_ascii())),
            None => Ok(vec![change.into()]),
        }
    }

    fn objection(&self, key: &[u8], _: Force) -> Option<&'static str> {
        match key {
            b"-l" => Some("use resource.NAME"),
            b"-v" => Some("use `forward`"),
            b"-C" | b"-I" => Some("it changes how the request is read; use `args`"),
            _ => None,
        }
    }

    /// A directive's count is repeated on the command line even if it is large enough already.
    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    ) {
        for license in licenses {
            let requested = options.get(self.resource_key(&license.name));
            let Some(count) = requested.map_or(Some(0.0), |it| resources::amount(&it.value)) else {
                // The value is not a number, which is left for the server to reject.
                let value = requested.map_or(&b""[..], |option| &option.value);
                decision.explain_license(license, requested, &assignment(&license.name, value));
                continue;
            };
            if let Some(amount) = decision.license_amount(license, requested, count as u64) {
                decision.explain_license(license, requested, &assignment(&license.name, &amount));
                decision.set(0, &license.name, amount, ValueSource::Licenses);
            }
        }
    }

    fn exports(&self, _: &Request, merged: &[JobOptions]) -> Exports {
        let mut exports = Exports::default();
        self.variable_list(&merged[0]).add_to(&mut exports);
        if merged[0].get("-V").is_some() {
            // The client's variables come after the list's, and so win (OpenPBS's `set_job_env`,
            // and TORQUE's `add_variable_list`).
            exports.add_all_on_top();
        }
        exports
    }

    /// A `-v` on the command line hides the script's, so the change holds the whole list.
    fn forward<'p>(
        &self,
        forwarding: &Forwarding<'p>,
        _: &Request,
        merged: &[JobOptions],
        decision: &mut Decision<'p>,
    ) {
        let variables = self.variable_list(&merged[0]);
        match variables.merged(forwarding) {
            Ok(list) if list == variables.text => {}
            Ok(list) => decision.set(0, b"-v", list, ValueSource::Forward),
            Err(conflict) => decision.conflicts.push(conflict),
        }
        forwarding.explain("-v", &mut decision.reasons);
    }

    fn write(&self, changes: &[Vec<Change>], request: &mut Request) {
        write::write(self, &changes[0], request);
    }
}

impl Dialect {
    fn variable_list<'o>(&self, options: &'o JobOptions) -> PbsVariableList<'o> {
        PbsVariableList { text: options.value("-v").unwrap_or_default(), syntax: self.list_syntax }
    }
}

/// Merges the options of one source, leaving out its resources. Repetitions of `-W` and of `-L`
/// accumulate. For any other option, the last value wins.
fn options_of<'o>(source: impl Iterator<Item = &'o Rc<JobOption>>) -> JobOptions {
    let mut options = JobOptions::default();
    for option in source.filter(|option| !option.is_resource() && option.key != b"-l") {
        match (option.key.as_slice(), options.value(&option.key)) {
            (b"-W", Some(_)) => options.accumulate(option, b','),
            (b"-L", Some(_)) => options.accumulate(option, b'+'),
            _ => options.put(option.clone()),
        }
    }
    options
}

/// Parses `[[[days:]hours:]minutes:]seconds` into seconds. Only TORQUE accepts the days.
fn time(text: &[u8]) -> Option<f64> {
    let (days, clock) =
        if text.fields(b':').count() == 4 { text.cut(b':')? } else { (&b"0"[..], text) };
    Some(units::decimal(days)? * 86_400.0 + units::in_sixties(clock)?.round())
}

fn memory_name<'n>(names: &'n ResourceNames) -> &'n [u8] {
    names_or(&names.mem, "mem").next().unwrap_or_default()
}

fn spelled_size(bytes: f64) -> Word {
    (units::whole_size(bytes).to_lowercase() + "b").into_bytes()
}
