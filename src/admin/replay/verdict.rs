//! What the tally needs to know of one call that has been evaluated again.

use crate::base::place::FileId;
use crate::policy::{Evaluation, RuleOutcome};

/// How a call would fare under the new profile, compared with how it did fare. The outcomes are in
/// order of importance.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Outcome {
    Refused,
    Allowed,
    Changed,
    Unknown,
    Same,
}

/// The result of one call. Unlike an `Evaluation`, it borrows nothing from the call.
pub struct Verdict {
    pub outcome: Outcome,
    /// The rules that have matched or may match, in order.
    pub rules: Vec<RuleVerdict>,
    /// The label of the row that gets the call if no rule accounts for its outcome.
    pub cause: Option<String>,
    /// What the record lacks, if that leaves the outcome or a rule unknown.
    pub gaps: Vec<Gap>,
}

pub struct RuleVerdict {
    /// The rule's position in the profile's files.
    pub key: (FileId, usize),
    pub outcome: RuleOutcome,
    /// False if an earlier rule has refused the call, so that a link would not have tried this one.
    pub is_reached: bool,
}

/// Something that sacct's record of a job does not tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// The column that would tell, if there is one.
    pub column: Option<&'static str>,
    pub why: &'static str,
}

impl Verdict {
    pub fn new(evaluation: &Evaluation, outcome: Outcome) -> Self {
        let (mut rules, mut is_reached) = (Vec::new(), true);
        for result in &evaluation.rule_results {
            if result.has_matched() || result.outcome == RuleOutcome::Unknown {
                let key = result.at.key();
                rules.push(RuleVerdict { key, outcome: result.outcome, is_reached });
                is_reached &= result.outcome != RuleOutcome::Refused;
            }
        }
        let refusal = evaluation.verdict.as_ref().err().filter(|_| outcome == Outcome::Refused);
        let cause = refusal.and_then(|it| Some(it.details().place.as_ref()?.label.clone()));
        Self { outcome, rules, cause, gaps: Vec::new() }
    }

    /// Calls `evaluate(true)`, which also tries the rules after a refusal. If one of those needs a
    /// variable that the record lacks, the refusal would become unknown. The call is then evaluated
    /// again without them.
    pub fn of_every_rule(mut evaluate: impl FnMut(bool) -> Self) -> Self {
        let verdict = evaluate(true);
        let is_refused = verdict.rules.iter().any(|rule| rule.outcome == RuleOutcome::Refused);
        if is_refused && verdict.outcome == Outcome::Unknown { evaluate(false) } else { verdict }
    }
}
