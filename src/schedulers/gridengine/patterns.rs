//! Matches a rule's shell pattern with a request that may itself be a pattern or an expression.
//!
//! Only the server knows which queues exist. So the two match if some name satisfies both, because
//! the job could then land on a queue that the rule is about.

use crate::base::bytes::Bytes;
use crate::sys::matches_pattern;

/// An expression of this length or more matches nothing on the server. The limit also bounds the
/// recursion here.
const MAX_LENGTH: usize = 2048;
const OPERATORS: &[u8] = b"!|&() ";

/// Whether a name can match both a shell pattern and an expression such as `gpu*`, `a|b` or
/// `*.q&!(short*|test*)` (libs/sgeobj/sge_eval_expression.c, `sge_eval_expression`).
pub fn may_satisfy(pattern: &[u8], expression: &[u8]) -> bool {
    if !is_expression(expression) || expression.len() >= MAX_LENGTH {
        return matches_pattern(pattern, expression);
    }
    let mut matcher = Matcher { pattern: &tokens(pattern), rest: expression };
    match matcher.any_of() {
        Some(share) if matcher.rest.is_empty() => share > Share::NoName,
        _ => matches_pattern(pattern, expression),
    }
}

pub fn is_expression(name: &[u8]) -> bool {
    name.iter().any(|byte| b"*?[!|&(".contains(byte))
}

/// Whether every name that satisfies an expression matches a shell pattern. Only the plain cases
/// are recognised, such as `gpu-a*` under `gpu*`: a `*` of the pattern then covers each wildcard.
pub fn must_satisfy(pattern: &[u8], expression: &[u8]) -> bool {
    let has_any = |text: &[u8], bytes: &[u8]| text.iter().any(|byte| bytes.contains(byte));
    let is_covered = |alternative: &[u8]| {
        !has_any(pattern, b"?[")
            && !has_any(alternative, b"![")
            && matches_pattern(pattern, alternative)
    };
    pattern == expression || pattern == b"*" || expression.fields(b'|').all(is_covered)
}

/// Whether a pattern matches the value of `-pe`, either whole as `mpi 4` or by the name alone. The
/// request's name is a shell pattern, but no expression (libs/sgeobj/sge_pe.c, `pe_is_matching`).
pub fn matches_parallel_environment(pattern: &[u8], value: &[u8]) -> bool {
    let (name_pattern, slots_pattern) = pattern.cut(b' ').unwrap_or((pattern, b"*"));
    value.cut(b' ').is_some_and(|(name, slots)| {
        overlap(&tokens(name_pattern), &tokens(name)) && matches_pattern(slots_pattern, slots)
    })
}

/// Returns the alternatives in a reference to queues such as `a|b*@host`, without the hosts. The
/// first `@` ends the expression (libs/sgeobj/sge_qref.c, `qref_cq_rejected`).
pub fn queue_alternatives(reference: &[u8]) -> impl Iterator<Item = &[u8]> {
    let expression = reference.fields(b'@').next().unwrap_or_default();
    let has_brackets = expression.contains(&b'(');
    expression.split(move |&byte| byte == b'|' && !has_brackets).map(<[u8]>::trim_ascii)
}

/// How many of the names that a rule's pattern matches satisfy an expression. `&` takes the lesser
/// of two shares, and `|` the greater. For a plain name, the share is never `SomeNames`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Share {
    NoName,
    SomeNames,
    AllNames,
}

/// Parses an expression by recursive descent, and evaluates it on the way. Each method returns
/// `None` for a syntax error.
struct Matcher<'e> {
    pattern: &'e [&'e [u8]],
    rest: &'e [u8],
}

impl Matcher<'_> {
    fn any_of(&mut self) -> Option<Share> {
        let mut share = self.all_of()?;
        while self.eat(b'|') {
            share = share.max(self.all_of()?);
        }
        Some(share)
    }

    fn all_of(&mut self) -> Option<Share> {
        let mut share = self.term()?;
        while self.eat(b'&') {
            share = share.min(self.term()?);
        }
        Some(share)
    }

    fn term(&mut self) -> Option<Share> {
        if self.eat(b'!') {
            return Some(match self.term()? {
                Share::NoName => Share::AllNames,
                Share::SomeNames => Share::SomeNames,
                Share::AllNames => Share::NoName,
            });
        }
        if self.eat(b'(') {
            return self.any_of().filter(|_| self.eat(b')'));
        }
        // An operator ends a pattern even inside square brackets, as it does on the server.
        let length = self.rest.iter().take_while(|byte| !OPERATORS.contains(byte)).count();
        let requested = tokens(self.rest.split_off(..length).filter(|it| !it.is_empty())?);
        Some(match (covers(&requested, self.pattern), overlap(&requested, self.pattern)) {
            (true, _) => Share::AllNames,
            (false, true) => Share::SomeNames,
            (false, false) => Share::NoName,
        })
    }

    /// Consumes `operator` if it comes next, and returns whether it did.
    fn eat(&mut self, operator: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(&[operator]).map(|rest| self.rest = rest).is_some()
    }
}

