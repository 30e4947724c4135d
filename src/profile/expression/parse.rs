//! Parses an expression by recursive descent, and checks its units on the way.
//!
//! ```text
//! sum     = product { (" + " | " - ") product }
//! product = operand { ("*" | "/") operand }
//! operand = QUANTITY | FACT | "(" sum ")" | FUNCTION "(" sum { "," sum } ")"
//! ```

use super::tree::{Expression, Node, Operation};
use super::unit::Unit;
use crate::base::bytes::show;
use crate::base::error::{Error, Result};
use crate::base::units;
use crate::profile::fact::{Fact, Measure, unknown_fact};

const MAX_BYTES: usize = 1000;
/// The most brackets that may be open at once. It bounds the parser's recursion.
const MAX_DEPTH: usize = 16;
const MINUS_FIX: &str = "a minus needs a space on each side, because names have hyphens";

struct Parser<'p> {
    text: &'p str,
    /// The part of `text` that has not been read yet. It never begins with white space.
    rest: &'p str,
    depth: usize,
    facts: Vec<Fact<'p>>,
}

/// A part of an expression that has been parsed.
struct Term<'p> {
    node: Node<'p>,
    /// The unit, or `None` for a fact that is no number.
    unit: Option<Unit>,
    /// The text from the start of the term on, by which an error points at it.
    start: &'p str,
}

/// An error says where in `text` the mistake is. The caller adds the place in the profile.
#[inline(never)]
pub fn parse(text: &str) -> Result<Expression<'_>> {
    let text = text.trim();
    if text.len() > MAX_BYTES {
        let cause = format!("an expression is longer than {MAX_BYTES} bytes");
        return Err(Error::new(cause).fix("shorten it, or use a hook"));
    }
    let mut parser = Parser { text, rest: text, depth: 0, facts: Vec::new() };
    let Term { node, unit, .. } = parser.sum()?;
    if !parser.rest.is_empty() {
        let error = parser.error(parser.rest, "an operator is missing, or is unknown");
        return Err(error.fix("use + - * / between two values; a comparison goes into the test"));
    }
    let measure = match node {
        Node::Fact(fact) => fact.measure(),
        _ => unit.and_then(Unit::measure).ok_or_else(|| {
            let error = parser.error(text, "the result is no number, time or size");
            error.fix("divide by a quantity to remove its unit, as in mem / 1G * time")
        })?,
    };
    Ok(Expression { root: node, measure, facts: parser.facts })
}

