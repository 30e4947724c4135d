//! What the options of sbatch, srun and salloc mean to the evaluator.

use super::options::{self, Client, Lookup, OptionTable};
use super::size::{self, CPU_KEYS, GPU_KEYS, MEMORY_KEYS, NODE_KEYS};
use super::{changes, export, licenses, mail, merge, notation, quantity, rivals, write};
use crate::base::bytes::{Bytes, Word, lossy};
use crate::base::environment::Environment;
use crate::base::units;
use crate::job::{
    Change, Decision, Exports, Force, Forwarding, JobOption, JobOptions, KeyChange, License,
    Parsed, Request, SWITCH_ON, Semantics, Size, Translated, Workdir, parse_value, queue_names,
};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes};

impl Semantics for Client {
    fn title(&self) -> &'static str {
        "Slurm"
    }

    fn key_of_variable(&self, name: &[u8]) -> Option<Word> {
        merge::key_of_variable(*self, name)
    }

    fn variables_in(&self, env: &Environment) -> Vec<(Word, Word)> {
        let all = env.variables_beginning_with(b'S');
        let read = all.filter(|(name, _)| self.key_of_variable(name).is_some());
        read.map(|(name, value)| (name.to_vec(), value.to_vec())).collect()
    }

    fn merge(&self, request: &Request) -> Vec<JobOptions> {
        merge::merge(*self, request)
    }

    fn is_inherited(&self, key: &[u8]) -> bool {
        options::is_inherited(key)
    }

    /// `sbatch -n1 : --time=5` gives both components five minutes. sbatch reads the whole command
    /// line once before it reads each component, and does not reset the inherited options in
    /// between (sbatch/opt.c, `process_options_first_pass`). But the first component's own
    /// `--mem-per-cpu` cancels such a `--mem` (common/slurm_opt.c, `_validate_memory_options`).
    fn is_shared_with_first(&self, key: &[u8], first: &JobOptions) -> bool {
        let is_cancelled = key == b"--mem" && first.strongest(MEMORY_KEYS).is_some();
        *self == Self::Sbatch && options::is_inherited(key) && !is_cancelled
    }

    /// The site's number of tasks comes before the values that must keep that number, and its GPUs
    /// come before what is asked for each of them.
    fn rank(&self, key: &[u8]) -> u8 {
        match key {
            b"--cpus-per-gpu" | b"--mem-per-gpu" => 2,
            _ if key.starts_with(b"--ntasks") => 0,
            _ => 1,
        }
    }

    fn option_key(&self, name: &[u8]) -> Word {
        [b"--", name].concat()
    }

    fn option_name<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        key.strip_prefix(b"--")
    }

    fn option_takes(&self, name: &[u8]) -> Option<Takes> {
        match (OptionTable { client: *self, spank: &[] }).long(name) {
            Lookup::Found(known) if options::key_of(known.name) == self.option_key(name) => {
                Some(known.takes)
            }
            _ => None,
        }
    }

    fn has_site_options(&self) -> bool {
        true
    }

    fn label(&self, name: &str) -> String {
        format!("--{name}")
    }

    fn secret_keys(&self) -> &'static str {
        "--export --wrap"
    }

    fn export_key(&self) -> &'static str {
        export::KEY
    }

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>> {
        queue_names(options.value("--partition")?.fields(b','))
    }

    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]> {
        options.value("--job-name")
    }

    fn time(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("--time"), quantity::time)
    }

    fn array(&self, options: &JobOptions) -> Parsed<f64> {
        parse_value(options.get("--array"), quantity::array_elements)
    }

    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size {
        size::of(*self, options, names)
    }

    fn is_exclusive(&self, options: &JobOptions) -> bool {
        size::is_exclusive(options)
    }

    /// sbatch drops each `:` from the script's arguments (sbatch/opt.c,
    /// `process_options_first_pass`).
    fn script_and_args(&self, request: &Request, _: &JobOptions) -> (Option<Word>, Vec<Word>) {
        let rest = request.segments.iter().flat_map(|segment| &segment.rest);
        let operands = rest.filter(|option| option.key.is_empty()).flat_map(|it| &it.words);
        let mut words = operands.filter(|word| *word != b":").cloned().peekable();
        words.next_if(|word| word == b"--");
        (words.next(), words.collect())
    }

    fn inline_script(&self, _: &Request, options: &JobOptions) -> Option<Word> {
        options.get("--wrap").map(|option| option.value.clone())
    }

    fn workdir<'o>(&self, options: &'o JobOptions) -> Workdir<'o> {
        Workdir::FromCurrent(options.value("--chdir").unwrap_or_default())
    }

    fn resource(&self, name: &[u8], options: &JobOptions, _: &ResourceNames) -> Option<Word> {
        size::resources(*self, options).remove(name)
    }

    fn resources(&self, options: &JobOptions, _: &ResourceNames) -> Vec<(String, Word)> {
        let all = size::resources(*self, options).into_iter();
        all.map(|(name, count)| (lossy(&name), count)).collect()
    }

    fn keys_behind(&self, fact: JobFact) -> &'static str {
        match fact {
            JobFact::Queue => "--partition",
            JobFact::Account => "--account",
            JobFact::Qos => "--qos",
            JobFact::Name => "--job-name",
            JobFact::Time => "--time",
            JobFact::Array => "--array",
            JobFact::Workdir => "--chdir",
            JobFact::Nodes | JobFact::MaxNodes => NODE_KEYS,
            JobFact::Tasks | JobFact::Cpus | JobFact::CpusPerNode | JobFact::CpusPerGpu => CPU_KEYS,
            JobFact::Gpus | JobFact::GpusPerNode | JobFact::GpuType => GPU_KEYS,
            JobFact::Mem | JobFact::MemPerCpu | JobFact::MemTotal => MEMORY_KEYS,
            JobFact::Exclusive => "--exclusive --core-spec --thread-spec",
            JobFact::ScriptLine => "--wrap",
            JobFact::Resource("gpu") => GPU_KEYS,
            JobFact::Resource(_) => "--gres --licenses --resources --tres-per-task",
            JobFact::Interactive | JobFact::ScriptArgs | JobFact::Option(_) => "",
        }
    }

    fn how_to_name_nodes(&self) -> &'static str {
        "--nodes"
    }

    fn items(&self, fact: JobFact, value: &[u8]) -> Vec<Word> {
        notation::items(fact, value)
    }

    fn matches(&self, fact: JobFact, pattern: &[u8], value: &[u8]) -> bool {
        notation::matches(fact, pattern, value)
    }

    fn measure_of(&self, fact: JobFact, _: &ResourceNames) -> Option<Measure> {
        notation::quantity_of(fact).map(|(measure, _)| measure)
    }

    fn parse_quantity(
        &self,
        fact: JobFact,
        _: Measure,
        value: &[u8],
        _: &JobOptions,
    ) -> Option<f64> {
        notation::quantity_of(fact).and_then(|(_, parse)| parse(value))
    }

    fn translate(
        &self,
        key: NamedKey,
        value: &[u8],
        _: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str> {
        let as_it_is = |option: &str| Translated::new(option, value);
        Ok(Some(match key {
            NamedKey::Queue | NamedKey::Partition => as_it_is("--partition"),
            NamedKey::Name => as_it_is("--job-name"),
            NamedKey::Time if quantity::time(value).is_none() => {
                let seconds = units::duration(value)
                    .ok_or("minutes, [days-]hours:minutes:seconds, or a time such as 90m")?;
                Translated::new("--time", units::clock(seconds))
            }
            NamedKey::Mem | NamedKey::MemPerCpu if quantity::memory(value).is_none() => {
                let size = if value == b"all" {
                    Some("0".into())
                } else {
                    units::size(value).map(units::whole_size)
                };
                let size = size.ok_or("a number, with K, M, G or T")?;
                Translated::new(["--", key.name()].concat(), size)
            }
            NamedKey::Requeue if *self != Self::Sbatch => return Ok(None),
            NamedKey::Requeue => {
                Translated::new(if value == SWITCH_ON { "--requeue" } else { "--no-requeue" }, "")
            }
            NamedKey::MailType if !mail::is_valid(value) => return Err("types such as END,FAIL"),
            _ => as_it_is(&["--", key.name()].concat()),
        }))
    }

    fn spell_quantity(
        &self,
        fact: Option<JobFact>,
        measure: Measure,
        amount: f64,
        _: &JobOptions,
    ) -> Word {
        notation::spell(fact, measure, amount).into()
    }

    fn is_free_text(&self, key: &[u8]) -> bool {
        key.is_one_of("--comment --job-name --account --wckey --mcs-label --chdir")
    }

    fn rivals(&self, key: &[u8]) -> &'static str {
        rivals::of(key)
    }

    fn beaten_by<'o>(
        &self,
        wanted: &Translated,
        options: &'o JobOptions,
        _: &ResourceNames,
    ) -> Option<&'o JobOption> {
        rivals::beaten_by(&rivals::as_option(wanted, options), options)
    }

    fn changes_for(
        &self,
        wanted: &Translated,
        force: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String> {
        changes::changes_for(*self, wanted, force, options, names)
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

    /// A job that is submitted from inside another inherits that job's `SLURM_MEM_PER_*` variable,
    /// and Slurm replaces only the variable of the new job's own kind of memory. So under
    /// `--mem-per-cpu`, inside a job with `--mem`, srun finds both and dies with "mutually
    /// exclusive" (common/slurm_opt.c, `_validate_memory_options`). A site's value for memory gives
    /// every job such a variable, so the inherited ones are removed. srun keeps them, because it
    /// reads them as its own options.
    fn stale_variables(&self, key: &[u8], env: &Environment) -> Vec<Word> {
        if *self == Self::Srun || !key.is_one_of(MEMORY_KEYS) {
            return Vec::new();
        }
        let names = env.variables_beginning_with(b'S').map(|(name, _)| name);
        names.filter(|name| name.starts_with(b"SLURM_MEM_PER_")).map(<[u8]>::to_vec).collect()
    }

    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    ) {
        licenses::add(licenses, options, decision);
    }

    fn exports(&self, _: &Request, merged: &[JobOptions]) -> Exports {
        export::exports(*self, merged)
    }

    fn forward<'p>(
        &self,
        forwarding: &Forwarding<'p>,
        _: &Request,
        merged: &[JobOptions],
        decision: &mut Decision<'p>,
    ) {
        export::forward(*self, forwarding, merged, decision);
    }

    fn write(&self, changes: &[Vec<Change>], request: &mut Request) {
        write::write(changes, request);
    }
}
