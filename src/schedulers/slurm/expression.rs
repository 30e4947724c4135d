//! The grammar of Slurm's feature expressions, such as `intel&(ib|opa)&[rack1|rack2]` and `gpu*2`.
//!
//! The controller reads them in slurmctld/job_scheduler.c (`build_feature_list`, and in later
//! releases `_feature_string2list`).

/// A name, a `(group)` or a `[bracket]`, with the operator in front of it.
#[derive(Clone, Debug)]
pub struct Term<'t> {
    /// Whether `|` joins it to what stands before, and not `&` or `,`.
    pub is_alternative: bool,
    pub text: &'t [u8],
    /// A group's or a bracket's own terms.
    pub inner: Vec<Term<'t>>,
    /// Whether it, or a term inside it, has a `*count`.
    pub has_count: bool,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// Every controller rejects it.
    Invalid(&'static str),
    /// Some controller accepts it, in a meaning of its own.
    Odd(&'static str),
}

const SPECIAL: &[u8] = b"&,|()[]*";

pub fn is_expression(text: &[u8]) -> bool {
    text.iter().any(|byte| SPECIAL.contains(byte))
}

pub fn has_alternatives(terms: &[Term]) -> bool {
    terms.iter().any(|term| term.is_alternative)
}

impl Term<'_> {
    pub fn is_bracket(&self) -> bool {
        self.text.starts_with(b"[")
    }
}

pub fn parse(text: &[u8]) -> Result<Vec<Term<'_>>, Fault> {
    let mut rest = text;
    let terms = sequence(&mut rest, None)?;
    if terms.iter().filter(|term| term.is_bracket()).count() > 1 {
        return Err(Fault::Invalid("it has two brackets"));
    }
    Ok(terms)
}

/// The terms up to `closer`, or to the end.
fn sequence<'t>(rest: &mut &'t [u8], closer: Option<u8>) -> Result<Vec<Term<'t>>, Fault> {
    let (mut terms, mut is_alternative) = (Vec::new(), false);
    loop {
        terms.push(Term { is_alternative, ..term(rest, closer)? });
        match rest.split_off_first().copied() {
            next if next == closer => return Ok(terms),
            // The controller overlooks an operator at the very end.
            Some(b'&' | b',' | b'|') if rest.is_empty() && closer.is_none() => return Ok(terms),
            Some(operator @ (b'&' | b',' | b'|')) => is_alternative = operator == b'|',
            None => return Err(Fault::Invalid("a parenthesis or a bracket is not closed")),
            Some(b')' | b']') if closer.is_none() => {
                return Err(Fault::Invalid("it closes what was not opened"));
            }
            Some(_) => {
                return Err(Fault::Odd(
                    "an operator is missing, or brackets and parentheses cross",
                ));
            }
        }
    }
}

fn term<'t>(rest: &mut &'t [u8], closer: Option<u8>) -> Result<Term<'t>, Fault> {
    let start = *rest;
    let inner = match (start.first(), closer) {
        (Some(b'('), Some(b')')) | (Some(b'['), Some(b']')) => {
            return Err(Fault::Invalid("parentheses or brackets are nested"));
        }
        (Some(b'['), Some(_)) => return Err(Fault::Odd("it has a bracket inside parentheses")),
        (Some(&opener @ (b'(' | b'[')), _) => {
            *rest = &start[1..];
            sequence(rest, Some(if opener == b'(' { b')' } else { b']' }))?
        }
        (Some(b')' | b']'), Some(_)) => return Err(Fault::Odd("a feature's name is missing")),
        _ => match start.iter().take_while(|byte| !SPECIAL.contains(byte)).count() {
            0 => return Err(Fault::Invalid("a feature's name is missing")),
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
            return Err(Fault::Odd("a * has no number behind it"));
        }
        *rest = &rest[1 + digits..];
    }
    let has_count = has_own_count || inner.iter().any(|term| term.has_count);
    let text = &start[..start.len() - rest.len()];
    Ok(match inner.as_slice() {
        // A bracket with nothing to choose from is its one term.
        [only] if text.starts_with(b"[") && !has_count => only.clone(),
        _ => Term { is_alternative: false, text, inner, has_count },
    })
}
