//! Works out the `${{ }}` in the messages and values of a rule that has matched.

use std::cell::Cell;

use super::conditions::Subject;
use super::on_server::unknown_variable;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::units;
use crate::job::{Force, Semantics};
use crate::profile::fact::{FactValue, JobFact, Measure, UNREADABLE};
use crate::profile::template::{self, Usage};
use crate::profile::{
    ComputedValues, EntryValue, NamedKey, RequestKey, Rule, Settings, Text, expression,
};

/// Besides letters and digits, the bytes that no scheduler takes for a separator, a pattern or a
/// quote inside a value.
const PLAIN_PUNCTUATION: &[u8] = b"_.-/@";

/// The values that one rule's expressions come to, for one component of the job.
#[derive(Default)]
pub struct Computation {
    pub values: ComputedValues,
    /// One conflict for each value that is left out because it cannot be written exactly.
    pub conflicts: Vec<Error>,
}

/// Where a computed value goes, which decides how it is spelled.
#[derive(Clone, Copy)]
enum Target<'t> {
    Entry(RequestKey<'t>, Force),
    /// A word of `args`, with the word before it.
    Argument {
        previous: &'t str,
    },
}

/// Returns a message with each expression replaced by its value.
pub fn message(text: &Text, subject: &Subject) -> Result<String> {
    let (mut message, mut rest) = (String::new(), &*text.text);
    while !text.at.source().is_printed_by_hook()
        && let Some((before, inside, after)) = template::split(rest, Usage::Message)?
    {
        let expression = expression::parse(inside)?;
        message += before;
        message += &match subject.evaluate(&expression) {
            _ if !subject.knows_all(&expression.facts) => "unknown".into(),
            Ok(value) => expression.measure.shown(value.as_ref()),
            Err(_) => UNREADABLE.into(),
        };
        rest = after;
    }
    Ok(message + rest)
}

