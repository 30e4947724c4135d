//! A parsed expression, and its value for one call.

use crate::profile::fact::{Fact, FactValue, Measure};

/// A parsed expression whose units have been checked.
pub struct Expression<'p> {
    pub(super) root: Node<'p>,
    /// What kind of value the result is.
    pub measure: Measure,
    /// Each fact that the expression names, once.
    pub facts: Vec<Fact<'p>>,
}

pub enum Node<'p> {
    /// A count, a time in seconds or a size in bytes.
    Number(f64),
    Fact(Fact<'p>),
    Rounded(fn(f64) -> f64, Box<Node<'p>>),
    Combined(Operation, Box<[Node<'p>; 2]>),
}

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

impl<'p> Expression<'p> {
    /// Returns the fact, if the expression is nothing but one.
    pub fn lone_fact(&self) -> Option<Fact<'p>> {
        if let Node::Fact(fact) = self.root { Some(fact) } else { None }
    }

    /// Computes the result, which is absent if a fact is absent or a divisor is zero. An error of
    /// `value_of` is passed on.
    pub fn evaluate<E>(
        &self,
        value_of: &dyn Fn(Fact<'p>) -> Result<Option<FactValue>, E>,
    ) -> Result<Option<FactValue>, E> {
        match self.lone_fact() {
            Some(fact) => value_of(fact),
            None => Ok(self.root.number(value_of)?.map(FactValue::Number)),
        }
    }
}

impl<'p> Node<'p> {
    fn number<E>(
        &self,
        value_of: &dyn Fn(Fact<'p>) -> Result<Option<FactValue>, E>,
    ) -> Result<Option<f64>, E> {
        Ok(match self {
            Self::Number(number) => Some(*number),
            Self::Fact(fact) => match value_of(*fact)? {
                Some(FactValue::Number(number)) => Some(number),
                _ => None,
            },
            Self::Rounded(round, operand) => operand.number(value_of)?.map(round),
            Self::Combined(operation, operands) => {
                let [left, right] = &**operands;
                let both = left.number(value_of)?.zip(right.number(value_of)?);
                both.and_then(|(left, right)| operation.apply(left, right))
            }
        })
    }
}

impl Operation {
    /// An operand is infinite for an unlimited time, and for all of a node's memory.
    fn apply(self, left: f64, right: f64) -> Option<f64> {
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            // A job without GPUs uses no GPU hours, however long it runs.
            Self::Multiply if left == 0.0 || right == 0.0 => 0.0,
            Self::Multiply => left * right,
            Self::Divide if right == 0.0 => return None,
            Self::Divide => left / right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        };
        (!result.is_nan()).then(|| without_rounding_error(result))
    }
}

/// In floating point, `50 * 1.1` is a little more than 55, and would be rounded up to 56.
fn without_rounding_error(number: f64) -> f64 {
    let whole = number.round();
    if (number - whole).abs() <= whole.abs() * 1e-14 { whole } else { number }
}
