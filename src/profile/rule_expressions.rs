//! Finds and validates the expressions in a rule's `refuse`, `warn`, `args`, `set` and `defaults`.

use super::expression::{self, Expression};
use super::fact::{Fact, JobFact, Measure};
use super::overlay::{Overlay, Value};
use super::requested::NamedKey;
use super::template::{Usage, misplaced, split};
use crate::base::error::{Error, Result};

/// Parses and validates every expression in a rule's messages and values.
#[inline(never)]
pub fn expressions_in(rule: Overlay<'_>) -> Result<Vec<Expression<'_>>> {
    let mut found = Vec::new();
    for (key, value) in rule.merged_members() {
        match key {
            "refuse" | "warn" => {
                let message = value.table().and_then(|table| table.get("text")).unwrap_or(value);
                add_expressions(message, Usage::Message, None, &mut found)?;
            }
            "args" => {
                for arg in value.items() {
                    add_expressions(arg, Usage::Value, None, &mut found)?;
                }
            }
            "args_after" | "args_before_program" => {
                let has_expression =
                    |arg: &Value| matches!(split(arg.as_written(), Usage::Value), Ok(Some(_)));
                if let Some(arg) = value.items().find(has_expression) {
                    return Err(misplaced().at(arg.at()));
                }
            }
            "submit" => add_expressions_of_submit(value, &mut found)?,
            _ => {}
        }
    }
    Ok(found)
}

fn add_expressions_of_submit<'p>(submit: Value<'p>, found: &mut Vec<Expression<'p>>) -> Result<()> {
    let members = |value: Value<'p>| value.table().into_iter().flat_map(Overlay::merged_members);
    for (_, table) in members(submit).filter(|(key, _)| matches!(*key, "set" | "defaults")) {
        for (key, value) in members(table) {
            add_expressions(value, Usage::Value, NamedKey::named(key), found)?;
            for (_, member) in members(value) {
                add_expressions(member, Usage::Value, None, found)?;
            }
        }
    }
    Ok(())
}

fn add_expressions<'p>(
    value: Value<'p>,
    usage: Usage,
    key: Option<NamedKey>,
    found: &mut Vec<Expression<'p>>,
) -> Result<()> {
    let whole = value.as_str().unwrap_or_default();
    let mut rest = whole;
    while let Some((before, inside, after)) = split(rest, usage).map_err(|it| it.at(value.at()))? {
        let at = |error: Error| error.at(value.origin_of(inside));
        let expression = expression::parse(inside).map_err(at)?;
        if expression.facts.contains(&Fact::Job(JobFact::ScriptLine)) {
            let cause = "script.line can only be tested, because a script may contain secrets";
            return Err(at(Error::new(cause).fix("use a hook to read the script")));
        }
        let is_whole_value = rest.len() == whole.len() && before.is_empty() && after.is_empty();
        if let Some(key) = key.filter(|_| is_whole_value) {
            check_measure(key, expression.measure).map_err(at)?;
        }
        found.push(expression);
        rest = after;
    }
    Ok(())
}

/// Fails if a key that takes a time or a size would get another kind of value. A text is accepted,
/// because it may be a time or a size in the scheduler's spelling.
fn check_measure(key: NamedKey, given: Measure) -> Result<()> {
    let Some(wanted) = key.measure() else { return Ok(()) };
    let example = if wanted == Measure::Time { "cpus * 1h" } else { "cpus * 4G" };
    if given == wanted || matches!(given, Measure::Text | Measure::Open) {
        return Ok(());
    }
    let (key, wanted, given) = (key.name(), wanted.noun(), given.noun());
    Err(Error::new(format!("`{key}` takes {wanted}, but this expression is {given}"))
        .fix(format!("give it the right unit, as in {example}")))
}
