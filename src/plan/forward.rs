//! Which variables must reach the ranks or the job: those in `forward`, and under an MPI preset
//! all that the profile sets.

use super::edit::{Action, Edit};
use super::edits::Edits;
use super::role::Role;
use crate::base::bytes::{Bytes, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::is_loader_list;
use crate::base::source::Origin;
use crate::job::Forward;
use crate::profile::{Scope, Settings};

/// Those that are set, sorted by name.
#[inline(never)]
pub fn variables<'p>(
    settings: &'p Settings<'p>,
    role: Role,
    edits: &Edits<'p>,
    env: &Environment,
) -> Result<Vec<Forward<'p>>> {
    let is_private =
        |name| settings.libraries.scope_at(Scope::Command).is_some() && is_loader_list(name);
    let mut variables = for_job_alone(edits, env);
    let mut add = |name: &'p [u8], at| -> Result<()> {
        check_name(name, at)?;
        if let Some(value) = env.get(name)
            && let Err(place) = variables.binary_search_by_key(&name, |known| known.name)
        {
            let (value, edits) = (value.to_vec(), edits.of_list(name));
            variables.insert(place, Forward { name, value, needs_value: false, edits, at });
        }
        Ok(())
    };

    for text in settings.forward.iter() {
        if is_private(text.bytes()) {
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
        for edit in edits.list.iter().filter(|edit| edit.action.sets() && !is_private(edit.name)) {
            add(edit.name, edit.at)?;
        }
    }
    Ok(variables)
}

/// The loader's lists under `scope = "job"`, sorted by name.
fn for_job_alone<'p>(edits: &Edits<'p>, env: &Environment) -> Vec<Forward<'p>> {
    let mut variables = Vec::new();
    for same_list in edits.for_job.chunk_by(|one, next| one.name == next.name) {
        let Edit { name, at, .. } = same_list[0];
        let mut value = env.get(name).unwrap_or_default().to_vec();
        for edit in same_list {
            if let Action::List(list) = &edit.action {
                value = list.apply(name, Some(&value)).unwrap_or_default();
            }
        }
        variables.push(Forward { name, value, needs_value: true, edits: edits.of_list(name), at });
    }
    variables
}

/// The name goes into lists in which commas, quotes, `ALL` and `NONE` mean something.
fn check_name(name: &[u8], at: Origin) -> Result<()> {
    let is_keyword = name.eq_ignore_ascii_case(b"ALL") || name.eq_ignore_ascii_case(b"NONE");
    if !name.is_empty() && name.is_alphanumeric_or(b"_.%") && !is_keyword {
        return Ok(());
    }
    let cause = format!("\"{}\" is not a name that a launcher can forward", show(name));
    let fix = "give each variable's name as an item of its own, with no value or pattern";
    Err(Error::new(cause).at(at).fix(fix))
}
