//! What bsub's options and the entries of its `rusage` mean to a rule.

use super::options;
use crate::base::bytes::{Bytes, Word};
use crate::base::units::{self, KIB, MIB};
use crate::job::{
    Ask, Asks, Change, Force, SWITCH_ON, Size, Spelled, Vocabulary, Workdir, indices, names_or,
    queues_fact, text_fact,
};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{DefaultKey, ResourceNames, Takes};

/// The setting of lsf.conf that says what a bare size means. The reading keeps it among the asks.
pub const UNIT_SETTING: &str = "LSF_UNIT_FOR_LIMITS";
/// Not LSF's own: `place` turns these into `mem`, in the site's unit.
const PER_NODE: &[u8] = b"mem-per-node";
const PER_CPU: &[u8] = b"mem-per-cpu";

pub struct Lsf;

impl Vocabulary for Lsf {
    fn title(&self) -> &'static str {
        "LSF"
    }

    fn dashes(&self) -> &'static str {
        "-"
    }

    fn option(&self, name: &[u8]) -> Option<Takes> {
        options::takes(&[b"-", name].concat())
    }

    fn fact(&self, fact: JobFact, asks: &Asks, _: &ResourceNames) -> Option<FactValue> {
        let name_and_array = asks.value("-J").map(|name| name.cut(b'[').unwrap_or((name, b"")));
        match fact {
            JobFact::Queue => queues_fact(asks.value("-q")?.words()),
            JobFact::Account => text_fact(asks.value("-P")),
            JobFact::Name => {
                text_fact(name_and_array.map(|(name, _)| name).filter(|name| !name.is_empty()))
            }
            JobFact::Array => indices::count(name_and_array?.1.cut(b']')?.0).map(FactValue::Number),
            JobFact::Time => time(asks.value("-W")?).map(FactValue::Number),
            JobFact::Resource(UNIT_SETTING) => None,
            JobFact::Resource(name) => text_fact(asks.value(name)?.fields(b'/').next()),
            _ => None,
        }
    }

    fn size(&self, asks: &Asks, names: &ResourceNames) -> Size {
        let in_requirement = |word: &str| {
            let requirement = asks.value("-R")?;
            Some(
                units::split_number(
                    &requirement[requirement.find(word.as_bytes())? + word.len()..],
                )?
                .0,
            )
        };
        let tasks = asks
            .value("-n")
            .and_then(|range| units::decimal(range.fields(b',').next()?.trim_ascii()));
        let tasks = tasks.unwrap_or(1.0).max(1.0);
        let by_tile =
            in_requirement("ptile=").filter(|&each| each > 0.0).map(|each| (tasks / each).ceil());
        let given_nodes =
            asks.value("-nnodes").and_then(units::decimal).or(in_requirement("hosts=")).or(by_tile);
        let nodes = given_nodes.unwrap_or(1.0).max(1.0);
        let cpus = tasks * in_requirement("affinity[core(").unwrap_or(1.0);
        let mut size = Size {
            nodes,
            tasks,
            cpus,
            is_open: given_nodes.is_none() && tasks > 1.0,
            ..Size::default()
        };

        let reserved_gpus =
            names_or(&names.gpus, "ngpus_physical").find_map(|name| asks.value(name));
        let by_option = asks
            .value("-gpu")
            .map(|text| text.fields(b':').find_map(|it| it.strip_prefix(b"num=")).unwrap_or(b"1"));
        if let Some((count, method)) = by_option.or(reserved_gpus).and_then(units::split_number) {
            size.gpus = count * if method == b"/task" { tasks } else { nodes };
        }
        let reserved = names_or(&names.mem, "mem").find_map(|name| asks.value(name));
        if let Some((amount, method)) =
            reserved.map(|text| text.cut(b'/').unwrap_or((text, b"host")))
        {
            let bytes = bytes(amount, unit(asks).unwrap_or(MIB));
            match method {
                b"task" => size.mem_per_cpu = bytes.map(|it| it * tasks / cpus),
                b"job" => size.mem = bytes.map(|it| (it / nodes).ceil()),
                _ => size.mem = bytes,
            }
        } else if let Some(limit) = asks.value("-M") {
            size.mem = bytes(limit.strip_suffix(b"!").unwrap_or(limit), unit(asks).unwrap_or(KIB));
        }
        size
    }

    fn workdir<'a>(&self, asks: &'a Asks) -> Workdir<'a> {
        Workdir::FromCurrent(asks.value("-cwd").unwrap_or_default())
    }

    fn sources(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q",
            JobFact::Account => "-P",
            JobFact::Name | JobFact::Array => "-J",
            JobFact::Time => "-W",
            JobFact::Workdir => "-cwd",
            JobFact::Gpus => "-gpu ngpus_physical",
            JobFact::Mem | JobFact::MemPerCpu => "mem -M",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            _ => "-n -nnodes -R",
        }
    }

    fn spell(
        &self,
        key: DefaultKey,
        value: &[u8],
        _: &ResourceNames,
    ) -> Result<Option<Spelled>, &'static str> {
        Ok(Some(match key {
            DefaultKey::Queue | DefaultKey::Partition => Spelled::new("-q", value),
            DefaultKey::Account => Spelled::new("-P", value),
            DefaultKey::Name => Spelled::new("-J", value),
            DefaultKey::Time if time(value).is_some() => Spelled::new("-W", value),
            DefaultKey::Time => {
                let minutes = (units::duration(value)
                    .ok_or("[hours:]minutes, or a time such as 90m")?
                    / 60.0)
                    .ceil() as u64;
                Spelled::new("-W", format!("{}:{:02}", minutes / 60, minutes % 60))
            }
            DefaultKey::Mem | DefaultKey::MemPerCpu => {
                bytes(value, MIB).ok_or("a size such as 4G")?;
                Spelled::new(if key == DefaultKey::Mem { PER_NODE } else { PER_CPU }, value)
            }
            DefaultKey::Requeue => Spelled::new(if value == SWITCH_ON { "-r" } else { "-rn" }, ""),
            DefaultKey::MailUser => Spelled::new("-u", value),
            DefaultKey::Qos | DefaultKey::Wckey | DefaultKey::Comment | DefaultKey::MailType => {
                return Ok(None);
            }
        }))
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        match key {
            PER_NODE | PER_CPU | b"mem" | b"-M" => "mem -M mem-per-node mem-per-cpu",
            b"-r" | b"-rn" => "-r -rn",
            b"-gpu" | b"ngpus_physical" => "-gpu ngpus_physical",
            b"-o" | b"-oo" => "-o -oo",
            b"-e" | b"-eo" => "-e -eo",
            _ => "",
        }
    }

    fn beaten_by<'a>(&self, key: &[u8], asks: &'a Asks, names: &ResourceNames) -> Option<&'a Ask> {
        let is_memory = key == PER_NODE || key == PER_CPU;
        let by_name =
            names.mem.iter().find_map(|name| asks.get(name.bytes())).filter(|_| is_memory);
        asks.get(key).or(asks.strongest(self.rivals(key))).or(by_name)
    }

    fn place(
        &self,
        wanted: &Spelled,
        asks: &Asks,
        names: &ResourceNames,
    ) -> Result<Vec<Change>, String> {
        let Spelled { key, value } = wanted;
        let in_unit = |factor: f64| -> Word {
            let unit = unit(asks).unwrap_or(MIB);
            (bytes(value, unit).unwrap_or(0.0) * factor / unit).ceil().to_string().into_bytes()
        };
        let memory = names_or(&names.mem, "mem").next().unwrap_or_default();
        let placed = match (key.as_slice(), self.size(asks, names)) {
            (PER_NODE, _) => Spelled::new(memory, in_unit(1.0)),
            (PER_CPU, Size { is_open: true, .. }) => {
                Spelled::new(memory, [in_unit(1.0), "/task".into()].concat())
            }
            (PER_CPU, Size { cpus, nodes, .. }) => {
                Spelled::new(memory, in_unit((cpus / nodes).ceil()))
            }
            // The name also holds the array, which must stay.
            (b"-J", _) => {
                let array = asks.value("-J").and_then(|own| Some(&own[own.find(b"[")?..]));
                Spelled::new("-J", [value, array.unwrap_or_default()].concat())
            }
            _ => wanted.clone(),
        };
        let is_opposite =
            |ask: &&Ask| ask.key != *key && key.starts_with(b"-r") && ask.key.is_one_of("-r -rn");
        match asks.iter().find(is_opposite) {
            Some(other) => {
                Err(format!("bsub has no way to take {} back", other.key.escape_ascii()))
            }
            None => Ok(vec![placed.into()]),
        }
    }

    fn objection(&self, key: &[u8], force: Force) -> Option<&'static str> {
        match key {
            b"-R" => Some("use resource.NAME, which joins the user's requirement"),
            b"-env" => Some("use `forward`"),
            b"-n" | b"-nnodes" if force == Force::Default => {
                Some("it would change what users ask for; remove it")
            }
            _ => None,
        }
    }

    fn secret_keys(&self) -> &'static str {
        "-env -E -Ep"
    }
}

/// In seconds, of `[hours:]minutes[/host]`.
fn time(text: &[u8]) -> Option<f64> {
    let clock = text.fields(b'/').next().filter(|clock| clock.fields(b':').count() <= 2)?;
    Some(units::in_sixties(clock)? * 60.0)
}

fn unit(asks: &Asks) -> Option<f64> {
    units::size_unit(asks.value(UNIT_SETTING)?)
}

fn bytes(text: &[u8], unit: f64) -> Option<f64> {
    units::decimal(text).map(|number| number * unit).or(units::size(text))
}
