//! Merges the site's constraint with the user's, so that both hold.
//!
//! Slurm reads operators from left to right, but lets `&` bind tighter where a feature is
//! changeable, and parentheses do not nest. So the site's side is turned into clauses without a
//! top-level `|`, and each of the user's alternatives gets them all: that is right under both
//! readings. A bracket goes first, where SchedMD bug 16259 cannot mix it up with other terms.

use super::expression::{self, Fault, Term};
use crate::base::bytes::{Word, show};
use crate::base::error::Result;
use crate::profile::{Origin, Text};

/// The controller's limit.
const MOST_BYTES: usize = 1024;
const TOO_LONG: &str = "together they are longer than Slurm's 1024 bytes";

pub struct SiteConstraint<'p> {
    pub text: &'p [u8],
    pub at: Origin<'p>,
    terms: Vec<Term<'p>>,
    /// All must hold. Each is a name, or names with `|` in parentheses.
    clauses: Vec<Word>,
}

#[derive(Debug, PartialEq)]
pub enum Merged {
    Text(Word),
    /// The user's text is one that the controller rejects.
    Invalid,
    Conflict(&'static str),
}

impl<'p> SiteConstraint<'p> {
    pub fn new(rule: &'p Text<'p>) -> Result<Self> {
        let text = rule.bytes();
        let bad = |why: &str| {
            rule.error(format!("the constraint '{}' cannot be used: {why}", show(&text[..text.len().min(200)])))
                .fix("write features joined by & and |, with one level of (groups) and at most one [choice|of|kinds]")
        };
        if text.len() > MOST_BYTES || text.iter().any(u8::is_ascii_whitespace) {
            return Err(bad(
                "it has a space, which Slurm takes for part of a name, or more than 1024 bytes",
            ));
        }
        let terms =
            expression::parse(text).map_err(|(Fault::Invalid(why) | Fault::Odd(why))| bad(why))?;
        if terms.iter().any(Term::is_bracket) && terms.iter().any(|term| term.is_alternative) {
            return Err(bad("a bracket cannot be one of several alternatives"));
        }
        let clauses = clauses(&terms)
            .ok_or_else(|| bad("it is too involved to be merged within 1024 bytes"))?;
        let spell = |names: Vec<&[u8]>| match names.as_slice() {
            [name] => name.to_vec(),
            names => [b"(", &names.join(&b'|')[..], b")"].concat(),
        };
        Ok(Self { text, at: rule.at, clauses: clauses.into_iter().map(spell).collect(), terms })
    }

    /// Every feature that it names.
    pub fn features(&self) -> Vec<&'p [u8]> {
        let names = self
            .text
            .split(|byte| b"&,|()[]".contains(byte))
            .filter_map(|name| name.split(|&byte| byte == b'*').next());
        names.filter(|name| !name.is_empty()).collect()
    }

    /// Whether Slurm before 23.02.1 misreads it even when it stands alone.
    pub fn has_bracket_that_begins_with_group(&self) -> bool {
        self.terms.iter().any(|term| term.text.starts_with(b"[("))
    }

    pub fn merge(&self, user: &[u8]) -> Merged {
        let bracket = self.terms.iter().find(|term| term.is_bracket());
        let has_count = self.terms.iter().any(|term| term.has_count);
        let is_in_order = has_count || bracket.is_none() || self.terms[0].is_bracket();
        if is_in_order && (user.is_empty() || user == self.text) {
            return Merged::Text(self.text.to_vec());
        }
        let mut terms = match expression::parse(user) {
            _ if user.is_empty() => Vec::new(),
            _ if user.len() > MOST_BYTES => return Merged::Invalid,
            Ok(terms) => terms,
            Err(Fault::Invalid(_)) => return Merged::Invalid,
            Err(Fault::Odd(why)) => return Merged::Conflict(why),
        };
        if has_count || terms.iter().any(|term| term.has_count) {
            return Merged::Conflict("beside a node count, Slurm enforces no other feature");
        }
        if let (Some(bracket), Some(place)) = (bracket, terms.iter().position(Term::is_bracket)) {
            let is_in_front = place == 0 && terms.get(1).is_none_or(|next| !next.is_alternative);
            if terms[place].text != bracket.text
                || !is_in_front && terms.iter().any(|term| term.is_alternative)
            {
                return Merged::Conflict("Slurm allows one bracket");
            }
            terms.remove(place);
        }

        let mut alternatives: Vec<Word> = terms
            .chunk_by(|_, next| !next.is_alternative)
            .map(|terms| self.with_clauses(terms))
            .collect();
        if alternatives.is_empty() && !self.clauses.is_empty() {
            alternatives.push(self.with_clauses(&[]));
        }
        let rest = alternatives.join(&b'|');
        let parts = bracket
            .map(|term| term.text)
            .into_iter()
            .chain((!rest.is_empty()).then_some(rest.as_slice()));
        match parts.collect::<Vec<_>>().join(&b'&') {
            merged if merged.len() > MOST_BYTES => Merged::Conflict(TOO_LONG),
            merged => Merged::Text(merged),
        }
    }

    fn with_clauses(&self, terms: &[Term]) -> Word {
        // Bug 16259 can void a term in front of the user's own bracket.
        let sure = terms.rsplit(Term::is_bracket).next().unwrap_or_default();
        let missing = self
            .clauses
            .iter()
            .map(Word::as_slice)
            .filter(|&clause| sure.iter().all(|term| term.text != clause));
        terms.iter().map(|term| term.text).chain(missing).collect::<Vec<_>>().join(&b'&')
    }
}

