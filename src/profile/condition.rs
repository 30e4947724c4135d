//! Parses, validates and evaluates the tests in a rule's `when` and `unless`.

use super::comparison::{Comparisons, begins_with_operator};
use super::expand::Expander;
use super::fact::{FAMILIES, Fact, FactValue, JobFact, Measure, NAMED, SCRIPT};
use super::notation::{Notation, Plain};
use super::overlay::{Entry, Value};
use super::shape::Shape;
use super::spelling::nearest;
use super::text::Text;
use super::typed::Setting;
use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::sys::matches_pattern;

/// The value of a rule's `when` or `unless`: one table of tests, or a list of such tables.
///
/// A table holds if all of its tests do, and the condition holds if any table does. `Rule::head`
/// parses the condition. The evaluator tests it against the facts of a call, and `doctor` compares
/// conditions to find rules that can never match.
#[derive(Clone)]
pub struct Condition<'p> {
    /// Each table's tests, sorted into the order in which they are evaluated, which is that of
    /// `Fact`.
    pub tables: Vec<Vec<Test<'p>>>,
}

/// One key of a condition's table, such as `queue = "gpu*"`: a fact, and what it is compared with.
#[derive(Clone)]
pub struct Test<'p> {
    pub fact: Fact<'p>,
    value: Value<'p>,
}

/// One parsed item of a test's value. A test whose value is a list holds if any item passes.
enum Alternative<'p> {
    /// `true` or `false`, which asks whether the fact is given and not zero.
    Given(bool),
    Pattern(Text<'p>),
    Compare(Comparisons),
}

impl<'p> Setting<'p> for Condition<'p> {
    const SHAPE: Shape = Shape::Condition;

    /// An invalid condition never holds. One can get here under `HPCSHIM_BYPASS`, which accepts a
    /// profile that fails validation.
    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self::parse(value).unwrap_or(Self { tables: Vec::new() }))
    }
}

impl<'p> Condition<'p> {
    fn parse(value: Value<'p>) -> Result<Self> {
        let mut tables = Vec::with_capacity(value.items().len());
        for item in value.items() {
            let Some(table) = item.table() else {
                let fix = "write a table such as { queue = \"gpu*\" }, or a list of tables";
                return Err(Error::new("a condition must be a table of tests")
                    .at(item.at())
                    .fix(fix));
            };
            let mut tests = Vec::with_capacity(table.size());
            for entry in table.entries() {
                add_tests(entry, &mut tests)?;
            }
            if !tests.is_sorted_by_key(|test| test.fact) {
                tests.sort_unstable_by_key(|test| test.fact);
            }
            tables.push(tests);
        }
        Ok(Self { tables })
    }

    /// Fails if the condition is malformed, or if any of its tests can never hold.
    pub fn validate(value: Value<'p>) -> Result<()> {
        let condition = Self::parse(value)?;
        if condition.tables.is_empty() {
            return Err(Error::new("an empty list of tables never holds")
                .at(value.at())
                .fix("add one, or remove the key"));
        }
        condition.tests().try_for_each(Test::validate)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test<'p>> {
        self.tables.iter().flatten()
    }
}

/// Adds the tests for one key of a table. A key such as `env` has one test for each of its members.
fn add_tests<'p>(
    Entry { name, key, value, .. }: Entry<'p>,
    tests: &mut Vec<Test<'p>>,
) -> Result<()> {
    if let Some(fact) = Fact::named(name) {
        tests.push(Test { fact, value });
    } else if let (true, Some(members)) = (FAMILIES.contains(&name), value.table()) {
        for member in members.entries() {
            tests.extend(
                Fact::in_family(name, member.name).map(|fact| Test { fact, value: member.value }),
            );
        }
    } else if let (SCRIPT, Some(members)) = (name, value.table()) {
        for member in members.entries() {
            let name = format!("{SCRIPT}.{}", member.name);
            let unknown = || unknown_fact(&Text { text: name.as_str().into(), at: member.key.at });
            tests.push(Test { fact: Fact::named(&name).ok_or_else(unknown)?, value: member.value });
        }
    } else {
        return Err(unknown_fact(&key));
    }
    Ok(())
}