/// Splits a shell pattern into tokens. Each is `*` or matches one byte, as `a`, `?` and `[a-z]` do.
fn tokens(mut pattern: &[u8]) -> Vec<&[u8]> {
    let mut tokens = Vec::new();
    while !pattern.is_empty() {
        let length = match pattern {
            [b'\\', _, ..] => 2,
            // The token ends at the first `]` after which it is a whole set, and not plain text.
            [b'[', ..] => (3..=pattern.len())
                .find(|&end| pattern[end - 1] == b']' && bytes_of(&pattern[..end]).next().is_some())
                .unwrap_or(1),
            _ => 1,
        };
        tokens.extend(pattern.split_off(..length));
    }
    tokens
}

/// Iterates over the bytes that a token matches.
fn bytes_of(token: &[u8]) -> impl Iterator<Item = u8> {
    (1..=u8::MAX).filter(move |&byte| has_byte(token, byte))
}

fn has_byte(token: &[u8], byte: u8) -> bool {
    match token {
        [b'*' | b'?'] => true,
        [own] => *own == byte,
        _ => matches_pattern(token, &[byte]),
    }
}

/// Whether some name matches both patterns.
fn overlap(one: &[&[u8]], other: &[&[u8]]) -> bool {
    align(one, other, true, |one, other| bytes_of(one).any(|byte| has_byte(other, byte)))
}

/// Whether `wide` certainly matches every name that `narrow` matches.
fn covers(wide: &[&[u8]], narrow: &[&[u8]]) -> bool {
    align(wide, narrow, false, |wide, narrow| bytes_of(narrow).all(|byte| has_byte(wide, byte)))
}

/// Whether two patterns can be walked to their ends side by side. A `*` in `one` absorbs any tokens
/// of `other`, and if `is_mutual`, a `*` in `other` absorbs those of `one` too. All other tokens
/// must `agree` in pairs.
fn align(one: &[&[u8]], other: &[&[u8]], is_mutual: bool, agree: fn(&[u8], &[u8]) -> bool) -> bool {
    // `reached[n]` says whether the tokens of `one` so far can be aligned with the first n tokens
    // of `other`.
    let mut reached = vec![false; other.len() + 1];
    reached[0] = true;
    for token in one.iter().copied().map(Some).chain([None]) {
        let mut next = vec![false; reached.len()];
        for index in 0..reached.len() {
            let facing = other.get(index).copied();
            let (is_star, faces_star) = (token == Some(b"*"), facing == Some(b"*"));
            if !reached[index] {
                continue;
            } else if is_star || is_mutual && faces_star {
                next[index] = true;
                reached[(index + 1).min(other.len())] = true;
            } else if let (Some(token), Some(facing), false) = (token, facing, faces_star) {
                next[index + 1] = agree(token, facing);
            }
        }
        if token.is_some() {
            reached = next;
        }
    }
    reached[other.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_patterns_overlap_if_a_short_name_matches_both() {
        let mut names = vec![String::new()];
        for index in 0..127 {
            names.extend(["a", "b"].map(|letter| format!("{}{letter}", names[index])));
        }
        let mut random = fastrand::Rng::with_seed(9);
        let mut pattern = || -> String {
            let length = random.usize(1..=3);
            let parts = ["a", "b", "*", "?", "[ab]", "[a]"];
            (0..length).map(|_| parts[random.usize(..parts.len())]).collect()
        };
        for _ in 0..500 {
            let [one, other] = [pattern(), pattern()].map(String::into_bytes);
            let of_other = || names.iter().filter(|it| matches_pattern(&other, it.as_bytes()));
            let is_in_one = |name: &String| matches_pattern(&one, name.as_bytes());
            let (one, other) = (tokens(&one), tokens(&other));
            assert_eq!(overlap(&one, &other), of_other().any(is_in_one), "{one:?} {other:?}");
            assert!(!covers(&one, &other) || of_other().all(is_in_one), "{one:?} {other:?}");
        }
    }
}
