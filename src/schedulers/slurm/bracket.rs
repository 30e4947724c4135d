//! A constraint may have one bracket, such as `[rack1|rack2]`. This finds the one that says what
//! two of them do.

use super::expression::{self, Term, has_alternatives};
use crate::base::bytes::Word;

const TWO_BRACKETS: &str = "Slurm allows one bracket";

/// The one bracket that Slurm allows, which the user's terms lose if they have one. It must not be
/// a mere alternative there.
pub fn take(user: &mut Vec<Term>, site: &[u8]) -> Result<Word, &'static str> {
    let Some(place) = user.iter().position(Term::is_bracket) else { return Ok(site.to_vec()) };
    let is_in_front = place == 0 && user.get(1).is_none_or(|next| !next.is_alternative);
    if !is_in_front && has_alternatives(user) {
        return Err(TWO_BRACKETS);
    }
    Ok(narrower(user.remove(place).text, site)?.to_vec())
}

/// All nodes must share one of a bracket's kinds. So of two brackets, one that has only kinds of
/// the other says what both do: `[a|b]` meets `[b|c|a]`.
pub fn narrower<'t>(one: &'t [u8], other: &'t [u8]) -> Result<&'t [u8], &'static str> {
    if one == other || has_only_kinds_of(one, other) {
        Ok(one)
    } else if has_only_kinds_of(other, one) {
        Ok(other)
    } else {
        Err(TWO_BRACKETS)
    }
}

fn has_only_kinds_of(narrow: &[u8], wide: &[u8]) -> bool {
    match (kinds(narrow), kinds(wide)) {
        (Some(narrow), Some(wide)) => narrow.iter().all(|kind| wide.contains(kind)),
        _ => false,
    }
}

/// What a bracket chooses from, unless it has an operator other than `|`.
fn kinds(bracket: &[u8]) -> Option<Vec<&[u8]>> {
    let inner = expression::parse(bracket).ok()?.pop()?.inner;
    let is_plain_choice = inner.iter().skip(1).all(|term| term.is_alternative);
    if is_plain_choice { Some(inner.iter().map(|term| term.text).collect()) } else { None }
}
