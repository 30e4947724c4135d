//! Parses and extends `--export`, which selects the client's variables that the job gets. Without
//! that option, the job gets all of them.

use super::options::Client;
use crate::base::bytes::{Bytes, Word};
use crate::grammar::variable_list::{self, VariableList};
use crate::job::{Decision, Exports, Forwarding, JobOptions, ValueSource};

pub const KEY: &str = "--export";

/// What one component says about its variables.
enum Export<'o> {
    /// The component has no list, or has one that Slurm does not use.
    Nothing,
    /// `--export-file` gives the whole environment.
    File,
    /// `--export=NIL` passes no variables. Unlike `NONE` or a list, it does not load the login
    /// environment either (sbatch/sbatch.c, `_fill_job_desc_from_opts`).
    Nil,
    List(&'o [u8]),
}

/// Returns the variables that the components pass on to the job.
pub fn exports(client: Client, components: &[JobOptions]) -> Exports {
    let mut exports = Exports { all: client == Client::Salloc, ..Exports::default() };
    for export in of_each_component(client, components) {
        let Export::List(text) = export else { continue };
        let list = parse_list(client, text);
        list.add_to(&mut exports);
        // srun lets its own variables override the whole list. sbatch lets them override the items
        // before ALL, as in `A=1,ALL` (common/env.c, `env_merge_filter`).
        if let Some(all_at) = list.items.iter().position(is_all) {
            let end = if client == Client::Srun { list.items.len() } else { all_at };
            exports.client_wins |= end > 0;
            for (name, value) in list.items[..end].iter().filter_map(|item| item.cut(b'=')) {
                exports.outranked.push((name.to_vec(), value.to_vec()));
            }
        }
    }
    exports
}

/// Decides the `--export` with which each component also gets the forwarded variables.
pub fn forward<'p>(
    client: Client,
    forwarding: &Forwarding<'p>,
    components: &[JobOptions],
    decision: &mut Decision<'p>,
) {
    for (component, export) in of_each_component(client, components).enumerate() {
        let conflict = match export {
            Export::Nothing => continue,
            Export::File => {
                let why = "--export-file gives the job's whole environment";
                return decision.conflicts.push(forwarding.conflict(why, "use --export instead"));
            }
            Export::Nil => forwarding.conflict(
                "a list in place of --export=NIL would make Slurm load the login environment",
                "use --export=NONE",
            ),
            Export::List(text) => match parse_list(client, text).merged(forwarding) {
                Ok(merged) if merged == text => continue,
                Ok(merged) => {
                    decision.set(component, KEY.as_bytes(), merged, ValueSource::Forward);
                    continue;
                }
                Err(conflict) => conflict,
            },
        };
        decision.conflicts.push(conflict);
    }
    // salloc starts no task, so a value for the job alone is left to the srun or mpirun inside it.
    if client != Client::Salloc {
        forwarding.explain(KEY, &mut decision.reasons);
    } else if forwarding.variables.iter().all(|variable| !variable.needs_value) {
        forwarding.explain("inheritance", &mut decision.reasons);
    }
}

/// Yields what each component says, up to the first component that has `--export-file`.
fn of_each_component(
    client: Client,
    components: &[JobOptions],
) -> impl Iterator<Item = Export<'_>> {
    let has_file = |options: &JobOptions| options.get("--export-file").is_some();
    let count = components.iter().position(has_file).map_or(components.len(), |index| index + 1);
    components[..count].iter().enumerate().map(move |(index, options)| match options.get(KEY) {
        _ if has_file(options) => Export::File,
        // A later component inherits the list of the first.
        None if index > 0 || client == Client::Salloc => Export::Nothing,
        None => Export::List(b"ALL"),
        // A batch job has the variables of its first component. Writing a list into a later segment
        // would change those, so a later list counts only if it is on the command line already.
        Some(list)
            if client == Client::Sbatch && index > 0 && !list.source.is_on_command_line() =>
        {
            Export::Nothing
        }
        Some(list) if client != Client::Srun && list.value.eq_ignore_ascii_case(b"NIL") => {
            Export::Nil
        }
        Some(list) => Export::List(&list.value),
    })
}

fn parse_list(client: Client, text: &[u8]) -> VariableList {
    let mut items = variable_list::split(text);
    let is_none = |item: &Word| item.eq_ignore_ascii_case(b"NONE");
    if client == Client::Srun {
        // In `A,NONE,B` srun stops at NONE (srun's `_build_user_env`).
        items.truncate(items.iter().position(is_none).unwrap_or(items.len()));
    } else {
        // To sbatch NONE is a name like any other, unless it stands alone.
        items.retain(|item| !is_none(item));
    }
    VariableList { has_all: items.iter().any(is_all), items }
}

fn is_all(item: &Word) -> bool {
    item.eq_ignore_ascii_case(b"ALL")
}
