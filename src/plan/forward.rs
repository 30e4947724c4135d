//! Collects the variables that must reach the ranks or the job: those that `forward` names, and
//! under an MPI preset every variable that the profile sets.

use super::edits::Edits;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::is_loader_list;
use crate::base::source::Origin;
use crate::job::{Exports, Forwarded, Forwarding, Reasons};
use crate::policy::Role;
use crate::policy::variables::Action;
use crate::profile::{Scope, Settings};

/// Returns the variables to forward that are set in `env`, which has the profile's `edits`.
#[inline(never)]
pub fn forwarding<'p>(
    settings: &Settings<'p>,
    role: Role,
    edits: &Edits<'p>,
    env: &Environment,
) -> Result<Forwarding<'p>> {
    let is_for_command_alone =
        |name: &[u8]| settings.libraries.scope_at(Scope::Command).is_some() && is_loader_list(name);
    let mut variables = for_job_alone(edits, env);
    let mut add = |name: &[u8], at| -> Result<()> {
        check_name(name, at)?;
        if let Some(value) = env.get(name)
            && let Err(index) = variables.binary_search_by_key(&name, |known| &known.name)
        {
            let (edits, name, value) = (edits.of_list(name), name.to_vec(), value.to_vec());
            variables.insert(index, Forwarded { name, value, needs_value: false, edits, at });
        }
        Ok(())
    };

    for text in settings.forward.iter() {
        if is_for_command_alone(text.bytes()) {
            let cause = format!(
                "{} cannot be forwarded, because scope = \"command\" keeps it to the command",
                text.text
            );
            let fix = "take it out of `forward`, or set libraries.scope = \"inherit\"";
            return Err(text.error(cause).fix(fix));
        }
        add(text.bytes(), text.at)?;
    }
    if role.forwards_all {
        for edit in
            edits.list.iter().filter(|edit| edit.action.sets() && !is_for_command_alone(&edit.name))
        {
            add(&edit.name, edit.at)?;
        }
    }
    Ok(Forwarding { variables })
}

/// Returns LD_LIBRARY_PATH and LD_PRELOAD as `scope = "job"` edits them, sorted by name. They are
/// forwarded with their values, because the launcher's own environment lacks those edits.
fn for_job_alone<'p>(edits: &Edits<'p>, env: &Environment) -> Vec<Forwarded<'p>> {
    let mut variables = Vec::new();
    for same_list in edits.for_job.chunk_by(|one, next| one.name == next.name) {
        let (name, at) = (&same_list[0].name[..], same_list[0].at);
        let mut value = env.get(name).unwrap_or_default().to_vec();
        for edit in same_list {
            if let Action::List(list) = &edit.action {
                value = list.apply(name, Some(&value)).unwrap_or_default();
            }
        }
        let (edits, name) = (edits.of_list(name), name.to_vec());
        variables.push(Forwarded { name, value, needs_value: true, edits, at });
    }
    variables
}

/// Validates the name of a variable to forward. The name is inserted into lists such as `--export`,
/// in which commas, quotes, `ALL` and `NONE` have a special meaning.
fn check_name(name: &[u8], at: Origin) -> Result<()> {
    let is_keyword = name.eq_ignore_ascii_case(b"ALL") || name.eq_ignore_ascii_case(b"NONE");
    if !name.is_empty() && name.is_alphanumeric_or(b"_.%") && !is_keyword {
        return Ok(());
    }
    let cause = format!("\"{}\" is not a name that a launcher can forward", show(name));
    let fix = "give each variable's name as an item of its own, with no value or pattern";
    Err(Error::new(cause).at(at).fix(fix))
}

/// Prevents a variable that only the profile sets from overriding a value that the user listed for
/// the job. `env` has the profile's edits. Returns the names of the variables that are set in it.
///
/// Under `qsub -V -v A=mine` or `srun --export=ALL,A=mine`, an A in the client's environment
/// overrides the listed value. If the caller had no A, `mine` would have won without the profile,
/// and it must win with the profile too. So A is set to `mine` in the client's environment, with
/// the profile's edits applied if A is a list.
#[inline(never)]
pub fn keep_listed_values(
    exports: &Exports,
    edits: &Edits,
    env: &mut Environment,
    reasons: &mut Reasons,
) -> Vec<Word> {
    let mut kept = Vec::new();
    for (name, listed) in &exports.outranked {
        // In a job's step the caller has the variable, because the job got it from this very list.
        let would_have_won = env.inherited(name).is_none_or(|own| own == listed);
        let is_for_job_alone = edits.for_job.iter().any(|edit| edit.name == &name[..]);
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
