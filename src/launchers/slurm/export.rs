//! `forward` under Slurm's `--export`.

use super::request::{Asked, Request};
use super::{Additions, Client, option};
use crate::base::bytes::Bytes;
use crate::base::error::Result;
use crate::launchers::{Launch, variable_list};

pub(super) fn add(request: &Request, launch: &mut Launch, additions: &mut Additions) -> Result<()> {
    for (component, words) in additions.iter_mut().enumerate() {
        if request.asked(component, "export-file", &launch.env).is_some() {
            return launch.cannot_forward(
                "--export-file gives the job's whole environment",
                "use --export instead",
            );
        }
        match request.asked(component, "export", &launch.env) {
            // A batch job has its first component's variables, which a word of ours here would change.
            Some(_)
                if component > 0
                    && request.client == Client::Sbatch
                    && request.segment(component).last("export").is_none() => {}
            Some(asked) => words
                .extend(merge(request.client, &asked, launch)?.map(|list| option("export", &list))),
            None => launch.outcome.exports.all |= component == 0,
        }
    }
    launch.note_forwarding(if request.client == Client::Salloc {
        "inheritance"
    } else {
        "--export"
    });
    Ok(())
}

/// The list that replaces the user's, if it has to be replaced.
fn merge(client: Client, asked: &Asked, launch: &mut Launch) -> Result<Option<Vec<u8>>> {
    if client == Client::Sbatch && asked.value.eq_ignore_ascii_case(b"NIL") {
        let why = "a list in place of --export=NIL would make Slurm load the login environment";
        return launch.cannot_forward(why, "use --export=NONE").map(|()| None);
    }
    let mut items = variable_list::split(&asked.value);
    let is_none = |item: &&[u8]| item.eq_ignore_ascii_case(b"NONE");
    match client {
        // srun reads no further. To sbatch it is a name like any other, unless it stands alone.
        Client::Srun => items.truncate(items.iter().position(is_none).unwrap_or(items.len())),
        _ => items.retain(|item| !is_none(item)),
    }
    let has_all = items.iter().any(|item| item.eq_ignore_ascii_case(b"ALL"));
    launch.outcome.exports.all |= has_all;
    launch.export_named(&items);
    if launch.forwarded.first().is_none() {
        return Ok(None);
    }
    if client == Client::Srun && has_all {
        // Under ALL, srun's own value of a variable beats the one in the list.
        for (name, value) in items.iter().filter_map(|item| item.cut(b'=')) {
            if launch.forwarded.contains(name) && launch.env.inherited(name).is_none() {
                launch.env.set(
                    name.to_vec(),
                    Some(launch.forwarded.merge(name, value).unwrap_or(value.to_vec())),
                );
            }
        }
    }
    Ok(launch.forward_in_list(&items, !has_all)?.filter(|merged| *merged != asked.value))
}
