//! MVAPICH's mpirun_rsh: `[OPTION...] [HOST...] [NAME=VALUE...] PROGRAM`.

use crate::base::bytes::{Bytes, Word, assignment, name_of, show};
use crate::base::error::Result;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{
    ClientContext, ParseError, Patch, ProgramPrefix, RanksGrammar, RanksRequest, ValuePosition,
};
use crate::job::{Exports, Forwarding};

const FLAGS: &str = "debug dpm export export-all fastssh legacy rsh show ssh startedByTv tv xterm";
const TAKES_VALUE: &str = "np n ppn hostfile launcher spawnfile config dpmspawn sg sparehosts";

/// The characters that a word may contain besides letters and digits. mpirun_rsh pastes the
/// variables and the program, unquoted, into a command line for a remote shell.
const PLAIN: &[u8] = b"_-+=:,./@%^";

/// The grammar of mpirun_rsh's command line.
pub struct MpirunRsh;

/// A parsed call.
struct ParsedMpirunRsh<'w> {
    /// The index of the first assignment, or of the program if there is none.
    start: usize,
    assignments: &'w [Word],
    /// The program and its arguments.
    command: &'w [Word],
    /// Whether the call has `-export` or `-export-all`.
    exports_all: bool,
    has_config_file: bool,
    unknown_option: Option<&'w Word>,
    /// How many words can be inserted before mpirun_rsh misreads the call. Without a host file, it
    /// takes the first words for host names as soon as there are more words than ranks. Until then
    /// it takes the hosts from the scheduler or from ~/.mpirun_hosts.
    spare_words: usize,
}

impl RanksGrammar for MpirunRsh {
    fn parse<'w>(
        &self,
        words: &'w [Word],
        _: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError> {
        let (mut exports_all, mut has_config_file, mut unknown_option) = (false, false, None);
        let (mut index, mut ranks, mut has_host_file) = (0, 0_usize, false);
        while let Some([b'-', option @ ..]) = words.get(index).map(Word::as_slice) {
            let option = option.strip_prefix(b"-").unwrap_or(option);
            match option {
                b"h" | b"help" | b"v" | b"version" => return Err(ParseError::NoJob),
                b"np" | b"n" => {
                    ranks = words.get(index + 1).and_then(|it| it.number()).unwrap_or(0)
                }
                b"hostfile" | b"ppn" => has_host_file = true,
                b"export" | b"export-all" => exports_all = true,
                b"config" => has_config_file = true,
                _ if option.is_one_of(FLAGS) || option.is_one_of(TAKES_VALUE) => {}
                _ => unknown_option = unknown_option.or(words.get(index)),
            }
            index += if option.is_one_of(TAKES_VALUE) { 2 } else { 1 };
        }
        if words.is_empty() || index > words.len() {
            return Err(ParseError::NoJob);
        }
        // Without a host file, one host follows for each rank: `-np 2 node1 node2 A=1 app`.
        let mut spare_words = usize::MAX;
        if !has_host_file && words.get(index).is_some_and(|word| !is_assignment(word)) {
            match ranks.checked_sub(words.len() - index) {
                None => index += ranks,
                Some(spare) => spare_words = spare,
            }
        }
        let count = words[index..].iter().take_while(|word| is_assignment(word)).count();
        let (assignments, command) = words[index..].split_at(count);
        Ok(Box::new(ParsedMpirunRsh {
            start: index,
            assignments,
            command,
            exports_all,
            has_config_file,
            unknown_option,
            spare_words,
        }))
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

impl RanksRequest for ParsedMpirunRsh<'_> {
    fn exports(&self) -> Exports {
        let mut exports = Exports { all: self.exports_all, ..Exports::default() };
        self.assignments.iter().for_each(|word| exports.add(word));
        exports
    }

    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)> {
        let mut patch = Patch::default();
        let mut written = Vec::new();
        for (index, word) in (self.start..).zip(self.assignments) {
            if let Some(merged) = forwarding.merged_item(word) {
                patch.replace(ValuePosition::whole(index), merged.clone());
                written.push(merged);
            }
        }
        for variable in forwarding.missing_from(self.assignments) {
            let word = assignment(&variable.name, &variable.value);
            patch.insert(self.start + self.assignments.len(), [word.clone()]);
            written.push(word);
        }
        if let Some(word) = written.iter().find(|word| !word.is_alphanumeric_or(PLAIN)) {
            let why =
                format!("mpirun_rsh would let a shell read the value of {}", show(name_of(word)));
            let fix = "use a value without spaces or shell syntax, or use mpiexec";
            return Err(forwarding.conflict(why, fix));
        }
        Ok((patch, "NAME=VALUE"))
    }

    fn add_prefix(
        &self,
        prefix: &ProgramPrefix,
        mut patch: Patch,
        _: &ClientContext,
    ) -> Result<Patch> {
        if let Some(option) = self.unknown_option {
            return Err(prefix.unknown_option(option));
        }
        if self.has_config_file {
            return Err(prefix.conflict("the programs are in the file of -config", "use mpiexec"));
        }
        if self.command.is_empty() || !prefix.is_missing_from(self.command) {
            return Ok(patch);
        }
        let is_plain = |word: &Word| !word.is_empty() && word.is_alphanumeric_or(PLAIN);
        if !prefix.words.iter().all(is_plain) || is_assignment(&prefix.words[0]) {
            let why = "mpirun_rsh would let a shell read these words";
            return Err(prefix.conflict(why, "put them into a script, or use mpiexec"));
        }
        // A forwarded variable in front of the program shows mpirun_rsh that no hosts are listed.
        if prefix.words.len() > self.spare_words && patch.is_empty() {
            let why = "mpirun_rsh would take these words for the names of hosts";
            return Err(prefix.conflict(why, "name the hosts with -hostfile, or use mpiexec"));
        }
        patch.insert(self.start + self.assignments.len(), prefix.words.clone());
        Ok(patch)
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
