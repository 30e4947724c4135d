//! What the options and resources of the qsub of PBS or TORQUE mean to the evaluator.

use super::dialect::Dialect;
use super::keys::{self, MEM_PER_CPU, MEM_PER_NODE};
use super::variables::PbsVariableList;
use super::{attributes, changes, directives, quantities, resources, write};
use crate::base::bytes::{Bytes, Word, assignment, lossy, shell_word};
use crate::base::units;
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, ScriptState, Semantics, Size, Translated, ValueSource, Workdir, mail_letters,
    parse_value, queue_names, yes_or_no,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

impl Semantics for Dialect {
    fn title(&self) -> &'static str {
        self.title
    }

    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        vec![(self.merge)(request)]
    }

    fn option_name<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        key.strip_prefix(b"-").filter(|_| !key.starts_with(attributes::PREFIX))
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
        (self.time)(options)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get(self.array_option), self.count_elements)
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        resources::value_of(self, name, options)
    }

    fn resources(&self, options: &JobOptions, _: &ResourceNames) -> Vec<(String, Word)> {
        resources::all(self, options).into_iter().map(|(name, it)| (lossy(&name), it)).collect()
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        (self.size)(options, names)
    }

    fn is_exclusive(&self, options: &JobOptions) -> bool {
        (self.is_exclusive)(options)
    }

    /// Neither qsub takes arguments after the script. TORQUE has them in `-F`, which it appends to
    /// the line that the job's shell reads (src/resmom/start_exec.c).
    fn script_and_args(
        &self,
        request: &Request,
        options: &JobOptions,
    ) -> (Option<Word>, Vec<Word>) {
        let path = operands(request).find(|word| *word != b"--").filter(|word| *word != b"-");
        (path.cloned(), directives::words_of(options.value("-F").unwrap_or_default()))
    }

    /// The commands are those of PBS's `qsub -- PROGRAM ARGS`, or of TORQUE's `qsub -I -x COMMAND`.
    fn inline_script(&self, request: &Request, _: &JobOptions) -> Option<Word> {
        let words: Vec<Word> = match operands(request).collect::<Vec<_>>()[..] {
            [dashes, ref program @ ..] if dashes == b"--" => {
                program.iter().map(|word| shell_word(word)).collect()
            }
            ref command => command.iter().map(|&word| word.clone()).collect(),
        };
        (request.script == ScriptState::NotUsed && !words.is_empty()).then(|| words.join(&b' '))
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        options.value("-d").map_or(Workdir::FromHome(b""), Workdir::FromCurrent)
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "walltime min_walltime max_walltime",
            JobFact::Array => self.array_option,
            JobFact::Workdir => "-d",
            JobFact::Mem | JobFact::MemPerCpu | JobFact::MemTotal => "select mem pmem -L",
            JobFact::Exclusive => "place nodes naccesspolicy cpuclock -n -E -L",
            JobFact::GpuType => "select accelerator_model",
            JobFact::ScriptArgs => "-F",
            JobFact::ScriptLine => "",
            JobFact::Qos | JobFact::Interactive | JobFact::Option(_) | JobFact::Resource(_) => "",
            JobFact::Nodes | JobFact::MaxNodes => keys::SIZE,
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode => keys::SIZE,
            JobFact::Gpus | JobFact::GpusPerNode | JobFact::CpusPerGpu => {
                "select nodes ncpus ngpus procs gpus gres -L"
            }
        }
    }

    fn how_to_name_nodes(&self) -> &'static str {
        self.how_to_name_nodes
    }

    fn items(&self, fact: JobFact, value: &[u8]) -> Vec<Word> {
        resources::items(self, fact, value)
    }

    fn matches(&self, fact: JobFact, pattern: &[u8], value: &[u8]) -> bool {
        resources::matches(self, fact, pattern, value)
    }

    fn measure_of(&self, fact: JobFact, names: &ResourceNames) -> Option<Measure> {
        resources::measure_of(self, fact, names)
    }

    fn parse_quantity(
        &self,
        _: JobFact,
        measure: Measure,
        value: &[u8],
        _: &JobOptions,
    ) -> Option<f64> {
        if measure == Measure::Time { quantities::seconds(value) } else { (self.bytes)(value) }
    }

    fn translate(
        &self,
        key: NamedKey,
        value: &[u8],
        _: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str> {
        Ok(Some(match key {
            NamedKey::Queue | NamedKey::Partition => Translated::new("-q", value),
            NamedKey::Account => Translated::new("-A", value),
            NamedKey::Name => Translated::new("-N", value),
            NamedKey::Time => Translated::new("walltime", walltime(value)?),
            NamedKey::Mem | NamedKey::MemPerCpu => {
                let bytes = (self.bytes)(value).or(units::size(value));
                let size = quantities::spelled_size(bytes.ok_or("a size such as 4gb")?);
                Translated::new(if key == NamedKey::Mem { MEM_PER_NODE } else { MEM_PER_CPU }, size)
            }
            NamedKey::Requeue => Translated::new("-r", yes_or_no(value)),
            NamedKey::MailType => Translated::new("-m", self.mail_points(value)?),
            NamedKey::MailUser => Translated::new("-M", value),
            NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment => return Ok(None),
        }))
    }

    fn spell_quantity(
        &self,
        _: Option<JobFact>,
        measure: Measure,
        amount: f64,
        _: &JobOptions,
    ) -> Word {
        match measure {
            Measure::Time => units::clock(amount).into(),
            _ => quantities::spelled_size(amount),
        }
    }

    fn is_free_text(&self, key: &[u8]) -> bool {
        key == b"-A"
    }

    /// `select` comes before `place` and the resources of its chunks, and `min_walltime` before
    /// `max_walltime`. TORQUE's `gpus` comes after the `nodes` into which it is written.
    fn rank(&self, key: &[u8]) -> u8 {
        match self.resource_key(key).as_slice() {
            b"select" | b"min_walltime" => 0,
            b"gpus" => 2,
            _ => 1,
        }
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        keys::rivals(key)
    }

    fn beaten_by<'a>(
        &self,
        wanted: &Translated,
        options: &'a JobOptions,
        names: &ResourceNames,
    ) -> Option<&'a JobOption> {
        changes::beaten_by(self, wanted, options, names)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        force: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        changes::changes_for(self, wanted, force, options, names)
    }

    fn objection(&self, key: &[u8], _: Force) -> Option<&'static str> {
        changes::objection(self, key)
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
            let Some(count) = requested.map_or(Some(0.0), |it| quantities::amount(&it.value))
            else {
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

    /// A `-v` on the command line hides the script's, so the change must contain the whole list.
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

    fn mail_points(&self, value: &[u8]) -> Result<Word, &'static str> {
        let ([combined, alone], letters) = (self.mail_letters, mail_letters(value)?);
        match letters[..] {
            [letter] if alone.contains(&letter) => Ok(letters),
            _ if letters.iter().all(|letter| combined.contains(letter)) => Ok(letters),
            _ => Err("letters such as ae, or BEGIN, END, FAIL or ALL, or else NONE alone"),
        }
    }
}

fn operands(request: &Request) -> impl Iterator<Item = &Word> {
    let rest = request.segments[0].rest.iter();
    rest.filter(|option| option.key.is_empty()).flat_map(|operands| &operands.words)
}

/// Translates the profile's `time` into a spelling that both dialects take.
fn walltime(value: &[u8]) -> Result<Word, &'static str> {
    let is_clock = units::in_sixties(value).is_some();
    if is_clock && value.fields(b':').count() <= 3 {
        return Ok(value.to_vec());
    }
    let seconds = if is_clock { quantities::seconds(value) } else { units::duration(value) };
    Ok(units::clock(seconds.ok_or("[[hours:]minutes:]seconds, or a time such as 90m")?).into())
}
