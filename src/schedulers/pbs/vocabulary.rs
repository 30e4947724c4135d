//! What the options and resources of a PBS-like qsub mean to a rule.

use super::qsub::Dialect;
use super::size::{self, chunks};
use crate::base::bytes::{Bytes, Word};
use crate::base::units;
use crate::job::{
    Ask, Asks, Change, Force, Size, Spelled, Vocabulary, Workdir, indices, mail_letters, names_or,
    queues_fact, text_fact, yes_or_no,
};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{DefaultKey, ResourceNames, Takes};

/// All that says how large a job is. Any two of them conflict, or change each other's meaning.
const SIZE_KEYS: &str = "select nodes ncpus mpiprocs ngpus procs gpus -L";
const MEMORY_KEYS: &str = "mem pmem vmem pvmem -L";
/// The resources that must stand in the chunks, if there is a `select`.
const OF_CHUNK: &str = "ncpus mpiprocs ompthreads ngpus mem vmem arch host";
/// No resource of PBS's: `place` turns it into `mem`.
const PER_CPU: &[u8] = b"pmem";

impl Vocabulary for Dialect {
    fn title(&self) -> &'static str {
        if self.has_chunks { "PBS" } else { "TORQUE" }
    }

    fn dashes(&self) -> &'static str {
        "-"
    }

    fn option(&self, name: &[u8]) -> Option<Takes> {
        let place = self.letters.iter().position(|&letter| name == [letter] && letter != b':')?;
        Some(if self.letters.get(place + 1) == Some(&b':') { Takes::Value } else { Takes::Nothing })
    }

    fn fact(&self, fact: JobFact, asks: &Asks, _: &ResourceNames) -> Option<FactValue> {
        match fact {
            JobFact::Queue => queues_fact(asks.value("-q").into_iter()),
            JobFact::Account | JobFact::Name => text_fact(asks.value(self.sources(fact))),
            JobFact::Time => {
                time(asks.value("walltime").or(asks.value("max_walltime"))?).map(FactValue::Number)
            }
            JobFact::Array => indices::count(asks.value(self.array_option)?).map(FactValue::Number),
            JobFact::Resource(name) => {
                let in_chunk =
                    || chunks(asks.value("select")?).find_map(|chunk| chunk.value(name.as_bytes()));
                text_fact(asks.value(self.resource_key(name.as_bytes())).or_else(in_chunk))
            }
            _ => None,
        }
    }

    fn size(&self, asks: &Asks, names: &ResourceNames) -> Size {
        (self.size)(asks, names)
    }

    fn workdir<'a>(&self, asks: &'a Asks) -> Workdir<'a> {
        asks.value("-d").map_or(Workdir::FromHome(b""), Workdir::FromCurrent)
    }

    fn sources(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "walltime max_walltime",
            JobFact::Array => self.array_option,
            JobFact::Workdir => "-d",
            JobFact::Mem | JobFact::MemPerCpu => "select mem pmem -L",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            _ => SIZE_KEYS,
        }
    }

    fn spell(
        &self,
        key: DefaultKey,
        value: &[u8],
        names: &ResourceNames,
    ) -> Result<Option<Spelled>, &'static str> {
        Ok(Some(match key {
            DefaultKey::Queue | DefaultKey::Partition => Spelled::new("-q", value),
            DefaultKey::Account => Spelled::new("-A", value),
            DefaultKey::Name => Spelled::new("-N", value),
            DefaultKey::Time if value.fields(b':').count() <= 3 && time(value).is_some() => {
                Spelled::new("walltime", value)
            }
            DefaultKey::Time => {
                let seconds = units::duration(value)
                    .ok_or("[[hours:]minutes:]seconds, or a time such as 90m")?;
                Spelled::new("walltime", units::clock(seconds))
            }
            DefaultKey::Mem | DefaultKey::MemPerCpu => {
                let bytes =
                    size::bytes(value).or(units::size(value)).ok_or("a size such as 4gb")?;
                let name = if key == DefaultKey::Mem { memory_name(names) } else { PER_CPU };
                Spelled::new(name, spelled_size(bytes))
            }
            DefaultKey::Requeue => Spelled::new("-r", yes_or_no(value)),
            DefaultKey::MailType => Spelled::new("-m", mail_letters(value)?),
            DefaultKey::MailUser => Spelled::new("-M", value),
            DefaultKey::Qos | DefaultKey::Wckey | DefaultKey::Comment => return Ok(None),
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

    fn beaten_by<'a>(&self, key: &[u8], asks: &'a Asks, names: &ResourceNames) -> Option<&'a Ask> {
        let name = if key == PER_CPU { memory_name(names) } else { key };
        let has_it = |list: &&Ask| chunks(&list.value).any(|chunk| chunk.value(name).is_some());
        let in_chunk = asks.strongest("select nodes").filter(has_it);
        asks.get(self.resource_key(name)).or(asks.strongest(self.rivals(key))).or(in_chunk)
    }

    fn place(
        &self,
        wanted: &Spelled,
        asks: &Asks,
        names: &ResourceNames,
    ) -> Result<Vec<Change>, String> {
        let Spelled { key, value } = wanted;
        let is_memory = key == memory_name(names) || key == PER_CPU;
        let Size { nodes, cpus, .. } = self.size(asks, names);
        let times =
            |factor: f64| size::bytes(value).map_or(value.clone(), |it| spelled_size(it * factor));
        let placed = match asks.value("select").filter(|_| self.has_chunks) {
            Some(list) if is_memory || key.is_one_of(OF_CHUNK) => {
                let edited = chunks(list).map(|chunk| match key.as_slice() {
                    PER_CPU => {
                        chunk.with(memory_name(names), &times(chunk.number("ncpus").unwrap_or(1.0)))
                    }
                    _ => chunk.with(key, value),
                });
                Spelled::new("select", edited.collect::<Vec<_>>().join(&b'+'))
            }
            // Outside a chunk, memory is a total for the job.
            _ if key == PER_CPU && self.has_chunks => Spelled::new(memory_name(names), times(cpus)),
            _ if is_memory && key != PER_CPU => Spelled::new(key.clone(), times(nodes)),
            _ if key.starts_with(b"-") => wanted.clone(),
            _ => Spelled::new(self.resource_key(key), value.clone()),
        };
        let excluding = match key.as_slice() {
            _ if is_memory => "-L",
            b"select" | b"nodes" | b"ncpus" | b"procs" => self.rivals(key),
            _ => "",
        };
        match asks.iter().find(|ask| ask.key != placed.key && ask.key.is_one_of(excluding)) {
            Some(other) => Err(format!("qsub rejects it beside {}", other.key.escape_ascii())),
            None => Ok(vec![placed.into()]),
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

    fn secret_keys(&self) -> &'static str {
        "-v"
    }
}

/// In seconds: `[[[days:]hours:]minutes:]seconds`, where only TORQUE takes the days.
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
