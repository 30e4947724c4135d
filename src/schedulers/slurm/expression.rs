//! Parses Slurm's feature expressions, such as `intel&(ib|opa)&[rack1|rack2]` and `gpu*2`.
//!
//! The controller parses them in slurmctld/job_scheduler.c (`build_feature_list`, and in later
//! releases `_feature_string2list`).

/// One operand of an expression, with the operator that precedes it. The operand is a feature's
/// name, a `(group)` or a `[bracket]`.
#[derive(Clone, Debug)]
pub struct Term<'t> {
    /// Whether the preceding operator is `|`, rather than `&` or `,`.
    pub is_alternative: bool,
    pub text: &'t [u8],
    /// The terms inside a group or a bracket. A name has none.
    pub inner: Vec<Term<'t>>,
    /// Whether this term, or a term inside it, has a `*count`.
    pub has_count: bool,
}

/// The reason why an expression could not be parsed.
#[derive(Debug, PartialEq)]
pub enum ExpressionError {
    /// Every release of the controller rejects the expression.
    Invalid(&'static str),
    /// Some release of the controller accepts the expression, but gives it a meaning of its own.
    Ambiguous(&'static str),
}

const SPECIAL: &[u8] = b"&,|()[]*";

/// Returns whether `text` contains expression syntax, and so is more than one feature's name.
pub fn is_expression(text: &[u8]) -> bool {
    text.iter().any(|byte| SPECIAL.contains(byte))
}

/// Yields the name of each feature, without its count, even if the expression is not valid.
pub fn features(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let operands = text.split(|byte| *byte != b'*' && SPECIAL.contains(byte));
    let names = operands.filter_map(|operand| operand.split(|byte| *byte == b'*').next());
    names.filter(|name| !name.is_empty())
}

pub fn has_alternatives(terms: &[Term]) -> bool {
    terms.iter().any(|term| term.is_alternative)
}

impl Term<'_> {
    pub fn is_bracket(&self) -> bool {
        self.text.starts_with(b"[")
    }
}

/// Parses an expression into its top-level terms.
pub fn parse(text: &[u8]) -> Result<Vec<Term<'_>>, ExpressionError> {
    let mut rest = text;
    let terms = sequence(&mut rest, None)?;
    if terms.iter().filter(|term| term.is_bracket()).count() > 1 {
        return Err(ExpressionError::Invalid("it has two brackets"));
    }
    Ok(terms)
}

/// Parses terms up to and including `closer`, or to the end of the text if `closer` is `None`.
fn sequence<'t>(rest: &mut &'t [u8], closer: Option<u8>) -> Result<Vec<Term<'t>>, ExpressionError> {
    let (mut terms, mut is_alternative) = (Vec::new(), false);
    loop {
        terms.push(Term { is_alternative, ..term(rest, closer)? });
        match rest.split_off_first().copied() {
            next if next == closer => return Ok(terms),
            // The controller ignores an operator at the very end.
            Some(b'&' | b',' | b'|') if rest.is_empty() && closer.is_none() => return Ok(terms),
            Some(operator @ (b'&' | b',' | b'|')) => is_alternative = operator == b'|',
            None => {
                return Err(ExpressionError::Invalid("a parenthesis or a bracket is not closed"));
            }
            Some(b')' | b']') if closer.is_none() => {
                return Err(ExpressionError::Invalid("it closes what was not opened"));
            }
            Some(_) => {
                return Err(ExpressionError::Ambiguous(
                    "an operator is missing, or brackets and parentheses cross",
                ));
            }
        }
    }
}

/// Parses one term and its optional count. `closer` ends the enclosing group or bracket, if any.
fn term<'t>(rest: &mut &'t [u8], closer: Option<u8>) -> Result<Term<'t>, ExpressionError> {
    let start = *rest;
    let inner = match (start.first(), closer) {
        (Some(b'('), Some(b')')) | (Some(b'['), Some(b']')) => {
            return Err(ExpressionError::Invalid("parentheses or brackets are nested"));
        }
        (Some(b'['), Some(_)) => {
            return Err(ExpressionError::Ambiguous("it has a bracket inside parentheses"));
        }
        (Some(&opener @ (b'(' | b'[')), _) => {
            *rest = &start[1..];
            sequence(rest, Some(if opener == b'(' { b')' } else { b']' }))?
        }
        (Some(b')' | b']'), Some(_)) => {
            return Err(ExpressionError::Ambiguous("a feature's name is missing"));
        }
        _ => match start.iter().take_while(|byte| !SPECIAL.contains(byte)).count() {
            0 => return Err(ExpressionError::Invalid("a feature's name is missing")),
            length => {
                *rest = &start[length..];
                Vec::new()
            }
        },
    };
    let has_own_count = rest.starts_with(b"*");
    if has_own_count {
        let digits = rest[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if digits == 0 {
            return Err(ExpressionError::Ambiguous("a * has no number behind it"));
        }
        *rest = &rest[1 + digits..];
    }
    let has_count = has_own_count || inner.iter().any(|term| term.has_count);
    let text = &start[..start.len() - rest.len()];
    Ok(match inner.as_slice() {
        // A bracket with a single term offers no choice, so it is equivalent to that term.
        [only] if text.starts_with(b"[") && !has_count => only.clone(),
        _ => Term { is_alternative: false, text, inner, has_count },
    })
}
