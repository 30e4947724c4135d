//! Says which facts of a recorded job are known, and what is lacking for the others.

// A new fact must not compile until this file says whether sacct has it.
#![deny(clippy::wildcard_enum_match_arm)]

use std::cell::RefCell;

use super::amounts::{self, Range};
use super::gaps::{
    self, BY_PROFILE, CPUS, FILLED_IN, GPUS, MEMORY, NODES, OPTION, SPREAD, VARIABLE, gap, never,
};
use super::request::{Component, SIZE_KEYS};
use crate::admin::replay::verdict::Gap;
use crate::base::bytes::{Bytes, Word};
use crate::base::units;
use crate::job::{Caller, Facts, Force, JobOption, ValueSource};
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Expander, Test};

const MEMORY_KEYS: &str = "--mem --mem-per-cpu --mem-per-gpu";

/// The `Caller` for a job from sacct.
pub struct RecordedCaller<'r> {
    pub command: &'static str,
    pub components: &'r [Component<'r>],
    pub expander: Expander<'r>,
    /// The name of each fact that a rule needed but the record lacks, with the reason.
    pub gaps: RefCell<Vec<(String, Gap)>>,
}

impl Caller for RecordedCaller<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        let column = |name| self.components[0].row.first_of(&[name]).map(Word::from);
        match fact {
            Fact::Command => Some(FactValue::Text(self.command.into())),
            Fact::User => column("User").map(FactValue::Text),
            Fact::Group => column("Group").map(|name| FactValue::List(vec![name])),
            Fact::Env(_) | Fact::Terminal | Fact::Cwd | Fact::Host => None,
            Fact::Via | Fact::Modifies => None,
            Fact::Submits | Fact::Job(_) | Fact::Expression(_) => None,
        }
    }

    fn current_directory(&self) -> Option<Word> {
        None
    }

    fn home(&self) -> Option<Word> {
        None
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }

    fn knows(&self, fact: Fact, test: Option<&Test>, facts: Option<&Facts>) -> bool {
        let Err(gap) = self.check(fact, test, facts) else { return true };
        self.gaps.borrow_mut().push((fact.to_string(), gap));
        false
    }
}

impl RecordedCaller<'_> {
    fn check(&self, fact: Fact, test: Option<&Test>, facts: Option<&Facts>) -> Result<(), Gap> {
        match fact {
            Fact::Command | Fact::Submits | Fact::Expression(_) => Ok(()),
            // Every job is replayed as a new one that comes through a link.
            Fact::Via | Fact::Modifies => Ok(()),
            Fact::User => need(self.fact(fact).is_some(), gap("User", "the user is not on record")),
            // The user may be in other groups too, so only a match is certain.
            Fact::Group => {
                let group = self.fact(fact).ok_or(gap("Group", "the group is not on record"))?;
                // An empty name stands for the user's other groups, so that a test with `all`
                // fails, as it might for the real user.
                let groups =
                    FactValue::List(group.texts().map(Word::from).chain([vec![]]).collect());
                let matches = |test: &Test| {
                    let passes =
                        |value| test.passes(Some(value), &self.expander).is_ok_and(|it| it);
                    passes(&group) && passes(&groups)
                };
                need(test.is_some_and(matches), never("sacct has only one of the user's groups"))
            }
            Fact::Env(_) => Err(VARIABLE),
            Fact::Terminal | Fact::Cwd | Fact::Host => {
                Err(never("sacct does not have the caller's host, directory or terminal"))
            }
            Fact::Job(fact) => facts.map_or(Ok(()), |facts| {
                let component = &self.components[facts.component];
                Question { fact, test, facts, component }.check()
            }),
        }
    }
}

/// What a rule wants to know of one component of the job.
struct Question<'q> {
    fact: JobFact<'q>,
    /// `None` if the exact value is needed.
    test: Option<&'q Test<'q>>,
    facts: &'q Facts<'q>,
    component: &'q Component<'q>,
}

