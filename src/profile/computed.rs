//! The values of a rule that have a `${{ }}`, and so are known only once the rule has matched.

use std::ops::Deref;

use super::expand::Expander;
use super::overlay::Value;
use super::shape::Shape;
use super::template;
use super::text::Text;
use super::typed::{Scalar, Setting};
use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::base::place::FileId;

/// What the computed values of one rule came to, by their places in the profile. The evaluator
/// makes this, and `Settings::fill_in` puts the values where they belong.
#[derive(Default)]
pub struct ComputedValues(Vec<((FileId, usize), Word)>);

/// One word of `args` or `args_after`.
#[derive(Clone)]
pub struct Argument<'p> {
    text: Text<'p>,
    state: State,
}

#[derive(Clone)]
enum State {
    Plain,
    /// The word has an expression, and is left out unless it gets a value.
    Computed(Option<Word>),
    /// The word belongs to an option of which a value has been left out.
    Dropped,
}

impl ComputedValues {
    pub fn add(&mut self, template: &Text, value: Word) {
        self.0.push((template.at.key(), value));
    }

    pub fn get(&self, template: &Text) -> Option<Word> {
        self.0.iter().find(|(place, _)| *place == template.at.key()).map(|it| it.1.clone())
    }

    /// Gives the arguments of one rule their values.
    pub(super) fn fill_in_args(&self, args: &mut [Argument]) {
        for arg in args.iter_mut().filter(|arg| arg.is_computed()) {
            arg.state = State::Computed(self.get(&arg.text));
        }
        // Of `["-n", "${{ array }}"]`, a `-n` alone would take the user's first word for its value.
        // So an option goes together with all of its values, of which Grid Engine's `-pe` has two.
        let is_option = |arg: &Argument| arg.text.text.starts_with('-');
        let is_left_out = |arg: &Argument| matches!(arg.state, State::Computed(None));
        for group in args.chunk_by_mut(|_, next| !is_option(next)) {
            let takes_values = is_option(&group[0]) && !group[0].text.text.contains('=');
            if takes_values && group[1..].iter().any(is_left_out) {
                group.iter_mut().for_each(|arg| arg.state = State::Dropped);
            }
        }
    }
}

impl Argument<'_> {
    pub fn is_computed(&self) -> bool {
        matches!(self.state, State::Computed(_))
    }

    /// Returns the word for the command line, or `None` if it is left out.
    pub fn expand(&self, expander: &Expander) -> Result<Option<Word>> {
        match &self.state {
            State::Plain => expander.argument(&self.text),
            State::Computed(value) => Ok(value.clone()),
            State::Dropped => Ok(None),
        }
    }
}

impl<'p> Setting<'p> for Argument<'p> {
    const SHAPE: Shape = Scalar::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        let state = if template::is_computed(value) { State::Computed(None) } else { State::Plain };
        Some(Self { text: value.text()?, state })
    }
}

impl<'p> Deref for Argument<'p> {
    type Target = Text<'p>;

    fn deref(&self) -> &Text<'p> {
        &self.text
    }
}
