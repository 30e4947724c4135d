//! What bsub's options and the entries of its `rusage` mean to the evaluator.

use super::values::{self, PER_CPU, PER_NODE};
use super::{conf, layout, merge, numbers, options, rusage, size, write};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::units::{self, MIB};
use crate::grammar::variable_list::{self, VariableList};
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, SWITCH_ON, Semantics, Size, Translated, ValueSource, Workdir, parse_value,
    queue_names,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

/// LSF's one command that creates a job. It implements `JobGrammar` in `parse.rs`, and `Semantics`
/// here.
pub struct Bsub;

impl Semantics for Bsub {
    fn title(&self) -> &'static str {
        "LSF"
    }

    fn key_of_variable(&self, name: &[u8]) -> Option<Word> {
        merge::key_of_variable(name).map(Word::from)
    }

    fn variables_in(&self, env: &Environment) -> Vec<(Word, Word)> {
        let with_value = |name: &str| Some((name.into(), env.get(name.as_bytes())?.to_vec()));
        merge::VARIABLES.iter().filter_map(|(name, _)| with_value(name)).collect()
    }

    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        vec![merge::merge(request)]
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

    /// `-J` gives both the name and the array, as in `name[1-9]`.
    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("-J")?.fields(b'[').next().filter(|name| !name.is_empty())
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        merge::parse_option("-W", options, numbers::time)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        let with_array = options.get("-J").filter(|name| name.value.contains(&b'['));
        parse_value(with_array, numbers::array_elements)
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        let whole = options.value(rusage::canonical(name)).filter(|_| !conf::is_setting(name))?;
        let amount = rusage::split_method(whole).0;
        // A test compares only plain numbers, which `+2` and `1e3` are not.
        let respelled = numbers::real(amount).filter(|_| units::decimal(amount).is_none());
        Some(respelled.map_or_else(|| amount.to_vec(), |number| number.to_string().into()))
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        size::of(options, names)
    }

    fn is_exclusive(&self, options: &JobOptions) -> bool {
        layout::is_exclusive(options)
    }

    /// bsub takes a script only on standard input, where it can have no arguments.
    fn script_and_args(&self, _: &Request, _: &JobOptions) -> (Option<Word>, Vec<Word>) {
        (None, Vec::new())
    }

    /// bsub joins its operands into one line for the shell (`CopyCommand`).
    fn inline_script(&self, request: &Request, _: &JobOptions) -> Option<Word> {
        let operands = &request.segments[0].rest.first()?.words;
        let command = operands.strip_prefix(&[b"--".to_vec()]).unwrap_or(operands);
        (!command.is_empty()).then(|| command.join(&b' '))
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        Workdir::FromCurrent(options.value("-cwd").unwrap_or_default())
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q",
            JobFact::Account => "-P",
            JobFact::Name | JobFact::Array => "-J",
            JobFact::Time => "-W",
            JobFact::Workdir => "-cwd",
            JobFact::Gpus | JobFact::GpusPerNode => values::GPU_KEYS,
            JobFact::GpuType => "-gpu -R",
            JobFact::Mem | JobFact::MemPerCpu | JobFact::MemTotal => "mem -M",
            JobFact::Exclusive => "-x -nnodes -R",
            JobFact::ScriptArgs | JobFact::ScriptLine => "",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            JobFact::Nodes | JobFact::Tasks | JobFact::Cpus => "-n -nnodes -R",
            JobFact::MaxNodes | JobFact::CpusPerNode | JobFact::CpusPerGpu => "-n -nnodes -R",
        }
    }

    fn how_to_name_nodes(&self) -> &'static str {
        "-R 'span[ptile=N]'"
    }

    /// The options that bsub reads as a list separate their items with spaces.
    fn items(&self, fact: JobFact, value: &[u8]) -> Vec<Word> {
        let is_list = matches!(fact, JobFact::Option("q" | "m" | "a" | "clusters" | "alloc_flags"));
        if is_list { value.words().map(Word::from).collect() } else { Vec::new() }
    }

    fn measure_of(&self, fact: JobFact, _: &ResourceNames) -> Option<Measure> {
        numbers::measure_of(&self.key_of(fact)?)
    }

    fn parse_quantity(
        &self,
        fact: JobFact,
        measure: Measure,
        value: &[u8],
        options: &JobOptions,
    ) -> Option<f64> {
        match measure {
            Measure::Time => numbers::time(value),
            _ => numbers::bytes(value, numbers::unit_of(&self.key_of(fact)?, options)),
        }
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
            NamedKey::Time => {
                let time = numbers::spell_time(value);
                Translated::new("-W", time.ok_or("[hours:]minutes, or a time such as 90m")?)
            }
            NamedKey::Mem | NamedKey::MemPerCpu => {
                numbers::bytes(value, Some(MIB)).ok_or("a size such as 4G")?;
                Translated::new(if key == NamedKey::Mem { PER_NODE } else { PER_CPU }, value)
            }
            NamedKey::Requeue => Translated::new(if value == SWITCH_ON { "-r" } else { "-rn" }, ""),
            NamedKey::MailUser => Translated::new("-u", value),
            NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment | NamedKey::MailType => {
                return Ok(None);
            }
        }))
    }

    /// A size is a bare number wherever its unit is known, because volclava takes no suffix.
    fn spell_quantity(
        &self,
        fact: Option<JobFact>,
        measure: Measure,
        amount: f64,
        options: &JobOptions,
    ) -> Word {
        if measure == Measure::Time {
            return numbers::hours_and_minutes(amount);
        }
        // A word of `args` may be for any option, and only volclava has one unit for its limits.
        let for_args = || (conf::is_volclava(options)).then(|| b"-M".to_vec());
        let key = fact.map_or_else(for_args, |fact| self.key_of(fact));
        let key = key.filter(|key| numbers::measure_of(key) == Some(Measure::Size));
        let bare =
            |key: Word| Some(numbers::spell_size(amount, numbers::unit_of(&key, options)?, &key));
        key.and_then(bare).unwrap_or_else(|| units::whole_size(amount).into())
    }

    fn is_free_text(&self, key: &[u8]) -> bool {
        key.is_one_of("-Jd -P")
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        values::rivals(key)
    }

    fn beaten_by<'a>(
        &self,
        wanted: &Translated,
        options: &'a JobOptions,
        names: &ResourceNames,
    ) -> Option<&'a JobOption> {
        values::beaten_by(wanted, options, names)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        force: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        values::changes_for(wanted, force, options, names)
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

    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    ) {
        for license in licenses {
            if let Some(why) = values::obstacle_to_resource(&license.name, options) {
                let site = license.as_resource();
                let cause = format!("the site's {} cannot be added: {why}", show(&site));
                let conflict = Error::new(cause).fix("ask for your resources in a plainer way");
                return decision.conflicts.push(conflict.at(license.at));
            }
        }
        for license in licenses {
            let whole = options.get(&license.name);
            let (amount, method) = rusage::split_method(whole.map_or(&b"0"[..], |it| &it.value));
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

impl Bsub {
    /// Returns the key behind an `option.NAME` or a `resource.NAME`.
    fn key_of(&self, fact: JobFact) -> Option<Word> {
        match fact {
            JobFact::Option(name) => Some(self.option_key(name.as_bytes())),
            JobFact::Resource(name) => Some(rusage::canonical(name.as_bytes()).to_vec()),
            _ => None,
        }
    }
}

/// Returns the text and the items of `-env`. Without that option a job gets every variable.
fn variable_list(options: &JobOptions) -> (&[u8], VariableList) {
    let text = options.get("-env").map_or(&b"all"[..], |option| &option.value);
    let items = variable_list::split(text);
    let has_all = items.iter().any(|item| item.trim_ascii().eq_ignore_ascii_case(b"all"));
    (text, VariableList { items, has_all })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::bytes::lossy;

    #[test]
    fn a_computed_quantity_is_in_the_installations_unit() {
        let (limit, reserved) = (Some(JobFact::Option("M")), Some(JobFact::Resource("mem")));
        // Each case is what is known of lsf.conf, its unit, and 1536 MiB as a limit, as a
        // reservation, and as a word of `args`.
        let cases = [
            ("", "", ["1572864", "1536", "1536M"]),
            ("", "GB", ["2", "1.5", "1536M"]),
            ("volclava", "", ["1536", "1536", "1536"]),
            ("volclava", "GB", ["2", "1.536", "2"]),
            ("unreadable", "", ["1536M", "1536M", "1536M"]),
        ];
        for (origin, unit, expected) in cases {
            let entry = |(key, value)| JobOption::new(key, value, ValueSource::File("lsf.conf"));
            let entries = [("lsf.conf", origin), ("LSF_UNIT_FOR_LIMITS", unit)].map(entry);
            let options: JobOptions = entries.into_iter().collect();
            let spell = |fact, measure, amount| {
                lossy(&Bsub.spell_quantity(fact, measure, amount, &options))
            };
            assert_eq!(
                [limit, reserved, None].map(|it| spell(it, Measure::Size, 1536.0 * MIB)),
                expected
            );
            assert_eq!(spell(None, Measure::Time, 5401.0), "1:31");
        }
    }

    #[test]
    fn a_computed_value_is_translated_or_refused() {
        let translated = |key, value: &str| {
            let names = ResourceNames::default();
            Some(lossy(&Bsub.translate(key, value.as_bytes(), &names).ok()??.value))
        };
        assert_eq!(translated(NamedKey::Time, "5400s").unwrap(), "1:30");
        assert_eq!(translated(NamedKey::Mem, "1536M").unwrap(), "1536M");
        assert_eq!(translated(NamedKey::Time, "unlimited"), None);
        assert_eq!(translated(NamedKey::Mem, "all"), None);
    }
}
