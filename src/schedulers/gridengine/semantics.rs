//! What Grid Engine's options and resources mean to the evaluator.

use super::amount::{amount, seconds};
use super::merge::Merger;
use super::options::{NOT_FOR_BATCH, NOT_FOR_LOGIN, NOT_FOR_XTERM, ONLY_FOR_BATCH};
use super::resources::{self, Resource};
use super::scope::Scope;
use super::{additions, lists, options, patterns, queues, ranges, size, values, write};
use crate::base::bytes::{Bytes, Word, lossy};
use crate::base::units;
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, ScriptState, Semantics, Size, Translated, Workdir, parse_value,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};
use crate::sys::matches_pattern;

/// The options that take a comma-separated list.
const LISTS: &str = "q masterq ac dc sc hold_jid hold_jid_ad M o e i S";

/// The kinds of Grid Engine command that create a job.
///
/// Each `Launcher` in `mod.rs` has one as its grammar. It implements `JobGrammar` in `parse.rs`,
/// and `Semantics` here.
#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    /// qsub.
    Batch,
    /// qrsh and qlogin.
    Interactive,
    /// qsh, which opens an xterm.
    Xterm,
}

impl Client {
    /// Whether the call opens a login session, which an interactive client does without a command.
    pub fn opens_login(self, request: &Request) -> bool {
        self != Self::Batch && operands(request).first().is_none_or(|first| first == b"--")
    }

    /// Whether this client would reject an option that another of Grid Engine's takes.
    fn rejects(self, key: &[u8]) -> bool {
        match self {
            Self::Batch => key.is_one_of(NOT_FOR_BATCH),
            Self::Interactive => key.is_one_of(ONLY_FOR_BATCH) || key == b"-S",
            Self::Xterm => key.is_one_of(ONLY_FOR_BATCH) || key.is_one_of(NOT_FOR_XTERM),
        }
    }
}

/// Returns the words after the last option.
fn operands(request: &Request) -> &[Word] {
    request.segments[0].rest.first().map_or(&[], |operands| &operands.words)
}

