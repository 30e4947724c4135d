//! Reads a call of qsub, qrsh, qsh or qlogin into a job.

use std::path::{Path, PathBuf};

use super::options;
use super::request::{CELL_FILE, ReadFile, Request, cell};
use super::write::Layout;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::user;
use crate::grammar::outline::Reach;
use crate::grammar::{Form, Grammar, Operand, Read, Scripts, Secret, Spot, Surroundings, Unread};
use crate::job::Kind;

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    Batch,
    Interactive,
}

impl Grammar for Client {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let is_batch = *self == Self::Batch;
        let read_file = |name: &[u8]| around.read_options(name);
        let defaults = if around.is_blind {
            Request::default()
        } else {
            read_defaults(around.env, &read_file)
        };

        // The command line is read twice: first it says where the script is, and then it overrides
        // the script.
        let mut request = defaults.clone();
        let end = request.add_command_line(words, &read_file)?;
        if request.creates_no_job {
            return Err(Unread::NoJob);
        }
        let operand = words.get(end).map(Word::as_slice).filter(|&word| word != b"--");
        // Without an operand qsub reads standard input, and the others open a login session.
        let is_login = !is_batch && operand.is_none();
        let is_binary = request.is_binary.unwrap_or(!is_batch);
        if !is_login && !is_binary {
            let operand = operand.map(|path| Operand { index: end, path });
            let prefix = request.prefix.take().unwrap_or(b"#$".to_vec());
            let reach = Reach { prefixes: &[&prefix], commands: usize::MAX };
            let script =
                scripts.read_in_place(operand, Some(reach), around)?.ok_or(Unread::NoJob)?;
            // `-C ""` turns directives off.
            if !prefix.is_empty() {
                request = defaults;
                request.add_script(&script, &prefix, &read_file);
                request.add_command_line(words, &read_file)?;
            }
        }

        let mut job = request.to_job(if is_batch { Kind::Batch } else { Kind::Interactive });
        job.wants_terminal = is_login || request.wants_terminal;
        Ok(Read { job, writer: Box::new(Layout { options: &words[..end], request, is_login }) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        let (spot, form) = match options::first(&words[index..]) {
            Ok([option, _]) if option == b"-v" => (Spot::whole(index + 1), Form::List),
            // `-adds v NAME VALUE`, and the same with -mods.
            Ok([_, list, _, _]) if list == b"v" => (Spot::whole(index + 3), Form::Value),
            // Typed as for PBS, with the list attached.
            Err(_) if words[index].starts_with(b"-v") => (Spot::whole(index), Form::List),
            _ => return None,
        };
        Some(Secret { spot, form })
    }
}

/// The three files of defaults, weakest first (clients/common/read_defaults.c,
/// `opt_list_append_opts_from_default_files`).
fn read_defaults(env: &Environment, read_file: ReadFile) -> Request {
    let mut request = Request::default();
    let mut add = |path: PathBuf, name| {
        request.add_file(&read_file(path_bytes(&path)), name, read_file);
    };
    if let Some(root) = env.get_nonempty(b"SGE_ROOT") {
        add(root.as_path().join(cell(env)).join("common/sge_request"), CELL_FILE);
    }
    // The client asks the name service, whatever HOME says.
    if let Some(home) =
        user::own_account().map(|account| account.home).as_deref().or(env.get_nonempty(b"HOME"))
    {
        add(home.as_path().join(".sge_request"), "~/.sge_request");
    }
    add(Path::new(".sge_request").into(), "./.sge_request");
    request
}

#[cfg(test)]
mod tests {
    use super::Client::{Batch, Interactive};
    use crate::grammar::testing::summary;

    #[test]
    fn the_last_hard_request_wins() {
        let three = "run\n#$ -l clc=3";
        let cases = [
            (Batch, "job", three, "Batch, 3 from a directive"),
            (Batch, "-l a=1,clc=1 job", three, "Batch, 1 from the command line"),
            (Batch, "-soft -l clc=1 job", three, "Batch, 3 from a directive"),
            (Batch, "job", "#$ -soft\n#$ -l clc=2.0# two", "Batch, 2 from a directive"),
            (Batch, "-clear job", three, "Batch"),
            (Batch, "-b y job", three, "Batch"),
            (Batch, "-C '' job", three, "Batch"),
            (Batch, "-C '#X' job", "#X -odd 1 -l clc=4", "Batch, 4 from a directive"),
            (Batch, "-pe mpi 4 -@ job -b y app", "-l clc=5", "Batch, 5 from a -@ file"),
            (Batch, "-odd job", "", "unknown -odd"),
            (Batch, "-l", "", "Rejected"),
            (Batch, "-help", "", "NoJob"),
            (Interactive, "job", three, "Interactive"),
            (Interactive, "-b n job", three, "Interactive, 3 from a directive"),
            (Interactive, "-inherit node app", "", "NoJob"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(summary(&client, line, script), expected, "{line}");
        }
    }
}