impl<'p> Parser<'p> {
    fn sum(&mut self) -> Result<Term<'p>> {
        let mut sum = self.product()?;
        loop {
            let sign = self.rest;
            let operation = if self.take('+') {
                Operation::Add
            } else if self.take('-') {
                let before = &self.text[..self.text.len() - sign.len()];
                if !before.ends_with(char::is_whitespace)
                    || !sign[1..].starts_with(char::is_whitespace)
                {
                    return Err(self.error(sign, "this minus touches a value").fix(MINUS_FIX));
                }
                Operation::Subtract
            } else {
                return Ok(sum);
            };
            let next = self.product()?;
            sum = self.combine(operation, sum, next)?;
        }
    }

    fn product(&mut self) -> Result<Term<'p>> {
        let mut product = self.operand()?;
        loop {
            let operation = if self.take('*') {
                Operation::Multiply
            } else if self.take('/') {
                Operation::Divide
            } else {
                return Ok(product);
            };
            let next = self.operand()?;
            product = self.combine(operation, product, next)?;
        }
    }

    fn operand(&mut self) -> Result<Term<'p>> {
        let start = self.rest;
        if self.take('(') {
            let inner = self.nested_sum()?;
            self.close_bracket()?;
            return Ok(Term { start, ..inner });
        }
        let is_part = |it: char| it.is_alphanumeric() || "_.:-".contains(it);
        let (word, rest) = start.split_at(start.find(|it| !is_part(it)).unwrap_or(start.len()));
        self.rest = rest.trim_start();
        match word.chars().next() {
            None | Some('-') => Err(self
                .error(start, "a value is missing")
                .fix("write a fact, a number, a time such as 2h, or a size such as 4G")),
            Some('0'..='9' | '.') => self.quantity(word, start),
            Some(_) if self.take('(') => self.function(word, start),
            Some(_) => self.fact(word, start),
        }
    }

    fn quantity(&self, word: &str, start: &'p str) -> Result<Term<'p>> {
        let bytes = word.as_bytes();
        let (number, measure) = (units::decimal(bytes).zip(Some(Measure::Count)))
            .or(units::duration(bytes).zip(Some(Measure::Time)))
            .or(units::size(bytes).zip(Some(Measure::Size)))
            .ok_or_else(|| {
                let fix = if word.contains('-') { MINUS_FIX } else { "write 1.5, 90m, 2d or 4G" };
                self.error(start, &format!("{word} is no number, time or size")).fix(fix)
            })?;
        Ok(Term { node: Node::Number(number), unit: Unit::of(measure), start })
    }

    fn fact(&mut self, name: &'p str, start: &'p str) -> Result<Term<'p>> {
        let Some(fact) = Fact::by_full_name(name) else {
            let unknown = unknown_fact(name);
            let mut before_hyphens = name.match_indices('-').map(|(index, _)| &name[..index]);
            let is_subtraction = before_hyphens.any(|first| Fact::named(first).is_some());
            let mut fix = unknown.details().fix.clone().unwrap_or_default();
            if is_subtraction {
                fix = format!("{MINUS_FIX}. Otherwise {fix}");
            }
            let is_alone = name == self.text;
            let error =
                if is_alone { unknown } else { self.error(start, &unknown.details().cause) };
            return Err(error.fix(fix));
        };
        if !self.facts.contains(&fact) {
            self.facts.push(fact);
        }
        Ok(Term { node: Node::Fact(fact), unit: Unit::of(fact.measure()), start })
    }

    /// Parses the arguments of a function, whose opening bracket has been read.
    fn function(&mut self, name: &str, start: &'p str) -> Result<Term<'p>> {
        let first = self.nested_sum()?;
        let result = match name {
            "ceil" | "floor" => {
                let round = if name == "ceil" { f64::ceil } else { f64::floor };
                let unit = Some(self.unit_of(&first)?);
                Term { node: Node::Rounded(round, first.node.into()), unit, start }
            }
            "min" | "max" if self.rest.starts_with(',') => {
                let operation = if name == "min" { Operation::Min } else { Operation::Max };
                let mut result = first;
                while self.take(',') {
                    let next = self.nested_sum()?;
                    result = self.combine(operation, result, next)?;
                }
                Term { start, ..result }
            }
            "min" | "max" => {
                let error = self.error(self.rest, &format!("{name} needs a second value"));
                return Err(error.fix(format!("write {name}(ONE, OTHER)")));
            }
            _ => {
                let error = self.error(start, &format!("there is no function {name}"));
                return Err(error.fix("use min, max, ceil or floor"));
            }
        };
        self.close_bracket()?;
        Ok(result)
    }

    fn nested_sum(&mut self) -> Result<Term<'p>> {
        if self.depth == MAX_DEPTH {
            let what = format!("brackets are nested more than {MAX_DEPTH} deep");
            return Err(self.error(self.rest, &what).fix("use fewer"));
        }
        self.depth += 1;
        let sum = self.sum()?;
        self.depth -= 1;
        Ok(sum)
    }

    fn close_bracket(&mut self) -> Result<()> {
        match self.take(')') {
            true => Ok(()),
            false => Err(self.error(self.rest, "a bracket is not closed").fix("add a ) there")),
        }
    }

    fn combine(&self, operation: Operation, left: Term<'p>, right: Term<'p>) -> Result<Term<'p>> {
        let (left_unit, right_unit) = (self.unit_of(&left)?, self.unit_of(&right)?);
        let unit = match operation {
            Operation::Multiply => left_unit.times(right_unit),
            Operation::Divide => left_unit.divided_by(right_unit),
            _ if left_unit == right_unit => left_unit,
            _ => {
                let what = format!("this is {right_unit}, but the value before it is {left_unit}");
                let fix = "give both the same kind of unit: 5m is five minutes, and 5M is a size";
                return Err(self.error(right.start, &what).fix(fix));
            }
        };
        let node = Node::Combined(operation, Box::new([left.node, right.node]));
        Ok(Term { node, unit: Some(unit), start: left.start })
    }

    fn unit_of(&self, term: &Term) -> Result<Unit> {
        term.unit.ok_or_else(|| {
            let error = self.error(term.start, "this fact is no number, time or size");
            error.fix("let it stand alone, or compute with a fact such as cpus, time or mem")
        })
    }

    /// Reads `sign` if it comes next.
    fn take(&mut self, sign: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(sign) else { return false };
        self.rest = rest.trim_start();
        true
    }

    /// `from` is the text from the mistake on.
    #[cold]
    fn error(&self, from: &str, what: &str) -> Error {
        let place = match from.len() {
            length if length == self.text.len() => String::new(),
            0 => ", at its end".into(),
            _ => format!(", at `{}`", show(from.as_bytes())),
        };
        Error::new(format!("in the expression `{}`{place}: {what}", show(self.text.as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::fact::FactValue;

    /// Evaluates for a job with 50 CPUs, no GPU, 2 hours, all of the memory, and no array.
    fn shown(text: &str) -> String {
        let expression = parse(text).unwrap();
        let value_of = |fact: Fact| {
            let facts = [("cpus", 50.0), ("gpus", 0.0), ("time", 7200.0), ("mem", f64::INFINITY)];
            let found = facts.into_iter().find(|(name, _)| *name == fact.to_string());
            Ok::<_, ()>(found.map(|(_, number)| FactValue::Number(number)))
        };
        expression.measure.shown(expression.evaluate(&value_of).unwrap().as_ref())
    }

    #[test]
    fn what_an_expression_comes_to() {
        let cases = [
            ("1 + 2*3 - 4/8", "6.5"),
            ("10 - 2 - 3", "5"),
            ("16 / 4 / 2", "2"),
            ("(1+2) * 3", "9"),
            ("cpus * time", "100:00:00"),
            ("time / 30m", "4"),
            ("time - 1-00:00:00", "-22:00:00"),
            ("cpus * 1.5G / 25", "3G"),
            ("2G * time / 1G", "4:00:00"),
            ("min(cpus, 64, 8) + max(gpus, 1)", "9"),
            ("ceil(cpus / 8) + floor(cpus / 8)", "13"),
            ("ceil(cpus * 1.1)", "55"),
            ("mem / cpus", "all"),
            ("min(mem, 4G)", "4G"),
            ("gpus * mem", "0K"),
            ("mem - mem", "not given"),
            ("cpus / gpus", "not given"),
            ("max(array, 1)", "not given"),
        ];
        for (text, expected) in cases {
            assert_eq!(shown(text), expected, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        let cases = [
            ("time + mem", "at `mem`: this is a size, but the value before it is a time"),
            ("max(mem, 512m)", "at `512m)`: this is a time"),
            ("time * time", "the result is no number, time or size"),
            ("cpus * gpu", "at `gpu`: there is no fact `gpu`. Fix: did you mean `gpus`"),
            ("cpus-1", "a minus needs a space"),
            ("cpus -1", "at `-1`: this minus touches a value"),
            ("4-1", "a minus needs a space"),
            ("2 * account", "at `account`: this fact is no number"),
            ("ceil(option.nice)", "at `option.nice)`: this fact is no number"),
            ("cpus *", "at its end: a value is missing"),
            ("", "a value is missing"),
            ("(cpus", "at its end: a bracket is not closed"),
            ("cpus > 4", "at `> 4`: an operator is missing"),
            ("round(cpus)", "there is no function round"),
            ("min(cpus)", "at `)`: min needs a second value"),
            ("2 * 4X", "at `4X`: 4X is no number"),
            (&format!("{}1", "(".repeat(17)), "nested more than 16 deep"),
            (&"1 + ".repeat(251), "longer than 1000 bytes"),
        ];
        for (text, expected) in cases {
            let message = parse(text).err().unwrap().to_string();
            assert!(message.contains(expected) && message.contains("Fix"), "{text}: {message}");
        }
    }
}
