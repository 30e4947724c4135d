//! Which value of an option wins: the command line beats a variable, which beats the script.

use super::client::Client;
use super::command_line::CommandLine;
use super::directives::Directive;
use super::fields::{self, LongOption};
use super::foreign::Foreign;
use super::translated::Translated;
use super::variables;
use crate::base::environment::Environment;
use crate::job::{Ask, Asked, Asks, Whence};

pub struct Request<'r> {
    pub client: Client,
    pub line: &'r CommandLine<'r>,
    pub env: &'r Environment<'r>,
    /// The winning values of each component, leaving aside what it inherits from the one before.
    pub components: Vec<Asks>,
}

/// What a script says.
#[derive(Default)]
pub struct InScript {
    /// For each of its components.
    pub directives: Vec<Vec<Directive>>,
    pub foreign: Foreign,
}

impl<'r> Request<'r> {
    pub fn new(
        client: Client,
        line: &'r CommandLine<'r>,
        env: &'r Environment<'r>,
        script: &InScript,
    ) -> Self {
        let mut request = Self { client, line, env, components: Vec::new() };
        // Typed in any segment, --ignore-pbs holds for all. As a directive it holds from its
        // component on.
        let mut ignores_foreign = line.has(fields::IGNORE_PBS.name());
        for component in 0..line.segments.len().max(script.directives.len()) {
            let directives = script.directives.get(component).into_iter().flatten();
            let mut asks = Asks::from_iter(directives.map(|it| {
                ask(&it.name, &it.value, Whence::Directive { prefix: "#SBATCH", line: it.line })
            }));
            let in_variables = variables::asks(client, env, component);
            let is_ignoring = |ask: &Ask| ask.key == fields::IGNORE_PBS.spelled.as_bytes();
            ignores_foreign |= asks.iter().chain(&in_variables).any(is_ignoring);
            if !ignores_foreign {
                add_foreign(&script.foreign, &mut asks);
            }
            asks.extend(in_variables);
            let typed = line.segment(component).given.iter();
            asks.extend(typed.map(|given| ask(given.name, given.value, Whence::CommandLine)));
            request.components.push(asks);
        }
        request
    }

    pub fn asked(&self, component: usize, option: LongOption) -> Option<Asked> {
        let Ask { value, from, .. } = self.components[component].get(option.spelled)?;
        Some(Asked { value: value.clone(), option: option.spelled, from: from.clone() })
    }

    /// The options that sbatch hands back to the first component: `sbatch -n1 : --time=5` gives
    /// both five minutes. It reads the whole command line once before it reads each component, and
    /// does not clear the inherited options in between (sbatch/opt.c,
    /// `process_options_first_pass`).
    pub fn typed_later(&self) -> impl Iterator<Item = Ask> {
        let later = if self.client == Client::Sbatch { &self.line.segments[1..] } else { &[] };
        let given = later.iter().flat_map(|segment| &segment.given);
        given
            .map(|it| ask(it.name, it.value, Whence::CommandLine))
            .filter(|it| fields::is_inherited(&it.key))
    }
}

fn ask(name: &[u8], value: &[u8], from: Whence) -> Ask {
    Ask::new(fields::key_of(name), value, from)
}

/// `#PBS` and `#BSUB` lines are read after the `#SBATCH` lines, and for every component
/// (sbatch/opt.c, `process_options_second_pass`).
fn add_foreign(foreign: &Foreign, asks: &mut Asks) {
    let mut features: Vec<&[u8]> = Vec::new();
    let from = Whence::Elsewhere(foreign.place);
    for Translated { name, value } in &foreign.given {
        match *name {
            "constraint" => features.push(value),
            "export" | "gres" => asks.put_behind(ask(name.as_bytes(), value, from.clone()), b','),
            _ => asks.put(ask(name.as_bytes(), value, from.clone())),
        }
    }
    if !features.is_empty() {
        // Each goes in front of what was there: `-C a` and `#PBS -l proc=b` make `b,a`.
        features.reverse();
        features.extend(asks.get(fields::CONSTRAINT.spelled).map(|before| &before.value[..]));
        asks.put(Ask::new(fields::CONSTRAINT.spelled, features.join(&b','), from));
    }
}
