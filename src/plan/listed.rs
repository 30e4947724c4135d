//! Keeps a value that the user listed for the job from losing to one that only the profile sets.
//!
//! Under `qsub -V -v A=mine`, or `srun --export=ALL,A=mine`, the client's own A beats the list's.
//! If the caller had no A, `mine` would have won without the profile. It still must, so it becomes
//! the client's own value, with the profile's edits if A is a list.

use super::edits::Edits;
use super::reasons::Reasons;
use crate::base::bytes::{Word, show};
use crate::base::environment::Environment;
use crate::job::Exports;

/// `env` has the profile's edits. Returns the names of the variables that were set in it.
pub fn keep_values(
    exports: &Exports,
    edits: &Edits,
    env: &mut Environment,
    reasons: &mut Reasons,
) -> Vec<Word> {
    let mut kept = Vec::new();
    for (name, listed) in &exports.outranked {
        // In a job's step the caller has the variable, because the job got it from this very list.
        let would_have_won = env.inherited(name).is_none_or(|own| own == listed);
        let is_for_job_alone = edits.for_job.iter().any(|edit| edit.name == name);
        if would_have_won
            && !is_for_job_alone
            && env.get(name) != env.inherited(name)
            && env.get(name).is_some()
        {
            let mut value = listed.clone();
            for edit in edits.of_list(name) {
                value = edit.apply(name, Some(&value)).unwrap_or_default();
            }
            let why = || format!("is {}, because the request lists a value", show(&value));
            reasons.add(None, show(name), why);
            env.set(name.clone(), Some(value));
            kept.push(name.clone());
        }
    }
    kept
}
