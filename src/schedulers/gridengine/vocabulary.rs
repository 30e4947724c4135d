//! What Grid Engine's options and resources mean to a rule.
//!
//! Only the server knows how slots fall on hosts, so a job of several leaves its nodes open. Memory
//! is taken to count for each slot, as it does unless a site says otherwise.

use super::amount::amount;
use super::options;
use crate::base::bytes::Bytes;
use crate::base::units;
use crate::job::{
    Ask, Asks, Change, Force, Size, Spelled, Vocabulary, Whence, Workdir, indices, mail_letters,
    names_or, queues_fact, text_fact, yes_or_no,
};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{DefaultKey, ResourceNames, Takes};

/// No resource of Grid Engine's: `place` shares it out among the slots.
const PER_NODE: &[u8] = b"mem-per-node";

pub struct GridEngine;

impl Vocabulary for GridEngine {
    fn title(&self) -> &'static str {
        "Grid Engine"
    }

    fn dashes(&self) -> &'static str {
        "-"
    }

    fn option(&self, name: &[u8]) -> Option<Takes> {
        let values = options::value_count(&[b"-", name].concat())?;
        Some(if values == 0 { Takes::Nothing } else { Takes::Value })
    }

    fn fact(&self, fact: JobFact, asks: &Asks, _: &ResourceNames) -> Option<FactValue> {
        match fact {
            JobFact::Queue => {
                let lists = ["-q", "q", "qname"].into_iter().filter_map(|key| asks.value(key));
                queues_fact(lists.flat_map(|list| list.split(|byte| b",| ".contains(byte))))
            }
            JobFact::Account | JobFact::Name => text_fact(asks.value(self.sources(fact))),
            JobFact::Time => {
                amount(asks.value("h_rt").or(asks.value("s_rt"))?).map(FactValue::Number)
            }
            JobFact::Array => indices::count(asks.value("-t")?).map(FactValue::Number),
            JobFact::Resource(name) => text_fact(asks.value(name)),
            _ => None,
        }
    }

    fn size(&self, asks: &Asks, names: &ResourceNames) -> Size {
        let strongest = |names: &[_]| {
            let ask = asks.iter().rfind(|ask| names_or(names, "").any(|name| name == ask.key))?;
            amount(&ask.value)
        };
        let (slots, mem_per_cpu) = (slots(asks), strongest(&names.mem));
        let gpus = strongest(&names.gpus).unwrap_or(0.0);
        Size {
            tasks: slots,
            cpus: slots,
            gpus,
            is_open: slots > 1.0,
            mem_per_cpu,
            ..Size::default()
        }
    }

    fn workdir<'a>(&self, asks: &'a Asks) -> Workdir<'a> {
        asks.strongest("-cwd -wd")
            .map_or(Workdir::FromHome(b""), |ask| Workdir::FromCurrent(&ask.value))
    }

    fn sources(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q q qname",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "h_rt s_rt",
            JobFact::Array => "-t",
            JobFact::Workdir => "-cwd -wd",
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode | JobFact::CpusPerGpu => "-pe",
            _ => "",
        }
    }

    fn needs_resource_names(&self) -> bool {
        true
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
            DefaultKey::Time if value == b"unlimited" => Spelled::new("h_rt", "INFINITY"),
            DefaultKey::Time => {
                let seconds = units::duration(value).or(units::decimal(value));
                Spelled::new(
                    "h_rt",
                    units::clock(
                        seconds.ok_or("seconds, hours:minutes:seconds, or a time such as 90m")?,
                    ),
                )
            }
            DefaultKey::Mem | DefaultKey::MemPerCpu => {
                let name =
                    names.mem.first().ok_or("resource_names.mem too, such as \"h_vmem\"")?.bytes();
                let bytes = amount(value).or(units::size(value)).ok_or("a size such as 4G")?;
                Spelled::new(
                    if key == DefaultKey::Mem { PER_NODE } else { name },
                    units::whole_size(bytes),
                )
            }
            DefaultKey::Requeue => Spelled::new("-r", yes_or_no(value)),
            DefaultKey::MailType => Spelled::new("-m", mail_letters(value)?),
            DefaultKey::MailUser => Spelled::new("-M", value),
            DefaultKey::Qos | DefaultKey::Wckey | DefaultKey::Comment => return Ok(None),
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

    fn beaten_by<'a>(&self, key: &[u8], asks: &'a Asks, names: &ResourceNames) -> Option<&'a Ask> {
        // Each list has one resource's names.
        let same = [&names.mem, &names.gpus].into_iter().enumerate().find_map(|(place, names)| {
            let has = |key: &[u8]| names.iter().any(|name| name.bytes() == key);
            asks.iter().rfind(|ask| has(&ask.key) && (has(key) || key == PER_NODE && place == 0))
        });
        asks.get(key).or(asks.strongest(self.rivals(key))).or(same)
    }

    fn place(
        &self,
        wanted: &Spelled,
        asks: &Asks,
        names: &ResourceNames,
    ) -> Result<Vec<Change>, String> {
        let is_in_file = asks
            .get("-q")
            .is_some_and(|ask| ask.from == Whence::Elsewhere(options::IN_OPTIONS_FILE));
        if wanted.key == b"-q" && (asks.strongest("q qname").is_some() || is_in_file) {
            return Err(
                "Grid Engine would keep the queue of -l q=, or of a -@ file, beside it".into()
            );
        }
        let placed = match names.mem.first() {
            Some(name) if wanted.key == PER_NODE => {
                let each = amount(&wanted.value).unwrap_or(0.0) / slots(asks);
                Spelled::new(name.bytes(), units::whole_size(each))
            }
            _ => wanted.clone(),
        };
        Ok(vec![placed.into()])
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

    fn secret_keys(&self) -> &'static str {
        "-v -adds -mods"
    }
}

/// The least of `-pe NAME 4`, `2-8`, `-8` or `2,4`.
fn slots(asks: &Asks) -> f64 {
    let ranges = asks
        .value("-pe")
        .and_then(|value| value.words().last())
        .into_iter()
        .flat_map(|it| it.fields(b','));
    let least =
        ranges.map(|range| range.fields(b'-').next().and_then(units::decimal).unwrap_or(1.0));
    least.reduce(f64::min).unwrap_or(1.0).max(1.0)
}
