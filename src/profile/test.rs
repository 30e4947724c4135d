//! One test of a rule, such as `time = "> 24h"`: how it is validated and evaluated.

use std::borrow::Cow;
use std::rc::Rc;

use super::alternative::{Alternative, Matcher};
use super::expand::Expander;
use super::expression::Expression;
use super::fact::{Fact, FactValue, Measure, VIA_LINK, VIA_SERVER};
use super::list_file::ListFile;
use super::notation::{Certainty, Notation, Plain};
use super::overlay::Value;
use super::text::Text;
use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;

/// One key of a condition's table, such as `queue = "gpu*"`: a fact, and what it is compared with.
#[derive(Clone)]
pub struct Test<'p> {
    pub fact: Fact<'p>,
    /// The parsed key, if `fact` is a `Fact::Expression`.
    pub expression: Option<Rc<Expression<'p>>>,
    value: Value<'p>,
    /// `Must` for a test in `unless`, and `Might` for any other.
    pub(super) certainty: Certainty,
    /// The parsed value, after `keep_parsed`. Otherwise it is parsed whenever it is needed.
    parsed: Option<Box<[Alternative<'p>]>>,
}

impl<'p> Test<'p> {
    pub(super) fn of_fact(fact: Fact<'p>, value: Value<'p>) -> Self {
        Self { fact, expression: None, value, certainty: Certainty::Might, parsed: None }
    }

    pub(super) fn of_expression(key: &'p str, parsed: Expression<'p>, value: Value<'p>) -> Self {
        match parsed.lone_fact() {
            Some(fact) => Self::of_fact(fact, value),
            None => Self {
                expression: Some(parsed.into()),
                ..Self::of_fact(Fact::Expression(key.trim()), value)
            },
        }
    }

    /// Parses the value ahead, for a test that will be evaluated many times.
    pub(super) fn keep_parsed(&mut self) {
        self.parsed = Some(self.alternatives().into());
    }