impl Question<'_> {
    fn check(&self) -> Result<(), Gap> {
        let amounts = &self.component.amounts;
        let nodes = amounts.nodes.ok_or(NODES);
        let cpus = amounts.cpus.ok_or(CPUS);
        let gpus = amounts.gpus.map(Range::exactly).ok_or(GPUS);
        match self.fact {
            JobFact::Interactive => Ok(()),
            JobFact::Queue => self.filled_in("--partition"),
            JobFact::Account => self.filled_in("--account"),
            JobFact::Qos => self.filled_in("--qos"),
            JobFact::Name => self.filled_in("--job-name"),
            JobFact::Time => self.filled_in("--time"),
            JobFact::Workdir => self.given("--chdir"),
            JobFact::Array => self.given("--array"),
            JobFact::Nodes => self.within(nodes?, NODES),
            JobFact::MaxNodes => {
                let typed = self.component.typed.value(b"--nodes");
                let top = typed.and_then(|range| units::decimal(range.fields(b'-').next_back()?));
                let least = nodes?.0.max(amounts.granted_nodes);
                self.within(Range(least, top.unwrap_or(f64::INFINITY).max(least)), SPREAD)
            }
            // With `--overcommit`, a job may have more tasks than CPUs.
            JobFact::Tasks => {
                let open = Range(nodes?.0, f64::INFINITY);
                self.within(self.component.tasks.map_or(open, Range::exactly), SPREAD)
            }
            JobFact::Cpus => self.within(cpus?, CPUS),
            JobFact::CpusPerNode => {
                let (cpus, nodes) = (cpus?, nodes?);
                let is_one_each = cpus.1 == nodes.0;
                self.within(Range(1.0, if is_one_each { 1.0 } else { cpus.1 }), SPREAD)
            }
            JobFact::Gpus => self.within(gpus?, GPUS),
            JobFact::GpusPerNode => self.within(amounts.gpus_per_node().ok_or(GPUS)?, SPREAD),
            JobFact::CpusPerGpu | JobFact::GpuType if gpus?.1 == 0.0 => self.has_own_size(),
            JobFact::CpusPerGpu => self.within(cpus?.divided_by(gpus?), CPUS),
            JobFact::GpuType => {
                let why = "a GPU's type shows only if AccountingStorageTRES lists it";
                need(matches!(self.facts.get(self.fact), Ok(Some(_))), gap("ReqTRES", why))?;
                self.has_own_size()
            }
            JobFact::Mem => self.memory("--mem", amounts.memory_per_node()),
            JobFact::MemPerCpu => self.memory("--mem-per-cpu", amounts.memory_per_cpu()),
            JobFact::MemTotal => self.memory("", amounts.memory_in_total()),
            JobFact::Exclusive => self.given("--exclusive"),
            JobFact::Option("constraint") => self.given("--constraint"),
            JobFact::Option(name) => self.option(&format!("--{name}")),
            JobFact::Resource(name) => self.resource(name),
            JobFact::ScriptArgs | JobFact::ScriptLine => {
                Err(never("sacct does not have the script"))
            }
        }
    }

    /// Whether the profile has set the option, so that it does not matter what the user asked for.
    fn is_set(&self, key: &str) -> bool {
        let source = self.facts.options().get(key).map(|option| &option.source);
        matches!(source, Some(ValueSource::SiteValue { force: Force::Set, .. }))
    }

    fn given(&self, key: &str) -> Result<(), Gap> {
        let gap = gaps::of_option(|known| known == key);
        need(self.is_set(key) || self.component.has_recorded(key), gap)
    }

    /// Checks a fact that Slurm fills in if the user leaves it out. The recorded value is assumed
    /// to be the user's, but it cannot answer a test of `true` or `false`.
    fn filled_in(&self, key: &str) -> Result<(), Gap> {
        self.given(key)?;
        need(
            self.is_set(key) || self.component.has_typed(key) || !self.asks_only_if_given(),
            FILLED_IN,
        )
    }

    fn asks_only_if_given(&self) -> bool {
        self.test.is_some_and(Test::asks_only_if_given)
    }

    /// Whether the test tells all of a node's memory from any size, as `mem = "all"` does.
    fn singles_out_all(&self) -> bool {
        self.test.is_some_and(|test| {
            let passes = |size| test.passes_without_variables(Some(&FactValue::Number(size)));
            passes(f64::INFINITY) != passes(f64::MAX)
        })
    }

    /// An option is known only if the profile set it or SubmitLine shows it. The made-up request
    /// may spell any other option differently, or have it only to give the job its size.
    fn option(&self, key: &str) -> Result<(), Gap> {
        let made_up = self.facts.options().get(key).ok_or(OPTION)?;
        let is_as_typed = self.component.typed.value(key.as_bytes()) == Some(&made_up.value);
        need(self.is_set(key) || is_as_typed, OPTION)
    }

    /// `key` is the option that gives the fact directly.
    fn memory(&self, key: &str, range: Option<Range>) -> Result<(), Gap> {
        let is_users = self.facts.options().get(key).is_some_and(is_recorded);
        if self.is_set(key) || is_users && self.component.has_recorded(key) {
            return Ok(());
        }
        let mut options = self.facts.options().iter().filter(|it| it.key.is_one_of(MEMORY_KEYS));
        need(self.component.amounts.memory.is_some(), MEMORY)?;
        need(options.all(is_recorded), BY_PROFILE)?;
        need(self.component.has_typed(MEMORY_KEYS) || !self.asks_only_if_given(), FILLED_IN)?;
        need(self.component.has_typed(MEMORY_KEYS) || !self.singles_out_all(), gaps::ALL_MEMORY)?;
        let lacking = if self.component.amounts.nodes.is_none() { NODES } else { CPUS };
        self.within(range.ok_or(lacking)?, SPREAD)
    }

    /// A licence shows in ReqTRES if it is tracked. A generic resource shows only as a total.
    fn resource(&self, name: &str) -> Result<(), Gap> {
        let is_listed = amounts::resources(self.component.row, "ReqTRES")
            .any(|(listed, _)| listed.strip_prefix(b"license/") == Some(name.as_bytes()));
        if name == "gpu" && self.component.amounts.gpus == Some(0.0) {
            return self.has_own_size();
        }
        let why = "of all resources, only a licence in AccountingStorageTRES is known exactly";
        need(is_listed, gap("ReqTRES", why))
    }

    fn has_own_size(&self) -> Result<(), Gap> {
        let is_foreign = |it: &JobOption| !is_recorded(it) && it.key.is_one_of(SIZE_KEYS);
        need(!self.facts.options().iter().any(is_foreign), BY_PROFILE)
    }

    /// Checks that the made-up request gives the answer that every value in the range would.
    fn within(&self, range: Range, gap: Gap) -> Result<(), Gap> {
        self.has_own_size()?;
        let Ok(Some(FactValue::Number(value))) = self.facts.get(self.fact) else { return Err(gap) };
        need(range.agrees_with(value, self.test), gap)
    }
}

fn is_recorded(option: &JobOption) -> bool {
    option.source == ValueSource::CommandLine
}

fn need(is_known: bool, gap: Gap) -> Result<(), Gap> {
    if is_known { Ok(()) } else { Err(gap) }
}
