//! Merges the site's constraint with the user's, so that a job must satisfy both.
//!
//! Slurm evaluates operators from left to right, but lets `&` bind tighter where a feature is
//! changeable, and parentheses do not nest. So the site's constraint is converted into clauses
//! without a top-level `|`, and all of them are added to each of the user's alternatives. The
//! result is right under both orders of evaluation. A bracket goes first, where SchedMD bug 16259
//! cannot mix it up with other terms.

use super::bracket;
use super::expression::{self, ExpressionError, Term, has_alternatives};
use crate::base::bytes::{Word, show};
use crate::base::error::Result;
use crate::profile::Text;

/// The length of the longest constraint that the controller accepts.
const MAX_BYTES: usize = 1024;

const BESIDE_COUNT: &str = "beside a node count, Slurm enforces no other feature";

/// The site's constraint, validated and split into the parts that are added to a user's constraint.
///
/// It is made from the `submit.constraint` of each layer. `job_constraint.rs` merges it into jobs
/// and steps, and `doctor` checks that the cluster has its features.
pub struct SiteConstraint {
    text: Word,
    /// The term in square brackets, such as `[rack1|rack2]`. Slurm allows at most one.
    bracket: Option<Word>,
    /// Whether a term has a node count, as in `a*2`. Such a constraint cannot be merged with
    /// another.
    has_count: bool,
    /// Whether `text` can be used as it was written. It cannot if its bracket must move to the
    /// front.
    is_in_order: bool,
    /// Everything outside the bracket, as clauses that must all be true. Each is one feature, or
    /// alternatives in parentheses such as `(a|b)`.
    clauses: Vec<Word>,
}

/// The result of merging a user's constraint with the site's.
#[derive(Debug, PartialEq)]
pub enum MergeResult {
    Text(Word),
    /// The user's text is invalid, and the controller will reject it anyway.
    Invalid,
    /// No expression can require both constraints. The text says why.
    Conflict(&'static str),
}

/// Features of which a node must have at least one.
type Clause<'t> = Vec<&'t [u8]>;

impl SiteConstraint {
    pub fn new(rule: &Text) -> Result<Self> {
        let text = rule.bytes();
        let bad = |why: &str| {
            let shown = show(&text[..text.len().min(200)]);
            let fix = "write features joined by & and |, \
                with one level of (groups) and at most one [choice|of|kinds]";
            rule.error(format!("the constraint '{shown}' cannot be used: {why}")).fix(fix)
        };
        if text.len() > MAX_BYTES || text.iter().any(u8::is_ascii_whitespace) {
            return Err(bad(
                "it has a space, which Slurm takes for part of a name, or more than 1024 bytes",
            ));
        }
        let terms = expression::parse(text).map_err(
            |(ExpressionError::Invalid(why) | ExpressionError::Ambiguous(why))| bad(why),
        )?;
        if terms.iter().any(Term::is_bracket) && has_alternatives(&terms) {
            return Err(bad("a bracket cannot be one of several alternatives"));
        }
        let Some(clauses) = clauses(&terms) else {
            return Err(bad("it is too involved to be merged within 1024 bytes"));
        };
        let spell = |names: Clause| match names.as_slice() {
            [name] => name.to_vec(),
            names => [b"(", &names.join(&b'|')[..], b")"].concat(),
        };
        let bracket = terms.iter().find(|term| term.is_bracket()).map(|term| term.text.to_vec());
        let has_count = has_count(&terms);
        let is_in_order = has_count || bracket.is_none() || terms[0].is_bracket();
        let clauses = clauses.into_iter().map(spell).collect();
        Ok(Self { text: text.to_vec(), bracket, has_count, is_in_order, clauses })
    }

    /// Combines the constraints of several layers into one that requires them all. `layers` must
    /// not be empty.
    pub fn of_layers(layers: &[Text]) -> Result<Self> {
        let mut combined = Self::new(&layers[0])?;
        for (place, later) in layers.iter().enumerate().skip(1) {
            if let Err(why) = combined.add(Self::new(later)?) {
                let shown = |text: &Text| format!("'{}' ({})", show(text.bytes()), text.at);
                let earlier: Vec<String> = layers[..place].iter().map(shown).collect();
                let cause = format!(
                    "the constraint '{}' cannot be met together with {}: {why}",
                    show(later.bytes()),
                    earlier.join(" and ")
                );
                return Err(later.error(cause).fix("ask for plain features, joined by & and |"));
            }
        }
        Ok(combined)
    }

