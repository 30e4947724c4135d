//! One item of a test's value, such as `true`, `"gpu*"`, `"> 4"` or `{ all = ["a", "b"] }`.

use super::comparison::{Comparisons, begins_with_operator};
use super::expand::Expander;
use super::fact::{Fact, FactValue, Measure};
use super::list_file::ListFile;
use super::notation::{Certainty, Notation};
use super::overlay::Value;
use super::text::Text;
use crate::base::error::Result;
use crate::sys::matches_pattern;

/// One parsed item of a test's value. A test whose value is a list is true if any item passes.
#[derive(Clone)]
pub enum Alternative<'p> {
    /// `true` or `false`, which asks whether the fact is given and not zero.
    Given(bool),
    Pattern(Text<'p>),
    Compare(Comparisons),
    File(ListFile<'p>),
    /// `{ all = ... }`, which asks whether each of the fact's values passes one of these.
    All(Vec<Alternative<'p>>),
}

/// What an alternative needs, besides a fact's value, to judge that value.
pub struct Matcher<'m> {
    pub fact: Fact<'m>,
    pub notation: &'m dyn Notation,
    pub expander: &'m Expander<'m>,
}

impl<'p> Alternative<'p> {
    /// Returns `None` if no fact of this measure could pass the item.
    pub fn parse(item: Value<'p>, measure: Measure) -> Option<Self> {
        if let Some(wanted) = item.boolean() {
            return Some(Self::Given(wanted));
        }
        let Some(text) = item.text() else { return Self::parse_table(item, measure) };
        let compares = item.integer().is_some() || begins_with_operator(text.bytes());
        match measure {
            Measure::Switch => None,
            Measure::Text if compares => None,
            Measure::Text | Measure::Open if !compares => Some(Self::Pattern(text)),
            _ => Comparisons::parse(text.bytes(), measure).map(Self::Compare),
        }
    }

    #[inline(never)]
    fn parse_table(item: Value<'p>, measure: Measure) -> Option<Self> {
        let is_text = matches!(measure, Measure::Text | Measure::Open);
        let only = item.table().filter(|table| is_text && table.size() == 1)?.entries().next()?;
        match only.name {
            "file" => only.value.as_str().and(only.value.text()).map(ListFile::new).map(Self::File),
            "all" if only.value.items().len() > 0 => {
                let inner = |item| Self::parse(item, measure).filter(|it| !it.is_all());
                only.value.items().map(inner).collect::<Option<_>>().map(Self::All)
            }
            _ => None,
        }
    }

    pub fn is_all(&self) -> bool {
        matches!(self, Self::All(_))
    }

    /// Returns the alternatives inside an `all`, or else this one.
    pub fn into_leaves(self) -> Vec<Self> {
        if let Self::All(inner) = self { inner } else { vec![self] }
    }

    /// `actual` is the fact's value, or `None` if the fact is absent.
    pub fn passes(
        &self,
        actual: Option<&FactValue>,
        matcher: &Matcher,
        certainty: Certainty,
    ) -> Result<bool> {
        Ok(match (self, actual) {
            (Self::Given(wanted), _) => actual.is_some_and(is_given) == *wanted,
            (Self::Pattern(pattern), Some(value)) => matcher.matches(pattern, value, certainty)?,
            (Self::Compare(bounds), Some(&FactValue::Number(number))) => {
                bounds.are_true_for(number)
            }
            (Self::Compare(bounds), Some(FactValue::Text(text))) => {
                bounds.are_true_for_text(text, matcher.notation)
            }
            (Self::File(file), Some(value)) => {
                file.any(matcher.expander, &|pattern| matcher.matches(pattern, value, certainty))?
            }
            (Self::All(inner), Some(value)) => matcher.each_item_passes(inner, value)?,
            _ => false,
        })
    }

    /// Whether every value of the fact that passes this alternative certainly passes `other` too.
    pub fn implies(&self, other: &Alternative, measure: Measure) -> bool {
        // `~` and `$` count as special, because the pattern for a directory is expanded.
        let is_literal = |text: &[u8]| !text.iter().any(|byte| b"*?[\\~$".contains(byte));
        match (self, other) {
            (Self::Given(own), Alternative::Given(other)) => own == other,
            (Self::Pattern(own), Alternative::Given(true)) => {
                own.bytes().iter().take_while(|&&byte| is_literal(&[byte])).any(|&it| it != b'0')
            }
            (Self::Pattern(own), Alternative::Pattern(other)) => {
                let (own, other) = (own.bytes(), other.bytes());
                let prefix = other.strip_suffix(b"*").filter(|prefix| is_literal(prefix));
                own == other
                    || prefix.is_some_and(|prefix| own.starts_with(prefix))
                    || is_literal(own)
                        && !other.iter().any(|it| b"~$".contains(it))
                        && matches_pattern(other, own)
            }
            (Self::File(own), Alternative::File(other)) => own.is_same_file(other),
            // The text of an option may be read as a count by one test, and as a time by the other.
            _ if measure == Measure::Open => false,
            (Self::Compare(own), Alternative::Given(true)) => !own.are_true_for(0.0),
            (Self::Compare(own), Alternative::Compare(other)) => own.imply(other),
            _ => false,
        }
    }
}

impl Matcher<'_> {
    /// Whether any of a fact's values matches a pattern. A pattern for `cwd` or `workdir` is
    /// expanded first, so that it may use `~` and variables.
    fn matches(&self, pattern: &Text, value: &FactValue, certainty: Certainty) -> Result<bool> {
        let expanded;
        let mut bytes = pattern.bytes();
        if self.fact.is_path() {
            expanded = self.expander.value(pattern)?;
            bytes = &expanded;
        }
        let matches = |name: &[u8]| self.notation.matches(bytes, name, certainty);
        let has_item = |text| self.notation.items(text).iter().any(|item| matches(item));
        Ok(value.texts().any(|text| matches(text) || has_item(text)))
    }

    #[inline(never)]
    fn each_item_passes(&self, alternatives: &[Alternative], value: &FactValue) -> Result<bool> {
        let items_of = |text: &[u8]| match self.notation.items(text) {
            items if items.is_empty() => vec![text.to_vec()],
            items => items,
        };
        let mut has_item = false;
        'items: for item in value.texts().flat_map(items_of).map(FactValue::Text) {
            has_item = true;
            for alternative in alternatives {
                if alternative.passes(Some(&item), self, Certainty::Must)? {
                    continue 'items;
                }
            }
            return Ok(false);
        }
        Ok(has_item)
    }
}

/// Whether a value passes the test `true`, which means that it is not false, empty or zero.
pub fn is_given(value: &FactValue) -> bool {
    match value {
        FactValue::Switch(is_on) => *is_on,
        FactValue::Number(number) => *number != 0.0,
        FactValue::Text(text) => !text.iter().all(|&byte| byte == b'0'),
        FactValue::List(_) | FactValue::Lines(_) => value.texts().next().is_some(),
    }
}
