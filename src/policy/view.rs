//! The job as the layers so far leave it: the user's request, with their `args`, `set` and
//! `defaults`.

use std::cell::OnceCell;

use super::assign::{Assigner, Part};
use super::values::read_values;
use super::world::World;
use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::job::{Ask, Asks, Size, Submission, ValueRule, Whence};
use crate::profile::{Expander, Settings};

pub struct View<'p> {
    /// Each with what it takes over.
    pub components: Vec<Asks>,
    /// That of each component, once a test has needed it.
    pub sizes: Vec<OnceCell<Size>>,
    /// For each component, the rules to which `Whence::Set` and `Whence::Default` point.
    values: Vec<Vec<ValueRule<'p>>>,
}

impl<'p> View<'p> {
    /// `of_components` is empty unless the components have settings of their own.
    pub fn new(
        submission: &Submission,
        settings: &Settings<'p>,
        of_components: &[Settings<'p>],
        world: &dyn World,
        expander: &Expander,
    ) -> Result<Self> {
        let (mut requests, mut values) = (submission.components.clone(), Vec::new());
        for (index, asks) in requests.iter_mut().enumerate() {
            let own = of_components.get(index);
            // The later of two arguments wins, and the files' stand in the first component.
            for args_of in own.into_iter().chain(if index == 0 { Some(settings) } else { None }) {
                let args = expanded_args(args_of, expander)?;
                if !args.is_empty() {
                    add_beneath_typed(&world.asks_of(&args, settings), asks);
                }
            }
            values.push(read_values(own.unwrap_or(settings), submission.vocabulary, expander)?);
        }
        let assigner = Assigner {
            vocabulary: submission.vocabulary,
            names: &settings.resource_names,
            is_interactive: submission.is_interactive,
        };
        let parts: Vec<Part> =
            requests.iter().zip(&values).map(|(asks, rules)| Part { asks, rules }).collect();
        let sizes = vec![OnceCell::new(); parts.len()];
        Ok(Self { components: assigner.assign(&parts).components, sizes, values })
    }

    /// Where an ask of this component was written, in words.
    #[cold]
    pub fn source_of(&self, component: usize, ask: &Ask) -> String {
        self.rule_behind(component, ask)
            .map_or(ask.from.to_string(), |rule| format!("{} at {}", ask.from, rule.at))
    }

    pub fn rule_behind(&self, component: usize, ask: &Ask) -> Option<&ValueRule<'p>> {
        let (Whence::Set(index) | Whence::Default(index)) = ask.from else { return None };
        // A value that was handed on has its rule in an earlier component.
        let has_it = |earlier: &usize| self.components[*earlier].get(&ask.key) == Some(ask);
        self.values[(0..=component).rev().take_while(has_it).last()?].get(index)
    }
}

pub fn expanded_args(settings: &Settings, expander: &Expander) -> Result<Vec<Word>> {
    settings.args.iter().filter_map(|text| expander.argument(text).transpose()).collect()
}

/// The profile's arguments stand in front of the user's: they lose to those, and beat all else.
fn add_beneath_typed(args: &Asks, asks: &mut Asks) {
    for ask in args.iter() {
        if asks
            .get(&ask.key)
            .is_none_or(|own| !matches!(own.from, Whence::CommandLine | Whence::Arguments))
        {
            asks.put(Ask { from: Whence::Arguments, ..ask.clone() });
        }
    }
}
