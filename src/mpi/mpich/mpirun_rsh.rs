//! MVAPICH's mpirun_rsh: `[OPTION...] [HOST...] [NAME=VALUE...] PROGRAM`.

use crate::base::bytes::{Bytes, Word, assignment, name_of, show};
use crate::grammar::{
    Form, Grammar, Read, Rewrite, Scripts, Secret, Spot, Surroundings, Unread, Writer,
};
use crate::job::{Decision, Job, Kind};

const TAKES_VALUE: &str = "np n ppn hostfile launcher spawnfile config dpmspawn sg sparehosts";

pub struct MpirunRsh;

/// The user's `NAME=VALUE` words.
struct Assignments<'w> {
    start: usize,
    words: &'w [Word],
}

impl Grammar for MpirunRsh {
    fn read<'w>(
        &self,
        words: &'w [Word],
        _: &Surroundings,
        _: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let mut job = Job::new(Kind::Ranks);
        let (mut index, mut ranks, mut has_host_file) = (0, 0, false);
        while let Some([b'-', option @ ..]) = words.get(index).map(Word::as_slice) {
            let option = option.strip_prefix(b"-").unwrap_or(option);
            match option {
                b"h" | b"help" | b"v" | b"version" => return Err(Unread::NoJob),
                b"np" | b"n" => {
                    ranks = words.get(index + 1).and_then(|it| it.number()).unwrap_or(0)
                }
                b"hostfile" | b"ppn" => has_host_file = true,
                b"export" | b"export-all" => job.exports.all = true,
                _ => {}
            }
            index += if option.is_one_of(TAKES_VALUE) { 2 } else { 1 };
        }
        if words.is_empty() || index > words.len() {
            return Err(Unread::NoJob);
        }
        // Without a file, one host follows for each rank: `-np 2 node1 node2 A=1 app`.
        if !has_host_file && words.len() - index > ranks && !is_assignment(&words[index]) {
            index += ranks;
        }
        let count = words[index..].iter().take_while(|word| is_assignment(word)).count();
        let given = Assignments { start: index, words: &words[index..index + count] };
        for word in given.words {
            job.exports.add(word);
        }
        Ok(Read { job, writer: Box::new(given) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !is_assignment(&words[index]) {
            return None;
        }
        Some(Secret { spot: Spot::whole(index), form: Form::Item })
    }
}

fn is_assignment(word: &[u8]) -> bool {
    word.contains(&b'=')
}

impl Writer for Assignments<'_> {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let forwarding = &decision.forwarding;
        let mut rewrite = Rewrite { forwarded_by: Some("NAME=VALUE"), ..Rewrite::default() };
        let mut written = Vec::new();
        for (index, word) in (self.start..).zip(self.words) {
            if let Some(merged) = forwarding.merged_item(word) {
                rewrite.patch.replace(Spot::whole(index), merged.clone());
                written.push(merged);
            }
        }
        for variable in forwarding.missing_from(self.words) {
            let word = assignment(variable.name, &variable.value);
            rewrite.patch.insert(self.start + self.words.len(), [word.clone()]);
            written.push(word);
        }
        // It pastes these words into a command line for a remote shell.
        if let Some(word) = written.iter().find(|word| !word.is_alphanumeric_or(b"_-+=:,./@%^")) {
            let why =
                format!("mpirun_rsh would let a shell read the value of {}", show(name_of(word)));
            let fix = "use a value without spaces or shell syntax, or use mpiexec";
            rewrite = Rewrite::default();
            rewrite.cannot_forward(forwarding, why, fix);
        }
        rewrite
    }
}

#[cfg(test)]
mod tests {
    use super::MpirunRsh;
    use crate::grammar::testing::{forward_v, written};

    #[test]
    fn variables_go_between_the_hosts_and_the_program() {
        let cases = [
            ("-np 2 one two app A=1", "-np 2 one two V=site app A=1"),
            ("-np 2 -hostfile f A=1 app", "-np 2 -hostfile f A=1 V=site app"),
            ("-n 1 one V=x app", "-n 1 one V=site:x app"),
            ("-n 1 one 'V=a b' app", "conflict"),
        ];
        for (line, expected) in cases {
            assert_eq!(written(&MpirunRsh, line, "", forward_v), expected);
        }
    }
}