/// The terms outside a bracket, read from left to right, as clauses that must all hold.
fn clauses<'t>(terms: &[Term<'t>]) -> Option<Vec<Vec<&'t [u8]>>> {
    let mut all: Vec<Vec<&[u8]>> = Vec::new();
    for term in terms.iter().filter(|term| !term.is_bracket()) {
        let own = if term.inner.is_empty() { vec![vec![term.text]] } else { clauses(&term.inner)? };
        let either = |left: &Vec<&'t [u8]>, right: &Vec<&'t [u8]>| {
            left.iter().chain(right.iter().filter(|name| !left.contains(name))).copied().collect()
        };
        let added: Vec<Vec<&[u8]>> = match term.is_alternative {
            true => std::mem::take(&mut all)
                .iter()
                .flat_map(|left| own.iter().map(move |right| either(left, right)))
                .collect(),
            false => own,
        };
        for clause in added {
            if !all.contains(&clause) {
                all.push(clause);
            }
            if all.iter().flatten().map(|name| name.len() + 1).sum::<usize>() > MOST_BYTES + 1 {
                return None;
            }
        }
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Source;

    fn merge(site: &str, user: &str) -> Merged {
        let source = Source::new("profile".into(), String::new());
        let rule = Text { text: site.into(), at: source.origin(0) };
        SiteConstraint::new(&rule).unwrap().merge(user.as_bytes())
    }

    fn text(site: &str, user: &str) -> String {
        match merge(site, user) {
            Merged::Text(text) => String::from_utf8(text).unwrap(),
            other => panic!("{site} and {user}: {other:?}"),
        }
    }

    #[test]
    fn known_merges() {
        let cases = [
            ("s", "", "s"),
            ("s|t", "", "s|t"),
            ("s", "a|b&(c|d)", "a&s|b&(c|d)&s"),
            ("s|t", "a,b", "a&b&(s|t)"),
            ("r&s|t", "a", "a&(r|t)&(s|t)"),
            ("s", "[a|b]", "[a|b]&s"),
            ("s", "s&[a|(b|c)]", "s&[a|(b|c)]&s"),
            ("s", "a&", "a&s"),
            ("[s|(t|u)]", "a|b", "[s|(t|u)]&a|b"),
            ("[s|t]", "a&[s|t]", "[s|t]&a"),
            ("[s|t]", "[a]", "[s|t]&a"),
            ("r&[s|t]", "", "[s|t]&r"),
            ("r&[s|t]", "a|b", "[s|t]&a&r|b&r"),
            ("s*2", "s*2", "s*2"),
        ];
        for (site, user, merged) in cases {
            assert_eq!(text(site, user), merged, "{site} and {user}");
        }
    }

    #[test]
    fn what_has_no_safe_merge_is_a_conflict() {
        let long = "a|".repeat(400) + "a";
        for (site, user) in [
            ("s", "a*2"),
            ("s", "[a*1&b*1]"),
            ("s*2", "a"),
            ("[s|t]", "[a|b]"),
            ("[s|t]", "a|[s|t]"),
            ("s", "(a)b"),
            ("s", &long),
        ] {
            assert!(matches!(merge(site, user), Merged::Conflict(_)), "{site} and {user}");
        }
    }

    #[test]
    fn what_the_controller_rejects_is_left_to_it() {
        for user in ["(a", "a)", "&a", "a||b", "((a))", "[a|b]&[c|d]"] {
            assert_eq!(merge("s", user), Merged::Invalid, "{user}");
        }
    }

    /// Whether a node has what `terms` ask for. Its features are the bits of `node`, `a` first.
    fn holds(terms: &[Term], node: u8, and_binds_tighter: bool) -> bool {
        let one = |term: &Term| match term.inner.as_slice() {
            [] => node & 1 << (term.text[0] - b'a') != 0,
            inner => holds(inner, node, and_binds_tighter),
        };
        if and_binds_tighter {
            return terms
                .chunk_by(|_, next| !next.is_alternative)
                .any(|terms| terms.iter().all(one));
        }
        terms.iter().fold(true, |before, term| {
            if term.is_alternative { before | one(term) } else { before & one(term) }
        })
    }

    fn random_expression(random: &mut fastrand::Rng, may_group: bool) -> String {
        let mut text = String::new();
        for index in 0..random.usize(1..5) {
            text.extend((index > 0).then(|| ['&', '|', ','][random.usize(..3)]));
            match may_group && random.u8(..4) == 0 {
                true => text += &format!("({})", random_expression(random, false)),
                false => text.push(random.char('a'..='e')),
            }
        }
        text
    }

    #[test]
    fn both_sides_hold_under_both_readings_and_a_second_merge_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (site, user) =
                (random_expression(&mut random, true), random_expression(&mut random, true));
            let merged = text(&site, &user);
            assert_eq!(text(&site, &merged), merged);
            let [site_terms, user_terms, merged_terms] =
                [&site, &user, &merged].map(|text| expression::parse(text.as_bytes()).unwrap());
            for (node, tighter) in
                (0..32).flat_map(|node| [(node, false), (node, true)]).filter(|_| site != user)
            {
                let both = holds(&site_terms, node, false) && holds(&user_terms, node, tighter);
                assert_eq!(
                    holds(&merged_terms, node, tighter),
                    both,
                    "{site} and {user} gave {merged}"
                );
            }
        }
    }
}
