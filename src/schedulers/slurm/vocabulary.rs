//! What the options of sbatch, srun and salloc mean to a rule.

use std::collections::BTreeMap;

use super::client::Client;
use super::licenses::Licenses;
use super::options::{Lookup, Options};
use super::size::{self, CPU_KEYS, GPU_KEYS, MEMORY_KEYS, NODE_KEYS};
use super::{fields, quantity};
use crate::base::bytes::{Bytes, Word, lossy, show};
use crate::base::units;
use crate::job::{
    Ask, Asks, Change, Field, Force, SWITCH_ON, Size, Spelled, Vocabulary, Whence, Workdir,
    indices, queues_fact, text_fact,
};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{DefaultKey, ResourceNames, Takes};

const MAIL_TYPES: &str = "NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT TIME_LIMIT \
    TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50 ARRAY_TASKS";

impl Vocabulary for Client {
    fn title(&self) -> &'static str {
        "Slurm"
    }

    fn dashes(&self) -> &'static str {
        "--"
    }

    fn option(&self, name: &[u8]) -> Option<Takes> {
        match (Options { client: *self, spank: &[] }).long(name) {
            Lookup::Found(known) if fields::key_of(known.name)[2..] == *name => Some(known.takes),
            _ => None,
        }
    }

    fn fact(&self, fact: JobFact, asks: &Asks, _: &ResourceNames) -> Option<FactValue> {
        let value = asks.value(self.sources(fact));
        match fact {
            JobFact::Queue => queues_fact(value?.fields(b',')),
            JobFact::Time => quantity::time(value?).map(FactValue::Number),
            JobFact::Array => indices::count(value?).map(FactValue::Number),
            JobFact::Resource(name) => counts(asks).get(name.as_bytes()).map(count_fact),
            _ => text_fact(value),
        }
    }

    fn resources(&self, asks: &Asks, _: &ResourceNames) -> Vec<(String, FactValue)> {
        counts(asks).iter().map(|(name, count)| (lossy(name), count_fact(count))).collect()
    }

    fn size(&self, asks: &Asks, names: &ResourceNames) -> Size {
        size::of(*self, asks, names)
    }

    fn workdir<'a>(&self, asks: &'a Asks) -> Workdir<'a> {
        Workdir::FromCurrent(asks.value("--chdir").unwrap_or_default())
    }

    fn sources(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "--partition",
            JobFact::Account => "--account",
            JobFact::Qos => "--qos",
            JobFact::Name => "--job-name",
            JobFact::Time => "--time",
            JobFact::Array => "--array",
            JobFact::Workdir => "--chdir",
            JobFact::Nodes => NODE_KEYS,
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode | JobFact::CpusPerGpu => CPU_KEYS,
            JobFact::Gpus => GPU_KEYS,
            JobFact::Mem | JobFact::MemPerCpu => MEMORY_KEYS,
            JobFact::Resource(_) => "--gres --licenses --resources --tres-per-task",
            JobFact::Interactive | JobFact::Option(_) => "",
        }
    }

    fn fields(&self) -> &'static [(Field, &'static str)] {
        &[
            (Field::Constraint, fields::CONSTRAINT.spelled),
            (Field::Preference, fields::PREFER.spelled),
        ]
    }

    fn spell(
        &self,
        key: DefaultKey,
        value: &[u8],
        _: &ResourceNames,
    ) -> Result<Option<Spelled>, &'static str> {
        let as_it_is = |option: &str| Spelled::new(option, value);
        Ok(Some(match key {
            DefaultKey::Queue | DefaultKey::Partition => as_it_is("--partition"),
            DefaultKey::Name => as_it_is("--job-name"),
            DefaultKey::Time if quantity::time(value).is_none() => {
                let seconds = units::duration(value)
                    .ok_or("minutes, [days-]hours:minutes:seconds, or a time such as 90m")?;
                Spelled::new("--time", units::clock(seconds))
            }
            DefaultKey::Mem | DefaultKey::MemPerCpu if quantity::memory(value).is_none() => {
                let size = if value == b"all" {
                    Some("0".into())
                } else {
                    units::size(value).map(units::whole_size)
                };
                Spelled::new(
                    ["--", key.name()].concat(),
                    size.ok_or("a number, with K, M, G or T")?,
                )
            }
            DefaultKey::Requeue if *self != Self::Sbatch => return Ok(None),
            DefaultKey::Requeue => {
                Spelled::new(if value == SWITCH_ON { "--requeue" } else { "--no-requeue" }, "")
            }
            DefaultKey::MailType
                if !value.to_ascii_uppercase().fields(b',').all(|it| it.is_one_of(MAIL_TYPES)) =>
            {
                return Err("types such as END,FAIL");
            }
            _ => as_it_is(&["--", key.name()].concat()),
        }))
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        match key {
            b"--time" => "--time-min --deadline",
            b"--partition" => "--reservation",
            b"--requeue" | b"--no-requeue" => "--requeue --no-requeue",
            b"--cpus-per-task" | b"--cpus-per-gpu" => {
                "--cpus-per-task --cpus-per-gpu --tres-per-task"
            }
            b"--exclusive" | b"--oversubscribe" => "--exclusive --oversubscribe --overlap",
            b"--hint" => "--threads-per-core --ntasks-per-core --extra-node-info --cpu-bind",
            b"--threads-per-core" => "--hint --extra-node-info",
            _ if key.is_one_of(MEMORY_KEYS) => MEMORY_KEYS,
            _ if key.is_one_of(GPU_KEYS) || key == b"gpu" => GPU_KEYS,
            _ => "",
        }
    }

    /// A resource is one item of `--gres`, beside which the user may have others.
    fn beaten_by<'a>(&self, key: &[u8], asks: &'a Asks, _: &ResourceNames) -> Option<&'a Ask> {
        let rivals = self.rivals(key);
        let is_rival = |ask: &&Ask| match ask.key.as_slice() {
            b"--gres" if !key.starts_with(b"-") => size::total(Some(&ask.value), &[key]).is_some(),
            other => other.is_one_of(rivals),
        };
        asks.get(key).or(asks.iter().rfind(is_rival))
    }

    fn place(
        &self,
        wanted: &Spelled,
        asks: &Asks,
        _: &ResourceNames,
    ) -> Result<Vec<Change>, String> {
        let Spelled { key, value } = wanted;
        let mut changes =
            vec![if key.starts_with(b"-") { wanted.clone().into() } else { in_gres(wanted, asks) }];
        let is_above = |least: &[u8]| quantity::time(least) > quantity::time(value);
        if key == b"--time" && asks.value("--time-min").is_some_and(is_above) {
            changes.push(Spelled::new("--time-min", value.clone()).into());
        }
        // These would make Slurm reject the request, or win. Of the other rivals, none does.
        let exclusive_keys =
            if key.is_one_of("--time --partition") { "" } else { self.rivals(key) };
        let own_key = changes[0].key.clone();
        for rival in
            asks.iter().filter(|ask| ask.key.is_one_of(exclusive_keys) && ask.key != own_key)
        {
            match rival.from {
                Whence::CommandLine | Whence::Arguments => {
                    changes.push(Change { key: rival.key.clone(), value: None })
                }
                // The command line beats these.
                Whence::Variable(_) if key.is_one_of(MEMORY_KEYS) => {}
                _ if key.ends_with(b"requeue") => {}
                _ => return Err(format!("Slurm has no way to take {} back", show(&rival.key))),
            }
        }
        Ok(changes)
    }

    fn objection(&self, key: &[u8], force: Force) -> Option<&'static str> {
        match key {
            b"--constraint" | b"--prefer" => Some("use submit.constraint, which joins the user's"),
            b"--licenses" => Some("use submit.licenses, which keeps the user's others"),
            b"--export" | b"--export-file" => Some("use `forward`, or `args`"),
            b"--wrap" => Some("use `args`"),
            _ if force == Force::Default && (key == b"--nodes" || key.starts_with(b"--ntasks")) => {
                Some(
                    "it would change what users ask for, \
                        as --ntasks=1 turns -N2 into one node; remove it",
                )
            }
            _ => None,
        }
    }

    fn is_inherited(&self, key: &[u8]) -> bool {
        fields::is_inherited(key)
    }

    fn secret_keys(&self) -> &'static str {
        "--export --wrap"
    }
}

/// Of each generic resource and each licence, by its name.
fn counts(asks: &Asks) -> BTreeMap<Word, f64> {
    let licenses = Licenses::read(asks).resources().into_iter();
    let licenses = licenses.map(|(name, resource)| (name, resource.count as f64));
    size::totals(asks.value("--gres")).chain(licenses).collect()
}

fn count_fact(count: &f64) -> FactValue {
    FactValue::Text(count.to_string().into_bytes())
}

/// The user's `--gres`, with the wanted count in place of any of that name.
fn in_gres(Spelled { key: name, value }: &Spelled, asks: &Asks) -> Change {
    let own = asks.value("--gres").into_iter().flat_map(|list| list.fields(b','));
    let is_kept =
        |item: &&[u8]| quantity::resource_name(item) != name && !item.eq_ignore_ascii_case(b"none");
    let mut items: Vec<Word> = own.filter(is_kept).map(<[u8]>::to_vec).collect();
    items.push([&name[..], value].join(&b':'));
    Spelled::new("--gres", items.join(&b',')).into()
}
