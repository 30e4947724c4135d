//! What a site wants of every job of one command: `[submit]` and `forward`, expanded and checked.

use super::vocabulary::{Force, Spelled, Vocabulary};
use crate::base::bytes::{Word, assignment};
use crate::base::list::ListEdit;
use crate::base::source::Origin;
use crate::profile::{RequestKey, ResourceNames, Text};

#[derive(Default)]
pub struct Rules<'p> {
    pub constraint: Option<Constraint<'p>>,
    pub licenses: Vec<License<'p>>,
    /// Stands in for the licences where the scheduler counts none.
    pub license_queue: Option<&'p Text<'p>>,
    /// `None` if there are none.
    pub values: Option<Values<'p>>,
    /// Sorted by name.
    pub forward: Vec<Forward<'p>>,
    /// For a step: a rule that may have given its job a constraint.
    pub may_have_constrained: Option<Origin<'p>>,
    /// The constraint and the values of each component, if the rules that matched differ among
    /// them.
    pub of_components: Vec<Rules<'p>>,
}

/// The constraints of all layers, as one.
pub struct Constraint<'p> {
    /// At least one.
    pub layers: Vec<Text<'p>>,
    /// Only the scheduler knows what its expressions mean.
    pub parsed: Box<dyn Merge>,
}

pub trait Merge {
    /// The site's side.
    fn text(&self) -> &[u8];

    /// An expression under which both the site's and the user's hold. The user's may be empty.
    fn merge(&self, user: &[u8]) -> Merged;
}

#[derive(Debug, PartialEq)]
pub enum Merged {
    Text(Word),
    /// The user's text is one that the scheduler rejects.
    Invalid,
    /// Why no expression says both.
    Conflict(&'static str),
}

#[derive(Clone, Copy)]
pub struct License<'p> {
    pub name: &'p [u8],
    pub count: u64,
    pub at: Origin<'p>,
}

/// `submit.set` and `submit.defaults`, with what is needed to apply them.
pub struct Values<'p> {
    pub vocabulary: &'static dyn Vocabulary,
    pub names: &'p ResourceNames<'p>,
    /// Those of `set` come first.
    pub rules: Vec<ValueRule<'p>>,
}

#[derive(Clone)]
pub struct ValueRule<'p> {
    pub key: RequestKey<'p>,
    pub force: Force,
    pub spelled: Spelled,
    pub at: Origin<'p>,
}

/// A variable that must reach the ranks or the job.
#[derive(Clone)]
pub struct Forward<'p> {
    pub name: &'p [u8],
    /// As the profile leaves it.
    pub value: Word,
    /// Whether the launcher itself lacks that value, so that a name alone would not do.
    pub needs_value: bool,
    /// The profile's edits of the list, which a value that the user gives must go through too.
    pub edits: Vec<ListEdit>,
    pub at: Origin<'p>,
}

impl<'p> Rules<'p> {
    pub fn of_component(&self, component: usize) -> &Self {
        self.of_components.get(component).unwrap_or(self)
    }

    pub fn value_rules(&self) -> &[ValueRule<'p>] {
        self.values.as_ref().map_or(&[], |values| &values.rules)
    }

    /// Where the first rule of `[submit]` stands, if there is one.
    pub fn first_of_submit(&self) -> Option<Origin<'p>> {
        let constraint = self.constraint.as_ref().map(Constraint::at);
        let license = self.licenses.first().map(|rule| rule.at);
        let queue = self.license_queue.map(|text| text.at);
        let value = self.value_rules().first().map(|rule| rule.at);
        constraint
            .or(license)
            .or(queue)
            .or(value)
            .or(self.of_components.iter().find_map(Self::first_of_submit))
    }

    /// Where the first rule of any kind stands.
    pub fn first(&self) -> Option<Origin<'p>> {
        self.first_of_submit().or(self.forward.first().map(|rule| rule.at))
    }
}

impl<'p> Constraint<'p> {
    /// Where the last layer's stands.
    pub fn at(&self) -> Origin<'p> {
        self.layers[self.layers.len() - 1].at
    }
}

impl Forward<'_> {
    /// `NAME`, or `NAME=VALUE` if it must be.
    pub fn item(&self) -> Word {
        if self.needs_value { assignment(self.name, &self.value) } else { self.name.to_vec() }
    }
}

impl License<'_> {
    /// `NAME=COUNT`, as most schedulers spell a request.
    pub fn request(&self) -> Word {
        assignment(self.name, self.count.to_string().as_bytes())
    }
}