/// Computes the values of a rule's `set`, `defaults` and `args`. `semantics` is `None` if the
/// command is no scheduler's client.
#[inline(never)]
pub fn values(
    rule: &Rule,
    subject: &Subject,
    settings: &Settings,
    semantics: Option<&dyn Semantics>,
) -> Result<Computation> {
    let own = Settings::of_rule(rule);
    let mut wanted = Vec::new();
    for (entries, force) in [(&own.submit.set, Force::Set), (&own.submit.defaults, Force::Default)]
    {
        for entry in entries.iter().filter(|_| semantics.is_some()) {
            if let EntryValue::Computed { template, .. } = &entry.value {
                wanted.push((template, Target::Entry(entry.key, force)));
            }
        }
    }
    for (index, arg) in own.args.iter().enumerate().filter(|(_, arg)| arg.is_computed()) {
        let previous = index.checked_sub(1).map_or("", |before| &own.args[before].text);
        wanted.push((arg, Target::Argument { previous }));
    }

    if subject.caller.is_server() {
        wanted.retain(|(template, target)| {
            matches!(target, Target::Entry(..)) && unknown_variable(template).is_none()
        });
    }

    let mut computed = Computation::default();
    for (template, target) in wanted {
        match (Speller { subject, settings, semantics, template, target }).value() {
            Ok(Some(value)) => computed.values.add(template, value),
            Ok(None) => {}
            Err(error) if error.details().kind == ErrorKind::Conflict => {
                computed.conflicts.push(error)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(computed)
}

/// Computes one value, and spells it for its scheduler.
struct Speller<'s> {
    subject: &'s Subject<'s>,
    settings: &'s Settings<'s>,
    semantics: Option<&'s dyn Semantics>,
    template: &'s Text<'s>,
    target: Target<'s>,
}

impl Speller<'_> {
    /// Returns `None` if the value is left out.
    fn value(&self) -> Result<Option<Word>> {
        let is_absent = Cell::new(false);
        let result_of = |inside: &str, before: &[u8]| {
            let result = self.result_of(inside, before)?;
            is_absent.set(is_absent.get() || result.is_none());
            Ok(result.unwrap_or_default())
        };
        let value = self.subject.caller.expander().computed(self.template, &result_of)?;
        Ok((!is_absent.get()).then_some(value))
    }

    /// Spells the result of one expression. `before` is the part of the value that precedes it.
    fn result_of(&self, inside: &str, before: &[u8]) -> Result<Option<Word>> {
        let expression = expression::parse(inside)?;
        let name = show(inside.trim().as_bytes());
        let value = self.subject.evaluate(&expression).map_err(|unreadable| {
            let need = format_args!("the site's {} needs {name}", self.label());
            unreadable.conflict(need).kind(ErrorKind::Conflict)
        })?;
        let conflict = |why: &str, fix: &str| {
            let (label, shown) = (self.label(), expression.measure.shown(value.as_ref()));
            let cause = format!("the site's {label} is made from {name}, which is {shown}: {why}");
            Error::new(cause).fix(fix).kind(ErrorKind::Conflict)
        };
        expression.facts.iter().try_for_each(|&fact| self.subject.check_lookup(fact))?;
        match &value {
            None => self.subject.check_absent(&expression.facts).map(|()| None),
            Some(FactValue::Switch(is_on)) => Ok(Some(is_on.to_string().into())),
            // Schedulers take a time or a size of zero for no limit at all.
            &Some(FactValue::Number(number))
                if number <= 0.0 && expression.measure != Measure::Count =>
            {
                match self.target {
                    Target::Entry(_, Force::Default) => Ok(None),
                    _ => Err(conflict("it must be more than zero", "ask for more")),
                }
            }
            Some(_) if self.restates_memory(&value) => Ok(None),
            &Some(FactValue::Number(number)) if number < 0.0 && self.begins_argument(before) => {
                Err(conflict("that would be taken for an option", "ask for more"))
            }
            &Some(FactValue::Number(number)) => match self.spell(number, expression.measure) {
                Some(spelled) => Ok(Some(spelled)),
                None => Err(conflict("that cannot be written there", "ask for a definite amount")),
            },
            Some(texts) => {
                let text = texts.texts().collect::<Vec<_>>().join(&b',');
                match self.stays_one_value(&text, before) {
                    true => Ok(Some(text)),
                    false => Err(conflict(
                        "the scheduler might not take that for one value",
                        "give one name, of letters, digits and _ . - / @",
                    )),
                }
            }
        }
    }

    /// Rounds a number up and spells it. Returns `None` for an infinite one that has no spelling.
    fn spell(&self, number: f64, measure: Measure) -> Option<Word> {
        let fact = match self.target {
            // `Semantics::translate` takes these in the profile's own spelling.
            Target::Entry(RequestKey::Named(key), _) if key.measure() == Some(measure) => {
                return Some(match measure {
                    _ if number.is_infinite() => measure.infinity().into(),
                    Measure::Time => units::clock(number).into(),
                    _ => units::whole_size(number).into(),
                });
            }
            Target::Entry(RequestKey::Option(name), _) => Some(JobFact::Option(name)),
            Target::Entry(RequestKey::Resource(name), _) => Some(JobFact::Resource(name)),
            Target::Entry(RequestKey::Named(_), _) | Target::Argument { .. } => None,
        };
        Some(match (measure, self.subject.facts()) {
            _ if number.is_infinite() => return None,
            (Measure::Count, _) => (number.ceil() as i64).to_string().into(),
            (_, Some(facts)) => {
                facts.job.semantics.spell_quantity(fact, measure, number, facts.options())
            }
            (_, None) => measure.shown(Some(&FactValue::Number(number))).into(),
        })
    }

    /// Whether a user's text can stand behind `before` without becoming an option, a second item of
    /// a list, or the like.
    fn stays_one_value(&self, text: &[u8], before: &[u8]) -> bool {
        let is_plain = |byte: &u8| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || PLAIN_PUNCTUATION.contains(byte)
        };
        if self.begins_argument(before) && text.starts_with(b"-") {
            return false;
        }
        let Some(semantics) = self.semantics else { return true };
        let key = match self.target {
            Target::Entry(RequestKey::Named(key), _) => {
                // Only the translated key is needed. `1` is a placeholder that every key for a text
                // accepts.
                let translated = semantics.translate(key, b"1", &self.settings.resource_names);
                translated.ok().flatten().map(|translated| translated.key).unwrap_or_default()
            }
            Target::Entry(RequestKey::Option(name), _) => semantics.option_key(name.as_bytes()),
            Target::Entry(RequestKey::Resource(name), _) => name.into(),
            Target::Argument { previous } => match before.cut(b'=') {
                Some((key, _)) if key.starts_with(b"-") => key.to_vec(),
                _ => previous.into(),
            },
        };
        text.iter().all(is_plain) || semantics.is_free_text(&key)
    }

    /// Whether `set` would only give the job the memory that its fact shows already, as a cap such
    /// as `min(mem, 100G)` does to a job below it. That fact is the least that the job can get, so
    /// to write it in place of the user's own form would take memory away.
    fn restates_memory(&self, value: &Option<FactValue>) -> bool {
        let fact = match self.target {
            Target::Entry(RequestKey::Named(NamedKey::Mem), Force::Set) => JobFact::Mem,
            Target::Entry(RequestKey::Named(NamedKey::MemPerCpu), Force::Set) => JobFact::MemPerCpu,
            _ => return false,
        };
        self.subject.facts().is_some_and(|facts| facts.get(fact).is_ok_and(|own| own == *value))
    }

    fn begins_argument(&self, before: &[u8]) -> bool {
        matches!(self.target, Target::Argument { .. }) && before.is_empty()
    }

    fn label(&self) -> String {
        match self.target {
            Target::Entry(key, _) => key.to_string(),
            Target::Argument { .. } => format!("argument {}", show(self.template.bytes())),
        }
    }
}
