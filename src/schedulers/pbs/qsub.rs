//! Reads a call of a PBS-like qsub into a job. The command line beats the directives.

use super::write::{Layout, ResourceList};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::getopt::{Order, Scan, scan};
use crate::grammar::variable_list::{self, VariableList};
use crate::grammar::{Form, Grammar, Read, Scripts, Secret, Surroundings, Unread, directives};
use crate::job::{Asked, Field, Job, Kind, Resource, Whence};

/// All in which the qsub of one descendant of PBS differs from another's.
pub struct Dialect {
    /// In getopt's notation.
    pub letters: &'static [u8],
    pub order: Order,
    /// Whether the command line names a program, and no script with directives.
    pub runs_program: fn(&Scan) -> bool,
    pub variable_lists: Lists,
}

/// What several `-v` come to.
#[derive(PartialEq)]
pub enum Lists {
    StrongestWins,
    AddUp,
}

impl Grammar for Dialect {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let mut typed = scan(words, self.letters, self.order);
        match typed.fault.take() {
            // --version, --about, or a long option that is rejected.
            Some(Unread::UnknownOption(option)) if option == b"--" => return Err(Unread::NoJob),
            Some(why) => return Err(why),
            None => {}
        }
        let directives = self.read_directives(&typed, around, scripts)?;
        let in_script = scan(&directives, self.letters, Order::Anywhere);
        let has = |letter| typed.has(letter) || in_script.has(letter);

        let mut job = Job::new(if has(b'I') { Kind::Interactive } else { Kind::Batch });
        job.wants_terminal = has(b'I');
        job.exports.all = has(b'V');
        let (mut queue, mut variables) = (None, VariableList::default());
        let weakest_first =
            [(&in_script, Whence::Elsewhere("a directive")), (&typed, Whence::CommandLine)];
        for (source, from) in weakest_first {
            let asked =
                |option, value: &[u8]| Asked { value: value.to_vec(), option, from: from.clone() };
            for option in &source.options {
                match option.letter {
                    b'q' => queue = Some(asked("-q", option.value)),
                    b'l' => {
                        for item in variable_list::split(option.value) {
                            let Some((name, value)) = item.cut(b'=') else { continue };
                            let resource = Resource::counted(asked("-l", value.trim_ascii()));
                            job.resources.insert(name.trim_ascii().to_vec(), resource);
                        }
                    }
                    b'v' => {
                        if self.variable_lists == Lists::StrongestWins {
                            variables.items.clear();
                        }
                        variables.items.append(&mut variable_list::split(option.value));
                    }
                    _ => {}
                }
            }
        }
        if let Some(queue) = queue {
            job.components[0].add(Field::Queue, queue);
        }
        variables.add_to(&mut job.exports);

        let layout = Layout {
            end: typed.end,
            queue_spot: typed.last(b'q').map(|option| option.spot),
            variables_spot: typed.last(b'v').map(|option| option.spot),
            variables,
            resource_lists: typed.all(b'l').map(ResourceList::new).collect(),
        };
        Ok(Read { job, writer: Box::new(layout) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !words[index].starts_with(b"-") || words[index].starts_with(b"--") {
            return None;
        }
        let mut bundle = Scan::default();
        bundle.add_bundle(words, index, self.letters);
        Some(Secret { spot: bundle.last(b'v')?.spot, form: Form::List })
    }
}

impl Dialect {
    /// The words of the script's directives, if there is a script.
    fn read_directives(
        &self,
        typed: &Scan,
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Vec<Word>, Unread> {
        let name = typed.operands.first().copied().filter(|&name| name != b"-");
        // Standard input is the script, unless a session needs it.
        let is_bare_session = name.is_none() && typed.has(b'I');
        if is_bare_session || (self.runs_program)(typed) {
            return Ok(Vec::new());
        }
        let script = scripts.read_in_place(name, around)?.ok_or(Unread::NoJob)?;
        let typed_prefix = typed.last(b'C').map(|option| option.value);
        match typed_prefix.or(around.env.get(b"PBS_DPREFIX")).unwrap_or(b"#PBS") {
            // `-C ""` turns directives off.
            b"" => Ok(Vec::new()),
            prefix => Ok(directives::leading(&script, prefix)),
        }
    }
}
