//! Merges the brackets of two constraints. Slurm allows only one bracket, such as `[rack1|rack2]`,
//! in a constraint, so two brackets can be merged only if one of them implies the other.

use super::expression::{self, Term, has_alternatives};
use crate::base::bytes::Word;

const TWO_BRACKETS: &str = "Slurm allows one bracket";

/// Removes the bracket from the user's terms, if they have one, and returns the single bracket that
/// satisfies both it and the site's bracket. Fails if neither implies the other, or if the user's
/// bracket applies to only some of the user's alternatives.
pub fn take(user: &mut Vec<Term>, site: &[u8]) -> Result<Word, &'static str> {
    let Some(place) = user.iter().position(Term::is_bracket) else { return Ok(site.to_vec()) };
    let is_leading = place == 0 && user.get(1).is_none_or(|next| !next.is_alternative);
    if !is_leading && has_alternatives(user) {
        return Err(TWO_BRACKETS);
    }
    Ok(narrower(user.remove(place).text, site)?.to_vec())
}

/// Returns the bracket that implies the other, or fails if neither does.
///
/// A bracket requires all nodes to share one of its choices. So a bracket implies another if its
/// choices are a subset of the other's: `[a|b]` satisfies `[b|c|a]`.
pub fn narrower<'t>(one: &'t [u8], other: &'t [u8]) -> Result<&'t [u8], &'static str> {
    if one == other || is_subset_of(one, other) {
        Ok(one)
    } else if is_subset_of(other, one) {
        Ok(other)
    } else {
        Err(TWO_BRACKETS)
    }
}

fn is_subset_of(narrow: &[u8], wide: &[u8]) -> bool {
    match (choices(narrow), choices(wide)) {
        (Some(narrow), Some(wide)) => narrow.iter().all(|choice| wide.contains(choice)),
        _ => false,
    }
}

/// Returns the choices in a bracket, or `None` if it has an operator other than `|`.
fn choices(bracket: &[u8]) -> Option<Vec<&[u8]>> {
    let inner = expression::parse(bracket).ok()?.pop()?.inner;
    let is_plain_choice = inner.iter().skip(1).all(|term| term.is_alternative);
    if is_plain_choice { Some(inner.iter().map(|term| term.text).collect()) } else { None }
}