impl Semantics for Client {
    fn title(&self) -> &'static str {
        "Grid Engine"
    }

    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        vec![Merger::of(request).options]
    }

    fn option_name<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        // A key such as `-q:master` has no name that a profile could use.
        key.strip_prefix(b"-").filter(|name| !name.contains(&b':'))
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
        key.is_one_of("-hard -scope -soft")
    }

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>> {
        queues::named(options)
    }

    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("-N")
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        let request = |name| Resource::named(name).request(options);
        parse_value(request(b"h_rt").or_else(|| request(b"s_rt")), seconds)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("-t"), ranges::array_size)
    }

    fn resource(&self, name: &[u8], options: &JobOptions, names: &ResourceNames) -> Option<Word> {
        let request = Resource::of_site(name, names).request(options)?;
        Some(request.value.clone()).filter(|value| !value.is_empty())
    }

    /// A built-in resource that is asked for by its short name is listed under the full one too.
    fn resources(&self, options: &JobOptions, names: &ResourceNames) -> Vec<(String, Word)> {
        let typed = options.iter().filter(|it| it.is_resource()).map(|it| Scope::split(&it.key).1);
        let all = typed.flat_map(|name| {
            [name].into_iter().chain(Some(resources::full_name(name)).filter(|&full| full != name))
        });
        all.filter_map(|name| Some((lossy(name), self.resource(name, options, names)?))).collect()
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        size::size(options, names)
    }

    fn is_exclusive(&self, options: &JobOptions) -> bool {
        let request = Resource::named(b"exclusive").request(options);
        request.is_some_and(|request| amount(&request.value) != Some(0.0))
    }

    /// In `qsub -- a b` the script is standard input, and every operand is an argument.
    fn script_and_args(&self, request: &Request, _: &JobOptions) -> (Option<Word>, Vec<Word>) {
        let mut words = operands(request).iter().cloned();
        (words.next().filter(|first| first != b"--"), words.collect())
    }

    /// Under `-b y`, and for qrsh, the operands are joined into a command for the shell.
    fn inline_script(&self, request: &Request, _: &JobOptions) -> Option<Word> {
        let words = operands(request);
        let is_command = words.first().is_some_and(|first| first != b"--");
        (is_command && request.script == ScriptState::NotUsed).then(|| words.join(&b' '))
    }

    fn workdir<'a>(&self, options: &'a JobOptions) -> Workdir<'a> {
        options
            .strongest("-cwd -wd")
            .map_or(Workdir::FromHome(b""), |option| Workdir::FromCurrent(&option.value))
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "-q q qname -masterq -q:master -q:slave -q:soft -l:soft:qname",
            JobFact::Account => "-A",
            JobFact::Name => "-N",
            JobFact::Time => "h_rt s_rt h_rt:master h_rt:slave s_rt:master s_rt:slave",
            JobFact::Array => "-t",
            JobFact::Workdir => "-cwd -wd",
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode | JobFact::CpusPerGpu => "-pe",
            JobFact::Nodes => "-par",
            JobFact::MaxNodes => "-pe -par",
            JobFact::Exclusive => "exclusive excl",
            JobFact::GpuType | JobFact::ScriptArgs | JobFact::ScriptLine => "",
            JobFact::Qos | JobFact::Interactive => "",
            // The keys of these facts come from the test itself, or from `resource_names`.
            JobFact::Gpus | JobFact::GpusPerNode => "",
            JobFact::Mem | JobFact::MemPerCpu | JobFact::MemTotal => "",
            JobFact::Option(_) | JobFact::Resource(_) => "",
        }
    }

    fn needs_resource_names(&self) -> bool {
        true
    }

    fn how_to_name_nodes(&self) -> &'static str {
        "a parallel environment that spreads its slots"
    }

    fn items(&self, fact: JobFact, value: &[u8]) -> Vec<Word> {
        let is_list = matches!(fact, JobFact::Option(name) if name.as_bytes().is_one_of(LISTS));
        if is_list { lists::items(value).map(Word::from).collect() } else { Vec::new() }
    }

    fn matches(&self, fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
        match fact {
            JobFact::Resource("h" | "hostname") => {
                patterns::may_satisfy(&pattern.to_ascii_lowercase(), &name.to_ascii_lowercase())
            }
            JobFact::Queue | JobFact::Resource(_) => patterns::may_satisfy(pattern, name),
            _ if matches_pattern(pattern, name) => true,
            JobFact::Option("pe") => patterns::matches_parallel_environment(pattern, name),
            JobFact::Option("q" | "masterq") => {
                patterns::queue_alternatives(name).any(|it| patterns::may_satisfy(pattern, it))
            }
            _ => false,
        }
    }

    fn matches_certainly(&self, fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
        let may_be_pattern = matches!(
            fact,
            JobFact::Queue | JobFact::Resource(_) | JobFact::Option("pe" | "q" | "masterq")
        );
        match may_be_pattern && patterns::is_expression(name) {
            true => patterns::must_satisfy(pattern, name),
            false => self.matches(fact, pattern, name),
        }
    }

    fn is_only_preferred(&self, fact: JobFact, options: &JobOptions) -> bool {
        fact == JobFact::Queue && queues::are_only_preferred(options)
    }

    fn measure_of(&self, fact: JobFact, names: &ResourceNames) -> Option<Measure> {
        let JobFact::Resource(name) = fact else { return None };
        resources::measure_of(name.as_bytes(), names)
    }

    fn parse_quantity(&self, _: JobFact, of: Measure, value: &[u8], _: &JobOptions) -> Option<f64> {
        if of == Measure::Time { seconds(value) } else { amount(value) }
    }

    fn translate(
        &self,
        key: NamedKey,
        value: &[u8],
        names: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str> {
        values::translate(key, value, names)
    }

    fn spell_quantity(&self, _: Option<JobFact>, of: Measure, amount: f64, _: &JobOptions) -> Word {
        match of {
            _ if amount.is_infinite() => b"INFINITY".to_vec(),
            Measure::Time => units::clock(amount).into(),
            _ => units::whole_size(amount).into(),
        }
    }

    /// Only the directory is free text, because the master rejects a space or a slash in a name, an
    /// account or a project.
    fn is_free_text(&self, key: &[u8]) -> bool {
        key == b"-wd"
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
        if self.rejects(&wanted.key) {
            return Ok(Vec::new());
        }
        values::changes_for(wanted, force, options, names)
    }

    fn objection(&self, key: &[u8], _: Force) -> Option<&'static str> {
        values::objection(key)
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
        let mut changes = changes[0].clone();
        if *self == Self::Interactive && self.opens_login(request) {
            changes.retain(|change| !change.key.is_one_of(NOT_FOR_LOGIN));
        }
        write::write(&changes, request);
    }
}