    pub fn at(&self) -> Origin<'p> {
        self.value.at()
    }

    /// Returns the test's value as it is written in the file.
    pub fn text(&self) -> &'p str {
        self.value.as_written()
    }

    /// Returns the test's fact, or each fact that its expression names.
    pub fn facts(&self) -> &[Fact<'p>] {
        self.expression.as_ref().map_or(std::slice::from_ref(&self.fact), |it| &it.facts)
    }

    pub fn measure(&self) -> Measure {
        self.expression.as_ref().map_or_else(|| self.fact.measure(), |it| it.measure)
    }

    /// Returns the shell patterns that are written in the test itself, and not in a file.
    pub fn patterns(&self) -> impl Iterator<Item = Text<'p>> + use<'p> {
        self.leaves()
            .filter_map(|it| if let Alternative::Pattern(it) = it { Some(it) } else { None })
    }

    pub fn files(&self) -> impl Iterator<Item = ListFile<'p>> + use<'p> {
        self.leaves().filter_map(|it| if let Alternative::File(it) = it { Some(it) } else { None })
    }

    /// Returns the texts whose variables are expanded when the test is evaluated.
    pub fn expanded_texts(&self) -> impl Iterator<Item = Text<'p>> + use<'p> {
        let is_path = self.fact.is_path();
        self.patterns().filter(move |_| is_path).chain(self.files().map(|file| file.path))
    }

    /// Evaluates the test. `actual` is the fact's value, or `None` if the fact is absent.
    pub fn passes(&self, actual: Option<&FactValue>, expander: &Expander) -> Result<bool> {
        self.passes_in(&Plain, actual, expander)
    }

    /// Evaluates the test like `passes`, for a fact whose patterns need no expansion.
    pub fn passes_without_variables(&self, actual: Option<&FactValue>) -> bool {
        self.passes(actual, &Expander::new(&Environment::new(&[]))).unwrap_or(false)
    }

    /// Evaluates the test like `passes`, on a value that is written in a scheduler's notation.
    pub fn passes_in(
        &self,
        notation: &dyn Notation,
        actual: Option<&FactValue>,
        expander: &Expander,
    ) -> Result<bool> {
        let matcher = Matcher { fact: self.fact, notation, expander };
        for alternative in self.alternatives().iter() {
            if alternative.passes(actual, &matcher, self.certainty)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the other test is certainly true for every value that passes this one.
    pub fn implies(&self, other: &Test) -> bool {
        let is_implied = |own: &Alternative| {
            other.alternatives().iter().any(|other| own.implies(other, self.measure()))
        };
        self.fact == other.fact && self.alternatives().iter().all(is_implied)
    }

    /// Whether any alternative compares the fact with a number, a time or a size.
    pub fn compares(&self) -> bool {
        self.leaves().any(|alternative| matches!(alternative, Alternative::Compare(_)))
    }

    /// Returns the kind of quantity of each bound in the test, which is `Count` if it has no unit.
    pub fn measures(&self) -> Vec<Measure> {
        let of_one = |alternative| match alternative {
            Alternative::Compare(bounds) => bounds.measures().collect(),
            _ => Vec::new(),
        };
        self.leaves().flat_map(of_one).collect()
    }

    /// Whether one matching value makes the test true, whatever else the fact's list has.
    pub fn accepts_any_of_list(&self) -> bool {
        let matches_names = |it: &_| matches!(it, Alternative::Pattern(_) | Alternative::File(_));
        self.alternatives().iter().any(matches_names)
    }

    /// Whether the test only asks if the fact is given, so that the value itself does not matter.
    pub fn asks_only_if_given(&self) -> bool {
        self.value.items().all(|item| item.boolean().is_some())
    }

    /// An item that is invalid is left out. Validation reports it.
    fn alternatives(&self) -> Cow<'_, [Alternative<'p>]> {
        let parse = |item| Alternative::parse(item, self.measure());
        match &self.parsed {
            Some(parsed) => Cow::Borrowed(parsed),
            None => self.value.items().filter_map(parse).collect(),
        }
    }

    fn leaves(&self) -> impl Iterator<Item = Alternative<'p>> + use<'p> {
        self.alternatives().into_owned().into_iter().flat_map(Alternative::into_leaves)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let least = match self.fact.measure() {
            // An option may be negative, and so may an expression.
            Measure::Open => f64::NEG_INFINITY,
            _ if self.fact.is_always_given() => 1.0,
            _ => 0.0,
        };
        if self.value.items().len() == 0 {
            return Err(self.never_true("the list is empty", "add a test, or remove it"));
        }
        for item in self.value.items() {
            match Alternative::parse(item, self.measure()) {
                None => return Err(self.of_wrong_kind(item)),
                Some(Alternative::Given(false)) if self.fact.is_always_given() => {
                    return Err(self.never_true(
                        "that fact is always given, and never zero",
                        "compare it with a value",
                    ));
                }
                Some(Alternative::Compare(bounds)) if !bounds.can_be_true(least) => {
                    let fix = "correct the bounds; for one or the other, \
                        write a list such as [\"< 2\", \"> 8\"]";
                    return Err(self.never_true("no value passes it", fix));
                }
                Some(_) => {}
            }
        }
        if self.fact == Fact::Via && !(self.allows_via(VIA_LINK) || self.allows_via(VIA_SERVER)) {
            return Err(self.never_true("no value passes it", "write \"link\" or \"server\""));
        }
        Ok(())
    }

    /// Whether the test can be true if the fact `via` has this value. Any test of another fact can.
    pub fn allows_via(&self, via: &str) -> bool {
        self.fact != Fact::Via || self.passes_without_variables(Some(&FactValue::Text(via.into())))
    }

    #[cold]
    fn of_wrong_kind(&self, item: Value) -> Error {
        let (unit, example) = match self.measure() {
            Measure::Text | Measure::Open if item.table().is_some() => (
                "",
                "{ all = [\"a\", \"b*\"] }, { file = \"names.txt\" } or { all = { file = ... } }",
            ),
            Measure::Switch => ("", "one of those"),
            Measure::Text => {
                ("", "a pattern in quotes, such as \"gpu*\"; for its opposite, use `unless`")
            }
            Measure::Count => ("", "one, or a comparison such as \"> 4\" or \">= 2, <= 8\""),
            Measure::Time => (
                ", which needs its unit",
                "a test such as \"> 90m\", \"> 2d\", \"> 48:00:00\" or \"unlimited\"",
            ),
            Measure::Size => {
                (", which needs its unit", "a test such as \"> 512M\", \"<= 4G\" or \"all\"")
            }
            Measure::Open => {
                ("", "a pattern, or a comparison such as \"> 4\", \"> 90m\" or \"> 4G\"")
            }
        };
        let why = format!("{} is {}{unit}", self.fact, self.measure().noun());
        self.never_true(&why, &format!("write {example}"))
    }

    #[cold]
    fn never_true(&self, why: &str, fix: &str) -> Error {
        let cause = format!(
            "the test `{} = {}` can never be true: {why}",
            self.fact,
            show(self.text().as_bytes())
        );
        Error::new(cause).at(self.at()).fix(fix)
    }
}
