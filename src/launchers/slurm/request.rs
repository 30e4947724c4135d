//! What the user asked for, once the command line, the variables and the script have all spoken.

use std::fmt::{self, Display};

use super::Client;
use super::command_line::{CommandLine, Segment};
use super::directives::Directive;
use super::foreign::Foreign;
use crate::base::bytes::Word;
use crate::base::environment::Environment;

pub struct Request<'w> {
    pub client: Client,
    pub line: &'w CommandLine<'w>,
    /// For each of the script's components.
    pub directives: Vec<Vec<Directive>>,
    pub foreign: Foreign,
}

pub struct Asked {
    pub value: Word,
    pub from: Source,
}

pub enum Source {
    CommandLine,
    Variable(String),
    Directive(usize),
    Foreign(&'static str),
}

impl Request<'_> {
    pub fn components(&self) -> usize {
        self.line.segments.len().max(self.directives.len())
    }

    /// The last segment applies again to each of the script's further components.
    pub fn segment(&self, component: usize) -> &Segment<'_> {
        &self.line.segments[component.min(self.line.segments.len() - 1)]
    }

    /// The winning value of an option, leaving aside what a component inherits from the one before.
    pub fn asked(&self, component: usize, name: &str, env: &Environment) -> Option<Asked> {
        let typed = self.segment(component).last(name);
        let typed =
            typed.map(|given| Asked { value: given.value.to_vec(), from: Source::CommandLine });
        typed
            .or_else(|| self.in_variables(component, name, env))
            .or_else(|| self.in_script(component, name))
    }

    /// sbatch also gives the first component what a later segment of its command line has, if the
    /// option is one that components inherit.
    pub fn is_typed_later(&self, name: &str) -> bool {
        self.client == Client::Sbatch
            && self.line.segments[1..].iter().any(|segment| segment.last(name).is_some())
    }

    fn in_variables(&self, component: usize, name: &str, env: &Environment) -> Option<Asked> {
        let mut variables = variables(self.client, name);
        if self.client == Client::Srun {
            let with_groups = |name: String| {
                [
                    format!("{name}_HET_GROUP_{component}"),
                    format!("{name}_PACK_GROUP_{component}"),
                    name,
                ]
            };
            variables = variables.into_iter().flat_map(with_groups).collect();
        }
        variables.into_iter().find_map(|variable| {
            Some(Asked {
                value: env.get(variable.as_bytes())?.to_vec(),
                from: Source::Variable(variable),
            })
        })
    }

    fn in_script(&self, component: usize, name: &str) -> Option<Asked> {
        let own = self.directives.get(component).and_then(|directives| {
            directives.iter().rfind(|directive| directive.name == name.as_bytes())
        });
        let own = own.map(|directive| Asked {
            value: directive.value.clone(),
            from: Source::Directive(directive.line),
        });
        self.foreign.given.iter().filter(|(option, _)| *option == name).fold(
            own,
            |before, (_, value)| {
                let value = match (name, before) {
                    ("constraint", Some(before)) => [&value[..], b",", &before.value].concat(),
                    ("export", Some(before)) => [&before.value[..], b",", value].concat(),
                    _ => value.clone(),
                };
                Some(Asked { value, from: Source::Foreign(self.foreign.prefix) })
            },
        )
    }
}

/// The variables that set an option, strongest first.
pub fn variables(client: Client, option: &str) -> Vec<String> {
    let suffix = match (option, client) {
        ("export", Client::Srun) => {
            return vec!["SRUN_EXPORT_ENV".into(), "SLURM_EXPORT_ENV".into()];
        }
        ("time", _) => "TIMELIMIT",
        ("mem", _) => "MEM_PER_NODE",
        (
            "constraint" | "account" | "partition" | "qos" | "mem-per-cpu" | "mem-per-gpu"
            | "wckey" | "reservation",
            _,
        )
        | ("requeue" | "no-requeue" | "export" | "job-name" | "ignore-pbs", Client::Sbatch) => {
            option
        }
        _ => return Vec::new(),
    };
    let prefix = match client {
        Client::Sbatch => "SBATCH_",
        Client::Srun => "SLURM_",
        Client::Salloc => "SALLOC_",
    };
    vec![
        prefix
            .chars()
            .chain(
                suffix
                    .chars()
                    .map(|letter| if letter == '-' { '_' } else { letter.to_ascii_uppercase() }),
            )
            .collect(),
    ]
}

impl Asked {
    /// For `Launch::note`.
    pub fn described(asked: &Option<Self>) -> Option<(&[u8], &dyn Display)> {
        asked.as_ref().map(|asked| (asked.value.as_slice(), &asked.from as &dyn Display))
    }
}

impl Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => out.write_str("the command line"),
            Self::Variable(name) => out.write_str(name),
            Self::Directive(line) => write!(out, "#SBATCH on line {line}"),
            Self::Foreign(prefix) => write!(out, "a {prefix} line"),
        }
    }
}
