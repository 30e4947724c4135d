//! Which value of an option wins: the command line beats a variable, which beats the script.

use super::client::Client;
use super::command_line::CommandLine;
use super::directives::Directive;
use super::fields::LongOption;
use super::foreign::Foreign;
use crate::base::environment::Environment;
use crate::job::{Asked, Whence};

pub struct Request<'r> {
    pub client: Client,
    pub line: &'r CommandLine<'r>,
    pub env: &'r Environment<'r>,
    /// For each of the script's components.
    pub directives: Vec<Vec<Directive>>,
    pub foreign: Foreign,
}

impl Request<'_> {
    pub fn components(&self) -> usize {
        self.line.segments.len().max(self.directives.len())
    }

    /// The winning value of an option, leaving aside what a component inherits from the one before.
    pub fn asked(&self, component: usize, option: LongOption) -> Option<Asked> {
        if let Some(typed) = self.line.segment(component).last(option.name()) {
            let value = typed.value.to_vec();
            return Some(Asked { value, option: option.spelled, from: Whence::CommandLine });
        }
        self.in_variables(component, option).or_else(|| self.in_script(component, option))
    }

    /// Whether sbatch hands the option back to the first component: `sbatch -n1 : --time=5` gives
    /// both five minutes. It reads the whole command line once before it reads each component, and
    /// does not clear the inherited options in between (sbatch/opt.c,
    /// `process_options_first_pass`).
    pub fn is_typed_later(&self, option: LongOption) -> bool {
        let later = &self.line.segments[1..];
        self.client == Client::Sbatch
            && later.iter().any(|segment| segment.last(option.name()).is_some())
    }

    fn in_variables(&self, component: usize, option: LongOption) -> Option<Asked> {
        option.variables(self.client, component).into_iter().find_map(|variable| {
            let value = self.env.get(&variable)?.to_vec();
            Some(Asked { value, option: option.spelled, from: Whence::Variable(variable) })
        })
    }

    /// `#PBS` and `#BSUB` lines are read after the `#SBATCH` lines, and for every component
    /// (sbatch/opt.c, `process_options_second_pass`).
    fn in_script(&self, component: usize, option: LongOption) -> Option<Asked> {
        let own = self.directives.get(component).map_or(&[][..], Vec::as_slice);
        let last = own.iter().rfind(|directive| directive.name == option.name().as_bytes());
        let mut asked = last.map(|directive| Asked {
            value: directive.value.clone(),
            option: option.spelled,
            from: Whence::Directive { prefix: "#SBATCH", line: directive.line },
        });
        if component >= self.foreign.components {
            return asked;
        }
        for foreign in self.foreign.given.iter().filter(|foreign| foreign.name == option.name()) {
            // Two of them add to what was there: `-C a` and `#PBS -l proc=b` make `b,a`.
            let value = match (foreign.name, asked) {
                ("constraint", Some(before)) => [&foreign.value[..], b",", &before.value].concat(),
                ("export", Some(before)) => [&before.value[..], b",", &foreign.value].concat(),
                _ => foreign.value.clone(),
            };
            let from = Whence::Elsewhere(self.foreign.place);
            asked = Some(Asked { value, option: option.spelled, from });
        }
        asked
    }
}
