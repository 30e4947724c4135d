//! Splits a rule's message or value at each `${{ EXPRESSION }}`.

use super::overlay::Value;
use crate::base::bytes::Bytes;
use crate::base::error::{Error, Result};
use crate::base::source::{EXPRESSION_START, LAST_FILE_LAYER};

const EXPRESSION_END: &str = "}}";

/// What a string of a rule is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// `refuse` or `warn`, in which a dollar sign is text unless it begins an expression.
    Message,
    /// A word of `args`, or a value of `set` or `defaults`, in which `$$` is a dollar sign.
    Value,
}

/// Splits a text at its first expression. Returns the text before it, the expression without its
/// braces, and the text after it.
pub fn split(text: &str, usage: Usage) -> Result<Option<(&str, &str, &str)>> {
    let is_escaped = |&start: &usize| {
        let dollars_before = text[..start].bytes().rev().take_while(|&byte| byte == b'$').count();
        usage == Usage::Value && dollars_before % 2 == 1
    };
    // A substring search of `str` has a set-up that takes longer than scanning a short text.
    let is_start =
        |&start: &usize| text.as_bytes()[start..].starts_with(EXPRESSION_START.as_bytes());
    let mut starts = (0..text.len()).filter(is_start);
    let Some(start) = starts.find(|start| !is_escaped(start)) else { return Ok(None) };
    let rest = &text[start + EXPRESSION_START.len()..];
    let end = rest.as_bytes().find(EXPRESSION_END.as_bytes()).ok_or_else(|| {
        Error::new(format!("a `{EXPRESSION_START}` is not closed"))
            .fix(format!("end the expression with {EXPRESSION_END}"))
    })?;
    Ok(Some((&text[..start], &rest[..end], &rest[end + EXPRESSION_END.len()..])))
}

/// Whether a value belongs to a rule and has an expression, so that it can be computed only when
/// the rule matches.
pub fn is_computed(value: Value) -> bool {
    value.may_have_expression()
        && value.at().layer() > LAST_FILE_LAYER
        && value.as_str().is_some_and(|text| matches!(split(text, Usage::Value), Ok(Some(_))))
}

#[cold]
pub fn misplaced() -> Error {
    Error::new("an expression cannot stand here")
        .fix("use it in a rule's refuse, warn, args, submit.set or submit.defaults")
}
