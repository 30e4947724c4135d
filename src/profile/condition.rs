//! Parses and validates a rule's `when` and `unless`.

use super::expression;
use super::fact::{FAMILIES, Fact, SCRIPT, unknown_fact};
use super::overlay::{Entry, Value};
use super::shape::Shape;
use super::test::Test;
use super::typed::Setting;
use crate::base::error::{Error, Result};

/// The value of a rule's `when` or `unless`: one table of tests, or a list of such tables.
///
/// A table is true if all of its tests are, and the condition is true if any table is. `Rule::head`
/// parses the condition. The evaluator tests it against the facts of a call, and `doctor` compares
/// conditions to find rules that can never match.
#[derive(Clone)]
pub struct Condition<'p> {
    /// Each table's tests, sorted into the order in which they are evaluated, which is that of
    /// `Fact`.
    pub tables: Vec<Vec<Test<'p>>>,
}

impl<'p> Setting<'p> for Condition<'p> {
    const SHAPE: Shape = Shape::Condition;

    /// An invalid condition is never true. One can get here under `HPCSHIM_BYPASS`, which accepts a
    /// profile that fails validation.
    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self::parse(value).unwrap_or(Self { tables: Vec::new() }))
    }
}

impl<'p> Condition<'p> {
    pub fn parse(value: Value<'p>) -> Result<Self> {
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

    /// Fails if the condition is malformed, or if any of its tests can never be true.
    pub fn validate(value: Value<'p>) -> Result<()> {
        let condition = Self::parse(value)?;
        if condition.tables.is_empty() {
            return Err(Error::new("an empty list of tables is never true")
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
        tests.push(Test::of_fact(fact, value));
    } else if let (true, Some(members)) = (FAMILIES.contains(&name), value.table()) {
        for member in members.entries() {
            let fact = Fact::in_family(name, member.name);
            tests.extend(fact.map(|fact| Test::of_fact(fact, member.value)));
        }
    } else if let (SCRIPT, Some(members)) = (name, value.table()) {
        for member in members.entries() {
            let name = format!("{SCRIPT}.{}", member.name);
            let fact = Fact::named(&name).ok_or_else(|| unknown_fact(&name).at(member.key.at))?;
            tests.push(Test::of_fact(fact, member.value));
        }
    } else {
        let parsed = expression::parse(name).map_err(|error| error.at(key.at))?;
        tests.push(Test::of_expression(name, parsed, value));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use toml::de::DeTable;

    use super::*;
    use crate::base::environment::Environment;
    use crate::base::source::Source;
    use crate::profile::expand::Expander;
    use crate::profile::fact::FactValue;
    use crate::profile::overlay::Overlay;

    fn outcome(test: &str, actual: Option<FactValue>) -> Result<bool> {
        let source = Source::new("profile".into(), format!("when = {{ {test} }}"));
        let root = DeTable::parse(source.text()).unwrap().into_inner();
        let value = Overlay::new(&source, &root).get("when").unwrap();
        Condition::validate(value)?;
        let env = Environment::new(&[c"HOME=/home/me"]);
        Condition::parse(value)?.tables[0][0].passes(actual.as_ref(), &Expander::new(&env))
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
            ("queue = { all = ['a', 'gpu*'] }", queues(), None),
            ("queue = { all = 'a*' }", Some(FactValue::List(vec!["ab".into()])), queues()),
            ("queue = [false, { all = 'a' }]", None, queues()),
            ("'cpus - 8' = '< 0'", number(-1.0), None),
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
        let tests = "gpu = 1; 'env.' = 1; script.lines = 'a'; 'cpus * time' = '> 4'; \
            queue = { all = [] }; queue = { any = 'a' }; nodes = { all = 1 }; \
            queue = { all = { all = 'a' } }; user = { file = 1 }; \
            user = { file = 'a', all = 'b' }; \
            env = true; nodes = 'a*'; nodes = false; \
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
