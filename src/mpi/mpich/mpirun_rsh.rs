//! MVAPICH's mpirun_rsh: `[OPTION...] [HOST...] [NAME=VALUE...] PROGRAM`.

use crate::base::bytes::{Bytes, Word, assignment, name_of, show};
use crate::base::error::Result;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, ParseError, Patch, RanksGrammar, RanksRequest, ValuePosition};
use crate::job::{Exports, Forwarding};

const TAKES_VALUE: &str = "np n ppn hostfile launcher spawnfile config dpmspawn sg sparehosts";

/// The grammar of mpirun_rsh's command line.
pub struct MpirunRsh;

/// A parsed call, of which only the user's `NAME=VALUE` words matter for forwarding.
struct Assignments<'w> {
    /// The index of the first assignment, or of the program if there is none.
    start: usize,
    words: &'w [Word],
    /// Whether the call has `-export` or `-export-all`.
    exports_all: bool,
}

impl RanksGrammar for MpirunRsh {
    fn parse<'w>(
        &self,
        words: &'w [Word],
        _: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError> {
        let mut exports_all = false;
        let (mut index, mut ranks, mut has_host_file) = (0, 0, false);
        while let Some([b'-', option @ ..]) = words.get(index).map(Word::as_slice) {
            let option = option.strip_prefix(b"-").unwrap_or(option);
            match option {
                b"h" | b"help" | b"v" | b"version" => return Err(ParseError::NoJob),
                b"np" | b"n" => {
                    ranks = words.get(index + 1).and_then(|it| it.number()).unwrap_or(0)
                }
                b"hostfile" | b"ppn" => has_host_file = true,
                b"export" | b"export-all" => exports_all = true,
                _ => {}
            }
            index += if option.is_one_of(TAKES_VALUE) { 2 } else { 1 };
        }
        if words.is_empty() || index > words.len() {
            return Err(ParseError::NoJob);
        }
        // Without a host file, one host follows for each rank: `-np 2 node1 node2 A=1 app`.
        if !has_host_file && words.len() - index > ranks && !is_assignment(&words[index]) {
            index += ranks;
        }
        let count = words[index..].iter().take_while(|word| is_assignment(word)).count();
        Ok(Box::new(Assignments { start: index, words: &words[index..index + count], exports_all }))
    }
}

impl SecretFinder for MpirunRsh {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !is_assignment(&words[index]) {
            return None;
        }
        Some(Secret { position: ValuePosition::whole(index), form: SecretForm::Item })
    }
}

fn is_assignment(word: &[u8]) -> bool {
    word.contains(&b'=')
}

impl RanksRequest for Assignments<'_> {
    fn exports(&self) -> Exports {
        let mut exports = Exports { all: self.exports_all, ..Exports::default() };
        self.words.iter().for_each(|word| exports.add(word));
        exports
    }

    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)> {
        let mut patch = Patch::default();
        let mut written = Vec::new();
        for (index, word) in (self.start..).zip(self.words) {
            if let Some(merged) = forwarding.merged_item(word) {
                patch.replace(ValuePosition::whole(index), merged.clone());
                written.push(merged);
            }
        }
        for variable in forwarding.missing_from(self.words) {
            let word = assignment(&variable.name, &variable.value);
            patch.insert(self.start + self.words.len(), [word.clone()]);
            written.push(word);
        }
        // mpirun_rsh pastes these words, unquoted, into a command line for a remote shell.
        if let Some(word) = written.iter().find(|word| !word.is_alphanumeric_or(b"_-+=:,./@%^")) {
            let why =
                format!("mpirun_rsh would let a shell read the value of {}", show(name_of(word)));
            let fix = "use a value without spaces or shell syntax, or use mpiexec";
            return Err(forwarding.conflict(why, fix));
        }
        Ok((patch, "NAME=VALUE"))
    }
}

#[cfg(test)]
mod tests {
    use super::MpirunRsh;
    use crate::grammar::testing::forwarded_to_ranks;

    #[test]
    fn variables_go_between_the_hosts_and_the_program() {
        let cases = [
            ("-np 2 one two app A=1", "-np 2 one two V=site app A=1"),
            ("-np 2 -hostfile f A=1 app", "-np 2 -hostfile f A=1 V=site app"),
            ("-n 1 one V=x app", "-n 1 one V=site:x app"),
            ("-n 1 one 'V=a b' app", "conflict"),
        ];
        for (line, expected) in cases {
            assert_eq!(forwarded_to_ranks(&MpirunRsh, line, ""), expected);
        }
    }
}