    fn add(&mut self, later: Self) -> Result<(), &'static str> {
        if later.text == self.text {
            return Ok(());
        }
        if self.has_count || later.has_count {
            return Err(BESIDE_COUNT);
        }
        self.bracket = match (self.bracket.take(), later.bracket) {
            (Some(earlier), Some(own)) => Some(bracket::narrower(&own, &earlier)?.to_vec()),
            (earlier, own) => earlier.or(own),
        };
        for clause in later.clauses {
            if !self.clauses.contains(&clause) {
                self.clauses.push(clause);
            }
        }
        (self.text, self.is_in_order) = (self.merge_terms(Vec::new())?, true);
        Ok(())
    }

    /// Whether the bracket begins with parentheses, as in `[(a|b)|c]`. Slurm before 23.02.1
    /// misreads such a bracket even when nothing is merged with it.
    pub fn has_bracket_that_begins_with_group(&self) -> bool {
        self.bracket.as_ref().is_some_and(|bracket| bracket.starts_with(b"[("))
    }

    /// Merges the constraint with the user's parsed terms. If the site has `[s|t]&r`, the user's
    /// `a|b` becomes `[s|t]&a&r|b&r`. The error says why the two cannot be merged.
    fn merge_terms(&self, mut user: Vec<Term>) -> Result<Word, &'static str> {
        // Slurm would satisfy `a*2&b` with two nodes that have a, and none that has b
        // (node_scheduler.c, `valid_feature_counts`).
        if self.has_count || has_count(&user) {
            return Err(BESIDE_COUNT);
        }
        let mut parts: Vec<Word> = Vec::new();
        if let Some(bracket) = &self.bracket {
            parts.push(bracket::take(&mut user, bracket)?);
        }
        if !user.is_empty() {
            let alternatives = user.chunk_by(|_, next| !next.is_alternative);
            let alternatives: Vec<Word> = alternatives.map(|one| self.with_clauses(one)).collect();
            parts.push(alternatives.join(&b'|'));
        } else if !self.clauses.is_empty() {
            parts.push(self.with_clauses(&[]));
        }
        let merged = parts.join(&b'&');
        if merged.len() > MAX_BYTES {
            return Err("together they are longer than Slurm's 1024 bytes");
        }
        Ok(merged)
    }

    /// Returns one of the user's alternatives, followed by those of the site's clauses that it
    /// lacks.
    fn with_clauses(&self, terms: &[Term]) -> Word {
        // Bug 16259 can make Slurm ignore a term before the user's own bracket, so only the terms
        // after that bracket count as present.
        let after_bracket = terms.rsplit(Term::is_bracket).next().unwrap_or_default();
        let mut all: Vec<&[u8]> = terms.iter().map(|term| term.text).collect();
        for clause in &self.clauses {
            if after_bracket.iter().all(|term| term.text != clause) {
                all.push(clause);
            }
        }
        all.join(&b'&')
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Returns an expression that requires both the site's constraint and the user's. The user's
    /// may be empty.
    pub fn merge(&self, user: &[u8]) -> MergeResult {
        if self.is_in_order && (user.is_empty() || user == self.text) {
            return MergeResult::Text(self.text.clone());
        }
        if user.len() > MAX_BYTES {
            return MergeResult::Invalid;
        }
        let terms = if user.is_empty() { Ok(Vec::new()) } else { expression::parse(user) };
        match terms {
            Ok(terms) => {
                self.merge_terms(terms).map_or_else(MergeResult::Conflict, MergeResult::Text)
            }
            Err(ExpressionError::Invalid(_)) => MergeResult::Invalid,
            Err(ExpressionError::Ambiguous(why)) => MergeResult::Conflict(why),
        }
    }
}

/// Whether some site's constraint could have turned `user` into `merged`. A merge keeps the user's
/// features, so this tests that `merged` names them all.
pub fn could_come_from(merged: &[u8], user: &[u8]) -> bool {
    expression::features(user).all(|name| expression::features(merged).any(|kept| kept == name))
}

fn has_count(terms: &[Term]) -> bool {
    terms.iter().any(|term| term.has_count)
}

