//! The parser of expressions.

use std::convert::Infallible;

use hpcshim::profile::expression::parse;
use hpcshim::profile::fact::FactValue;

/// Returns the value of an expression in which every fact is 3. The outer `None` is a mistake in
/// it.
fn value(text: &str) -> Option<Option<FactValue>> {
    let three = |_| Ok::<_, Infallible>(Some(FactValue::Number(3.0)));
    let Ok(value) = parse(text).ok()?.evaluate(&three);
    Some(value)
}

/// No expression comes to NaN, and brackets around one do not change its value.
///
/// Must be accepted, and get the answer of arithmetic: a formula over the input's first bytes.
pub fn check(text: &str) {
    if let Some(plain) = value(text) {
        assert!(!matches!(plain, Some(FactValue::Number(number)) if number.is_nan()));
        // The brackets may take it over the limits on length and depth.
        assert!(value(&format!("({text})")).is_none_or(|bracketed| bracketed == plain));
    }
    if let [a, b, c, ..] = *text.as_bytes() {
        let formula = format!("{a} - {b} * cpus + max({c}, nodes) / 2");
        let [a, b, c] = [a, b, c].map(f64::from);
        assert_eq!(value(&formula), Some(Some(FactValue::Number(a - b * 3.0 + c.max(3.0) / 2.0))));
    }
}