#[cold]
fn unknown_fact(key: &Text) -> Error {
    let names: Vec<&str> = NAMED.iter().map(|(name, _)| *name).collect();
    let mut fix =
        format!("use one of {}, env.NAME, option.NAME or resource.NAME", names.join(", "));
    if let Some(near) = nearest(&key.text, &names) {
        fix = format!("did you mean `{near}`? Or {fix}");
    }
    key.error(format!("there is no fact `{}`", show(key.bytes()))).fix(fix)
}

impl<'p> Test<'p> {
    pub fn at(&self) -> Origin<'p> {
        self.value.at()
    }

    /// Returns the test's value as it is written in the file.
    pub fn text(&self) -> &'p str {
        self.value.as_written()
    }

    /// Returns the shell patterns among the test's alternatives.
    pub fn patterns(&self) -> impl Iterator<Item = Text<'p>> {
        self.alternatives().filter_map(|alternative| match alternative {
            Alternative::Pattern(pattern) => Some(pattern),
            _ => None,
        })
    }

    /// Evaluates the test. `actual` is the fact's value, or `None` if the fact is absent. A pattern
    /// for `cwd` or `workdir` is expanded first, so that it may use `~` and variables.
    pub fn holds(&self, actual: Option<&FactValue>, expander: &Expander) -> Result<bool> {
        self.holds_in(&Plain, actual, expander)
    }

    /// Evaluates the test like `holds`, for a fact whose patterns need no expansion.
    pub fn holds_without_variables(&self, actual: Option<&FactValue>) -> bool {
        self.holds(actual, &Expander::new(&Environment::new(&[]))).unwrap_or(false)
    }

    /// Evaluates the test like `holds`, on a value that is written in a scheduler's notation.
    pub fn holds_in(
        &self,
        notation: &dyn Notation,
        actual: Option<&FactValue>,
        expander: &Expander,
    ) -> Result<bool> {
        for item in self.value.items() {
            let passes = match (self.parse_alternative(item)?, actual) {
                (Alternative::Given(wanted), _) => actual.is_some_and(is_given) == wanted,
                (Alternative::Pattern(pattern), Some(FactValue::Text(text))) => match self.fact {
                    Fact::Cwd | Fact::Job(JobFact::Workdir) => {
                        matches_pattern(&expander.value(&pattern)?, text)
                    }
                    _ => notation.matches(pattern.bytes(), text),
                },
                (Alternative::Pattern(pattern), Some(list)) => {
                    list.texts().any(|text| notation.matches(pattern.bytes(), text))
                }
                (Alternative::Compare(bounds), Some(&FactValue::Number(number))) => {
                    bounds.hold_for(number)
                }
                (Alternative::Compare(bounds), Some(FactValue::Text(text))) => {
                    bounds.hold_for_text(text, notation)
                }
                _ => false,
            };
            if passes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the other test certainly holds for every value that passes this one.
    pub fn implies(&self, other: &Test) -> bool {
        let is_implied =
            |own: Alternative| other.alternatives().any(|it| own.implies(&it, self.fact));
        self.fact == other.fact && self.alternatives().all(is_implied)
    }

    fn alternatives(&self) -> impl Iterator<Item = Alternative<'p>> {
        self.value.items().filter_map(|item| self.parse_alternative(item).ok())
    }

    /// Whether any alternative compares the fact with a number, a time or a size.
    pub fn compares(&self) -> bool {
        self.alternatives().any(|alternative| matches!(alternative, Alternative::Compare(_)))
    }

    /// Returns the kind of quantity of each bound in the test, which is `Count` if it has no unit.
    pub fn measures(&self) -> Vec<Measure> {
        let of_one = |alternative| match alternative {
            Alternative::Compare(bounds) => bounds.measures().collect(),
            _ => Vec::new(),
        };
        self.alternatives().flat_map(of_one).collect()
    }

    /// Whether the test only asks if the fact is given, so that the value itself does not matter.
    pub fn asks_only_if_given(&self) -> bool {
        self.value.items().all(|item| item.boolean().is_some())
    }

    fn validate(&self) -> Result<()> {
        let least = match self.fact.measure() {
            Measure::Open => f64::NEG_INFINITY,
            _ if self.fact.is_always_given() => 1.0,
            _ => 0.0,
        };
        if self.value.items().len() == 0 {
            return Err(self.never_holds("the list is empty", "add a test, or remove it"));
        }
        for item in self.value.items() {
            match self.parse_alternative(item)? {
                Alternative::Given(false) if self.fact.is_always_given() => {
                    return Err(self.never_holds(
                        "that fact is always given, and never zero",
                        "compare it with a value",
                    ));
                }
                Alternative::Compare(bounds) if !bounds.can_hold(least) => {
                    let fix = "correct the bounds; for one or the other, \
                        write a list such as [\"< 2\", \"> 8\"]";
                    return Err(self.never_holds("no value passes it", fix));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn parse_alternative(&self, item: Value<'p>) -> Result<Alternative<'p>> {
        if let Some(wanted) = item.boolean() {
            return Ok(Alternative::Given(wanted));
        }
        let measure = self.fact.measure();
        let alternative = item.text().and_then(|text| {
            let compares = item.integer().is_some() || begins_with_operator(text.bytes());
            match measure {
                Measure::Switch => None,
                Measure::Text if compares => None,
                Measure::Text | Measure::Open if !compares => Some(Alternative::Pattern(text)),
                _ => Comparisons::parse(text.bytes(), measure).map(Alternative::Compare),
            }
        });
        alternative.ok_or_else(|| self.of_wrong_kind())
    }

    #[cold]
    fn of_wrong_kind(&self) -> Error {
        let (what, example) = match self.fact.measure() {
            Measure::Switch => ("true or false", "one of those"),
            Measure::Text => {
                ("a text", "a pattern in quotes, such as \"gpu*\"; for its opposite, use `unless`")
            }
            Measure::Count => {
                ("a number", "one, or a comparison such as \"> 4\" or \">= 2, <= 8\"")
            }
            Measure::Time => (
                "a time, which needs its unit",
                "a test such as \"> 90m\", \"> 2d\", \"> 48:00:00\" or \"unlimited\"",
            ),
            Measure::Size => {
                ("a size, which needs its unit", "a test such as \"> 512M\", \"<= 4G\" or \"all\"")
            }
            Measure::Open => {
                ("a text", "a pattern, or a comparison such as \"> 4\", \"> 90m\" or \"> 4G\"")
            }
        };
        self.never_holds(&format!("{} is {what}", self.fact), &format!("write {example}"))
    }

    #[cold]
    fn never_holds(&self, why: &str, fix: &str) -> Error {
        let cause = format!(
            "the test `{} = {}` can never hold: {why}",
            self.fact,
            show(self.text().as_bytes())
        );
        Error::new(cause).at(self.at()).fix(fix)
    }
}

impl Alternative<'_> {
    /// Whether every value of the fact that passes this alternative certainly passes `other` too.
    fn implies(&self, other: &Alternative, fact: Fact) -> bool {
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
            // The text of an option may be read as a count by one test, and as a time by the other.
            _ if fact.measure() == Measure::Open => false,
            (Self::Compare(own), Alternative::Given(true)) => !own.hold_for(0.0),
            (Self::Compare(own), Alternative::Compare(other)) => own.imply(other),
            _ => false,
        }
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

#[cfg(test)]
mod tests {
    use toml::de::DeTable;

    use super::*;
    use crate::base::source::Source;
    use crate::profile::overlay::Overlay;

    fn outcome(test: &str, actual: Option<FactValue>) -> Result<bool> {
        let source = Source::new("profile".into(), format!("when = {{ {test} }}"));
        let root = DeTable::parse(source.text()).unwrap().into_inner();
        let value = Overlay::new(&source, &root).get("when").unwrap();
        Condition::validate(value)?;
        let env = Environment::new(&[c"HOME=/home/me"]);
        Condition::parse(value)?.tables[0][0].holds(actual.as_ref(), &Expander::new(&env))
    }

    #[test]
    fn what_each_kind_of_test_holds_for() {
        let number = |number: f64| Some(FactValue::Number(number));
        let text = |text: &str| Some(FactValue::Text(text.into()));
        let queues = || Some(FactValue::List(vec!["a".into(), "gpu2".into()]));
        let cases = [
            ("gpus = true", number(2.0), number(0.0)),
            ("account = false", None, text("a")),
            ("queue = 'gpu*'", queues(), None),
            ("queue = ['x', 'a']", queues(), Some(FactValue::List(vec!["ab".into()]))),
            ("nodes = 4", number(4.0), number(5.0)),
            ("nodes = '>= 2, <= 8'", number(8.0), number(9.0)),
            ("array = '!= 8'", number(1.0), None),
            ("time = [false, '> 2d']", None, number(172_800.0)),
            ("time = '> 48:00:00'", number(f64::INFINITY), number(60.0)),
            ("time = 'unlimited'", number(f64::INFINITY), number(1e9)),
            ("mem = '<= 4G'", number(4_294_967_296.0), number(4_294_967_297.0)),
            ("cpus-per-gpu = '> 7.5'", number(7.6), number(7.5)),
            ("option.exclusive = true", Some(FactValue::Switch(true)), None),
            ("option.nice = '< 0'", text("-5"), text("low")),
            ("resource.tmp = '> 1G'", text("2000m"), text("2000")),
            ("env.LIMIT = '> 90m'", text("2:00:00"), text("1h")),
            ("env.DISPLAY = true", text(":0"), text("")),
            ("cwd = '~/*'", text("/home/me/a/b"), text("/home/men")),
        ];
        for (test, passing, failing) in cases {
            assert_eq!(
                [passing, failing].map(|it| outcome(test, it).unwrap()),
                [true, false],
                "{test}"
            );
        }
    }

    #[test]
    fn one_test_implies_another_only_if_that_is_certain() {
        let cases = [
            ("qos = 'ab'", "qos = 'a*'", true),
            ("qos = 'ab*'", "qos = ['x', 'a*']", true),
            ("qos = 'a*'", "qos = true", true),
            ("qos = 'a*'", "qos = 'a?'", false),
            ("qos = '[ab]'", "qos = '*b*'", false),
            ("qos = ['a', 'b']", "qos = 'a'", false),
            ("qos = true", "qos = 'a*'", false),
            ("qos = true", "qos = '*text'", false),
            ("qos = 'a'", "name = 'a'", false),
            ("gpus = '> 2'", "gpus = true", true),
            ("gpus = '< 2'", "gpus = true", false),
            ("time = '> 3h'", "time = '>= 2h'", true),
            ("time = '> 1h'", "time = '> 1h, != 2h'", false),
            ("option.x = '> 2'", "option.x = '> 1m'", false),
        ];
        for (own, other, expected) in cases {
            let source =
                Source::new("profile".into(), format!("when = [{{ {own} }}, {{ {other} }}]"));
            let root = DeTable::parse(source.text()).unwrap().into_inner();
            let both = Condition::parse(Overlay::new(&source, &root).get("when").unwrap()).unwrap();
            assert_eq!(both.tables[0][0].implies(&both.tables[1][0]), expected, "{own}; {other}");
        }
    }

    #[test]
    fn a_test_that_can_never_hold_is_an_error() {
        let tests = "gpu = 1; 'env.A' = 1; env = true; nodes = 'a*'; nodes = false; \
            nodes = '< 1'; cpus = '> 8, < 2'; \
            time = '> 60'; time = 60; mem = '> 4'; mem = 'unlimited'; account = 12; \
            user = '!= me'; queue = []; \
            interactive = 'yes'; option.x = '> soon'; gpus = 1.5; gpus = { a = 1 }";
        for test in tests.split("; ") {
            assert!(
                outcome(test, None).is_err_and(|error| error.details().fix.is_some()),
                "{test}"
            );
        }
    }
}