/// Converts the terms outside a bracket, evaluated from left to right, into clauses that must all
/// be true: `r&s|t` gives `r|t` and `s|t`. Returns `None` as soon as the clauses exceed Slurm's
/// limit, which also bounds the work.
fn clauses<'t>(terms: &[Term<'t>]) -> Option<Vec<Clause<'t>>> {
    let mut all: Vec<Clause> = Vec::new();
    for term in terms.iter().filter(|term| !term.is_bracket()) {
        let mut added =
            if term.inner.is_empty() { vec![vec![term.text]] } else { clauses(&term.inner)? };
        if term.is_alternative {
            added = either(&std::mem::take(&mut all), &added);
        }
        for clause in added {
            if !all.contains(&clause) {
                all.push(clause);
            }
            if all.iter().flatten().map(|name| name.len() + 1).sum::<usize>() > MAX_BYTES + 1 {
                return None;
            }
        }
    }
    Some(all)
}

/// Returns the clauses for "all of `left`, or all of `right`", which are the unions of each clause
/// on the left with each clause on the right.
fn either<'t>(left: &[Clause<'t>], right: &[Clause<'t>]) -> Vec<Clause<'t>> {
    let mut joined = Vec::new();
    for one in left {
        for other in right {
            let new_names = other.iter().filter(|name| !one.contains(name));
            joined.push(one.iter().chain(new_names).copied().collect());
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(site: &str, user: &str) -> MergeResult {
        SiteConstraint::new(&site.into()).unwrap().merge(user.as_bytes())
    }

    fn text(site: &str, user: &str) -> String {
        match merge(site, user) {
            MergeResult::Text(text) => String::from_utf8(text).unwrap(),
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
            ("[s|t]", "[t|s]&a", "[t|s]&a"),
            ("[s|t|u]", "[u|s]", "[u|s]"),
            ("[s|t]", "[t|u|s]", "[s|t]"),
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
    fn the_layers_hold_together() {
        let cases: [(&[&str], Option<&str>); 6] = [
            (&["s", "g"], Some("s&g")),
            (&["s|t", "g", "s|t"], Some("(s|t)&g")),
            (&["r", "[s|t|u]", "g&[t|s]"], Some("[t|s]&r&g")),
            (&["s*2", "s*2"], Some("s*2")),
            (&["s*2", "g"], None),
            (&["[s|t]", "[a|b]"], None),
        ];
        for (layers, combined) in cases {
            let layers: Vec<Text> = layers.iter().map(|&text| text.into()).collect();
            let found = SiteConstraint::of_layers(&layers).ok().map(|combined| combined.merge(b""));
            assert_eq!(found, combined.map(|text| MergeResult::Text(text.into())));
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
            ("[s|t]", "[s|a]"),
            ("s", "(a)b"),
            ("s", &long),
        ] {
            assert!(matches!(merge(site, user), MergeResult::Conflict(_)), "{site} and {user}");
        }
    }

    #[test]
    fn what_the_controller_rejects_is_left_to_it() {
        for user in ["(a", "a)", "&a", "a||b", "((a))", "[a|b]&[c|d]"] {
            assert_eq!(merge("s", user), MergeResult::Invalid, "{user}");
        }
    }

    /// Whether a node satisfies `terms`. The bits of `node` are its features, with `a` the lowest.
    fn satisfies(terms: &[Term], node: u8, and_binds_tighter: bool) -> bool {
        let one = |term: &Term| match term.inner.as_slice() {
            [] => node & 1 << (term.text[0] - b'a') != 0,
            inner => satisfies(inner, node, and_binds_tighter),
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
            if index > 0 {
                text.push(['&', '|', ','][random.usize(..3)]);
            }
            if may_group && random.u8(..4) == 0 {
                text += &format!("({})", random_expression(random, false));
            } else {
                text.push(random.char('a'..='e'));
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
            // Two equal texts are not merged, so the result keeps whatever meaning Slurm gives it.
            if site == user {
                continue;
            }
            for (node, tighter) in (0..32).flat_map(|node| [(node, false), (node, true)]) {
                let both =
                    satisfies(&site_terms, node, false) && satisfies(&user_terms, node, tighter);
                assert_eq!(
                    satisfies(&merged_terms, node, tighter),
                    both,
                    "{site} and {user} gave {merged}"
                );
            }
        }
    }
}
