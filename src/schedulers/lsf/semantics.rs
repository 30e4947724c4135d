//! What bsub's options and the entries of its `rusage` mean to the evaluator.

use std::fmt::Display;

use super::{options, rusage, write};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::units::{self, KIB, MIB};
use crate::grammar::variable_list::{self, VariableList};
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, SWITCH_ON, Semantics, Size, Translated, ValueSource, Workdir, indices,
    names_or, parse_value, queue_names,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

/// The setting of lsf.conf that gives the unit of a bare size. The parser keeps it among the job's
/// options, so that the log has it too.
pub const UNIT_SETTING: &str = "LSF_UNIT_FOR_LIMITS";
/// The keys for memory per node and per CPU. LSF has no such resources, so `changes_for` converts
/// them into `mem`, in the site's unit.
const PER_NODE: &[u8] = b"mem-per-node";
const PER_CPU: &[u8] = b"mem-per-cpu";

/// LSF's one command that creates a job. It implements `JobGrammar` in `parse.rs`, and `Semantics`
/// here.
pub struct Bsub;

impl Semantics for Bsub {
    fn title(&self) -> &'static str {
        "LSF"
    }

    fn key_of_variable(&self, name: &[u8]) -> Option<Word> {
        (name == UNIT_SETTING.as_bytes()).then(|| name.to_vec())
    }

    fn variables_in(&self, env: &Environment) -> Vec<(Word, Word)> {
        let unit = env.get(UNIT_SETTING.as_bytes());
        unit.map(|unit| (UNIT_SETTING.into(), unit.to_vec())).into_iter().collect()
    }

    /// An option on the command line hides the script's options of that name. The resources come
    /// from the `rusage` sections of the remaining `-R` options, and the last amount of each wins.
    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        let in_files = request.in_files[0].iter();
        let in_files = in_files.filter(|it| !it.is_resource() || it.key == UNIT_SETTING.as_bytes());
        let mut merged: JobOptions = in_files.chain(request.segments[0].iter()).cloned().collect();
        for (name, unit) in &request.variables {
            let source = ValueSource::Variable(name.clone());
            merged.put(JobOption::new(UNIT_SETTING, letters_of(unit), source));
        }
        merged.remove(b"-R");
        let requirements = write::requirements(request);
        requirements.iter().for_each(|requirement| merged.accumulate(requirement, b' '));
        for JobOption { value, source, .. } in requirements.into_iter().map(|it| &**it) {
            for amount in rusage::amounts(value) {
                let text = value[amount.range].trim_ascii();
                merged.put(JobOption::new(amount.resource, text, source.clone()));
            }
        }
        vec![merged]
    }

    fn option_takes(&self, name: &[u8]) -> Option<Takes> {
        options::takes(&self.option_key(name))
    }

    fn secret_keys(&self) -> &'static str {
        "-env -E -Ep"
    }

    fn export_key(&self) -> &'static str {
        "-env"
    }

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>> {
        queue_names(options.value("-q")?.words())
    }

    /// `-J` holds both the name and the array, as in `name[1-9]`.
    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("-J")?.fields(b'[').next().filter(|name| !name.is_empty())
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("-W"), time)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        let with_array = options.get("-J").filter(|name| name.value.contains(&b'['));
        parse_value(with_array, |name| indices::count(name.cut(b'[')?.1.cut(b']')?.0))
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        let amount = options.value(name).filter(|_| name != UNIT_SETTING.as_bytes())?;
        Some(split_method(amount).0.to_vec())
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        let in_requirement = |word: &str| {
            let requirement = options.value("-R")?;
            let start = requirement.find(word.as_bytes())? + word.len();
            Some(units::split_number(&requirement[start..])?.0)
        };
        let least = |range: &[u8]| units::decimal(range.fields(b',').next()?.trim_ascii());
        let tasks = options.value("-n").and_then(least).unwrap_or(1.0).max(1.0);
        let by_tile =
            in_requirement("ptile=").filter(|&each| each > 0.0).map(|each| (tasks / each).ceil());
        let nnodes = options.value("-nnodes").and_then(units::decimal);
        let given_nodes = nnodes.or(in_requirement("hosts=")).or(by_tile);
        let nodes = given_nodes.unwrap_or(1.0).max(1.0);
        let cpus = tasks * in_requirement("affinity[core(").unwrap_or(1.0);
        let most_nodes = given_nodes.unwrap_or(tasks);
        let mut size = Size { nodes, tasks, cpus, most_nodes, ..Size::default() };

        let reserved_gpus =
            names_or(&names.gpus, "ngpus_physical").find_map(|name| options.value(name));
        let by_option = options
            .value("-gpu")
            .map(|text| text.fields(b':').find_map(|it| it.strip_prefix(b"num=")).unwrap_or(b"1"));
        if let Some((count, method)) = by_option.or(reserved_gpus).and_then(units::split_number) {
            size.gpus = count * if method == b"/task" { tasks } else { nodes };
        }
        if let Some(reserved) = names_or(&names.mem, "mem").find_map(|name| options.value(name)) {
            let (amount, method) = reserved.cut(b'/').unwrap_or((reserved, b"host"));
            let bytes = bytes(amount, unit(options).unwrap_or(MIB));
            match method {
                b"task" => size.mem_per_cpu = bytes.map(|it| it * tasks / cpus),
                b"job" => size.mem = bytes.map(|it| (it / nodes).ceil()),
                _ => size.mem = bytes,
            }
        } else if let Some(limit) = options.value("-M") {
            size.mem =
                bytes(limit.strip_suffix(b"!").unwrap_or(limit), unit(options).unwrap_or(KIB));
        }
        size
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        Workdir::FromCurrent(options.value("-cwd").unwrap_or_default())
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::MaxNodes => self.keys_behind(JobFact::Nodes),
            JobFact::GpusPerNode | JobFact::GpuType => self.keys_behind(JobFact::Gpus),
            JobFact::MemTotal => self.keys_behind(JobFact::Mem),
            JobFact::Exclusive | JobFact::ScriptArgs | JobFact::ScriptLine => "",
            JobFact::Queue => "-q",
            JobFact::Account => "-P",
            JobFact::Name | JobFact::Array => "-J",
            JobFact::Time => "-W",
            JobFact::Workdir => "-cwd",
            JobFact::Gpus => "-gpu ngpus_physical",
            JobFact::Mem | JobFact::MemPerCpu => "mem -M",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            JobFact::Nodes | JobFact::Tasks | JobFact::Cpus => "-n -nnodes -R",
            JobFact::CpusPerNode | JobFact::CpusPerGpu => "-n -nnodes -R",
        }
    }

    fn how_to_name_nodes(&self) -> &'static str {
        "span[ptile=N]"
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
        _: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str> {
        Ok(Some(match key {
            NamedKey::Queue | NamedKey::Partition => Translated::new("-q", value),
            NamedKey::Account => Translated::new("-P", value),
            NamedKey::Name => Translated::new("-J", value),
            NamedKey::Time if time(value).is_some() => Translated::new("-W", value),
            NamedKey::Time => {
                let seconds =
                    units::duration(value).ok_or("[hours:]minutes, or a time such as 90m")?;
                let minutes = (seconds / 60.0).ceil() as u64;
                Translated::new("-W", format!("{}:{:02}", minutes / 60, minutes % 60))
            }
            NamedKey::Mem | NamedKey::MemPerCpu => {
                bytes(value, MIB).ok_or("a size such as 4G")?;
                Translated::new(if key == NamedKey::Mem { PER_NODE } else { PER_CPU }, value)
            }
            NamedKey::Requeue => Translated::new(if value == SWITCH_ON { "-r" } else { "-rn" }, ""),
            NamedKey::MailUser => Translated::new("-u", value),
            NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment | NamedKey::MailType => {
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

    fn beaten_by<'a>(
        &self,
        wanted: &Translated,
        options: &'a JobOptions,
        names: &ResourceNames,
    ) -> Option<&'a JobOption> {
        let key = wanted.key.as_slice();
        let is_memory = key == PER_NODE || key == PER_CPU;
        let by_name =
            names.mem.iter().find_map(|name| options.get(name.bytes())).filter(|_| is_memory);
        options.get(key).or(options.strongest(self.rivals(key))).or(by_name)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        _: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        let Translated { key, value } = wanted;
        let in_unit = |factor: f64| -> Word {
            let unit = unit(options).unwrap_or(MIB);
            (bytes(value, unit).unwrap_or(0.0) * factor / unit).ceil().to_string().into_bytes()
        };
        let memory = names_or(&names.mem, "mem").next().unwrap_or_default();
        let change = match (key.as_slice(), self.size(options, names)) {
            (PER_NODE, _) => Translated::new(memory, in_unit(1.0)),
            (PER_CPU, size) if size.leaves_nodes_open() => {
                Translated::new(memory, [in_unit(1.0), "/task".into()].concat())
            }
            (PER_CPU, Size { cpus, nodes, .. }) => {
                Translated::new(memory, in_unit((cpus / nodes).ceil()))
            }
            // `-J` also holds the indices of an array, which a new name must keep.
            (b"-J", _) => {
                let array = options.value("-J").and_then(|own| Some(&own[own.find(b"[")?..]));
                Translated::new("-J", [value, array.unwrap_or_default()].concat())
            }
            _ => wanted.clone(),
        };
        let is_opposite = |option: &&JobOption| {
            option.key != *key && key.is_one_of("-r -rn") && option.key.is_one_of("-r -rn")
        };
        match options.iter().find(is_opposite) {
            Some(other) => {
                Err(format!("bsub has no way to take {} back", other.key.escape_ascii()))
            }
            None => Ok(vec![change.into()]),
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

    fn conflict_with(&self, key: &[u8], options: &JobOptions, site: &dyn Display) -> Option<Error> {
        let requirements = options.value("-R").filter(|_| !key.starts_with(b"-"))?;
        if !rusage::is_compound(requirements) {
            return None;
        }
        let cause = format!(
            "your -R '{}' has alternatives or parts, and the site's {site} cannot be added to them",
            show(requirements)
        );
        Some(Error::new(cause).fix("ask for one of them"))
    }

    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    ) {
        let first = &licenses[0];
        if let Some(conflict) =
            self.conflict_with(&first.name, options, &show(&first.as_resource()))
        {
            return decision.conflicts.push(conflict.at(first.at));
        }
        for license in licenses {
            let whole = options.get(&license.name);
            let (amount, method) = split_method(whole.map_or(&b"0"[..], |it| &it.value));
            // An amount that is not a number is left for bsub to reject.
            let Some(count) = amount.trim_ascii().number::<f64>() else { continue };
            let requested = whole.map(|it| JobOption { value: amount.to_vec(), ..it.clone() });
            if let Some(amount) = decision.license_amount(license, requested.as_ref(), count as u64)
            {
                let result = assignment(&license.name, &amount);
                decision.explain_license(license, requested.as_ref(), &result);
                // A value of `set` overrides the user's even after the licence has raised it.
                let source = match whole.map(|it| &it.source) {
                    Some(source @ ValueSource::SiteValue { .. }) => source.clone(),
                    _ => ValueSource::Licenses,
                };
                decision.set(0, &license.name, [&amount, method].concat(), source);
            }
        }
    }

    fn exports(&self, _: &Request, merged: &[JobOptions]) -> Exports {
        let mut exports = Exports::default();
        variable_list(&merged[0]).1.add_to(&mut exports);
        exports
    }

    fn forward<'p>(
        &self,
        forwarding: &Forwarding<'p>,
        _: &Request,
        merged: &[JobOptions],
        decision: &mut Decision<'p>,
    ) {
        // The items `none` and `~NAME` keep variables out of the job.
        let keeps_out = |item: &[u8]| {
            item.eq_ignore_ascii_case(b"none")
                || item.strip_prefix(b"~").is_some_and(|name| forwarding.contains(name))
        };
        let (text, mut list) = variable_list(&merged[0]);
        list.items.retain(|item| !keeps_out(item.trim_ascii()));
        match list.merged(forwarding) {
            Ok(list) if list == text => {}
            Ok(list) => decision.set(0, b"-env", list, ValueSource::Forward),
            Err(conflict) => decision.conflicts.push(conflict),
        }
        forwarding.explain("-env", &mut decision.reasons);
    }

    fn write(&self, changes: &[Vec<Change>], request: &mut Request) {
        write::write(&changes[0], request);
    }
}

/// Returns the text and the items of `-env`. Without that option a job gets every variable.
fn variable_list(options: &JobOptions) -> (&[u8], VariableList) {
    let text = options.get("-env").map_or(&b"all"[..], |option| &option.value);
    let items = variable_list::split(text);
    let has_all = items.iter().any(|item| item.trim_ascii().eq_ignore_ascii_case(b"all"));
    (text, VariableList { items, has_all })
}

/// Splits an amount such as `2/job` before the slash of its method of reservation.
fn split_method(amount: &[u8]) -> (&[u8], &[u8]) {
    amount.split_at(amount.find(b"/").unwrap_or(amount.len()))
}

/// Parses a time limit of the form `[hours:]minutes[/host]` into seconds.
fn time(text: &[u8]) -> Option<f64> {
    let clock = text.fields(b'/').next().filter(|clock| clock.fields(b':').count() <= 2)?;
    Some(units::in_sixties(clock)? * 60.0)
}

/// Returns the size in bytes of the unit that `LSF_UNIT_FOR_LIMITS` names, if it is set.
fn unit(options: &JobOptions) -> Option<f64> {
    units::size_unit(options.value(UNIT_SETTING)?)
}

/// Parses a size into bytes. A number without a suffix is a multiple of `unit`.
fn bytes(text: &[u8], unit: f64) -> Option<f64> {
    units::decimal(text).map(|number| number * unit).or(units::size(text))
}

/// Returns only the letters of a setting's value, which may stand in quotes.
pub fn letters_of(value: &[u8]) -> Word {
    value.iter().copied().filter(u8::is_ascii_alphabetic).collect()
}
