//! The parser of expressions, and the values that it gives a job.

use std::convert::Infallible;

use hpcshim::profile::expression::parse;
use hpcshim::profile::fact::{FactValue, Measure};
use hpcshim::profile::toml_text;

use super::policy::submissions;

/// The values that all facts are given in turn. An unlimited time is infinite.
const FACTS: [Option<f64>; 4] = [Some(3.0), Some(0.0), Some(f64::INFINITY), None];

/// Returns the value of an expression in which every fact is `fact`. The outer `None` means that
/// the expression is invalid.
fn value(text: &str, fact: Option<f64>) -> Option<Option<FactValue>> {
    let value_of = |_| Ok::<_, Infallible>(fact.map(FactValue::Number));
    let Ok(value) = parse(text).ok()?.evaluate(&value_of);
    Some(value)
}

/// No expression comes to NaN, and brackets around one do not change its value.
///
/// Must be accepted, and get the answer of arithmetic: a formula over the input's first bytes.
pub fn check(text: &str) {
    for fact in FACTS {
        let Some(plain) = value(text, fact) else { break };
        assert!(!matches!(plain, Some(FactValue::Number(number)) if number.is_nan()));
        // The brackets may take it over the limits on length and depth.
        assert!(value(&format!("({text})"), fact).is_none_or(|bracketed| bracketed == plain));
    }
    check_as_value(text);
    if let [a, b, c, ..] = *text.as_bytes() {
        let formula = format!("{a} - {b} * cpus + max({c}, nodes) / 2");
        let [a, b, c] = [a, b, c].map(f64::from);
        let expected = FactValue::Number(a - b * 3.0 + c.max(3.0) / 2.0);
        assert_eq!(value(&formula, Some(3.0)), Some(Some(expected)));
    }
}

/// Any expression can stand in a message and in a value. If it is a constant time of ordinary
/// length, the job gets that time on every scheduler, rounded up by less than a minute.
fn check_as_value(text: &str) {
    let Ok(expression) = parse(text) else { return };
    let key = match expression.measure {
        Measure::Time => "time",
        Measure::Size => "mem",
        _ => "name",
    };
    let string = toml_text::to_expand(format!("${{{{ {text} }}}}").as_bytes());
    let rule =
        format!("[[rule]]\nwhen.submits = true\nwarn = {string}\nsubmit.set.{key} = {string}");
    for job in submissions(&rule).map(|it| it.submitted()) {
        if let Some(Some(FactValue::Number(seconds @ 1.0..1e7))) = value(text, None)
            && key == "time"
        {
            let given = job.unwrap()["time"].as_f64().unwrap();
            assert!((seconds..seconds + 60.0).contains(&given), "{given} for {seconds}");
        }
    }
}
