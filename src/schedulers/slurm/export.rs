//! `--export`, which says what the job gets of the client's variables. Without it, that is all.

use super::client::Client;
use super::fields::{EXPORT, EXPORT_FILE};
use super::request::Request;
use crate::base::bytes::{Bytes, Word};
use crate::grammar::Rewrite;
use crate::grammar::variable_list::{self, VariableList};
use crate::job::{Exports, Forwarding};

pub struct Export {
    client: Client,
    /// For each component, up to the first that has a file.
    given: Vec<Given>,
}

enum Given {
    /// Nothing that must be rewritten.
    Nothing,
    File,
    /// `NIL`: no variables, and not the login environment either, which `NONE` and any list load
    /// (sbatch/sbatch.c, `_fill_job_desc_from_opts`).
    Nil,
    List {
        text: Word,
        list: VariableList,
    },
}

impl Export {
    pub fn read(request: &Request, exports: &mut Exports) -> Self {
        let client = request.client;
        let mut given = Vec::new();
        for component in 0..request.components.len() {
            if request.asked(component, EXPORT_FILE).is_some() {
                given.push(Given::File);
                break;
            }
            // A batch job has its first component's variables, which a word of ours in a later
            // segment would change.
            let is_typed = request.line.segment(component).last(EXPORT.name()).is_some();
            let has_no_say = client == Client::Sbatch && component > 0 && !is_typed;
            given.push(match request.asked(component, EXPORT) {
                // The later components take the first one's over.
                None if component > 0 => Given::Nothing,
                None if client == Client::Salloc => {
                    exports.all = true;
                    Given::Nothing
                }
                None => read_list("ALL".into(), request, exports),
                Some(_) if has_no_say => Given::Nothing,
                Some(asked) => read_list(asked.value, request, exports),
            });
        }
        Self { client, given }
    }

    /// `additions` are the words to add to each component.
    pub fn write(
        &self,
        forwarding: &Forwarding,
        additions: &mut [Vec<Word>],
        rewrite: &mut Rewrite,
    ) {
        for (given, words) in self.given.iter().zip(additions) {
            match given {
                Given::Nothing => {}
                Given::File => {
                    let why = "--export-file gives the job's whole environment";
                    return rewrite.cannot_forward(forwarding, why, "use --export instead");
                }
                Given::Nil => {
                    let why = "a list in place of --export=NIL would make Slurm load the \
                        login environment";
                    rewrite.cannot_forward(forwarding, why, "use --export=NONE");
                }
                Given::List { text, list } => {
                    if let Some(items) = list.merged(forwarding, rewrite)
                        && items.join(&b',') != *text
                    {
                        words.push(EXPORT.with(&items.join(&b',')));
                    }
                }
            }
        }
        rewrite.forwarded_by = match self.client {
            Client::Sbatch | Client::Srun => Some(EXPORT.spelled),
            // It starts no task. The srun or mpirun inside it must bring those values.
            Client::Salloc if forwarding.with_values().next().is_some() => None,
            Client::Salloc => Some("inheritance"),
        };
    }
}

fn read_list(text: Word, request: &Request, exports: &mut Exports) -> Given {
    let is_srun = request.client == Client::Srun;
    if !is_srun && text.eq_ignore_ascii_case(b"NIL") {
        return Given::Nil;
    }
    let mut items = variable_list::split(&text);
    let is_none = |item: &Word| item.eq_ignore_ascii_case(b"NONE");
    if is_srun {
        // In `A,NONE,B` srun stops at NONE (srun's `_build_user_env`).
        items.truncate(items.iter().position(is_none).unwrap_or(items.len()));
    } else {
        // To sbatch it is a name like any other, unless it stands alone.
        items.retain(|item| !is_none(item));
    }
    let all_at = items.iter().position(|item| item.eq_ignore_ascii_case(b"ALL"));
    let list = VariableList { items, has_all: all_at.is_some() };
    list.add_to(exports);
    // srun lays its own variables over the whole list. sbatch does so where ALL stands, as in
    // `A=1,ALL` (common/env.c, `env_merge_filter`).
    if let Some(place) = all_at {
        exports.client_wins |= is_srun || place > 0;
        let end = if is_srun { list.items.len() } else { place };
        for (name, value) in list.items[..end].iter().filter_map(|item| item.cut(b'=')) {
            exports.outranked.push((name.to_vec(), value.to_vec()));
        }
    }
    Given::List { text, list }
}
