//! Reads a call of a PBS-like qsub into a job. The command line beats the directives.

use super::directives::{self, Continuation};
use super::resources::Resources;
use super::variables::{ListSyntax, Variables};
use super::write::Layout;
use crate::base::bytes::{Bytes, Word};
use crate::grammar::getopt::{Order, Scan, Short, scan};
use crate::grammar::outline::Reach;
use crate::grammar::{Form, Grammar, Operand, Read, Scripts, Secret, Surroundings, Unread};
use crate::job::{Ask, Asked, Asks, Field, Job, Kind, Size, Whence};
use crate::profile::ResourceNames;

/// All in which the qsub of one descendant of PBS differs from another's.
pub struct Dialect {
    /// In getopt's notation.
    pub letters: &'static [u8],
    pub order: Order,
    pub rest: fn(&Scan) -> Rest,
    /// The variable that can replace `#PBS`.
    pub prefix_variable: Option<&'static str>,
    pub continuation: Continuation,
    pub list_syntax: ListSyntax,
    /// Whether it has `select`. Those that do also ignore the case of a resource's name, and let
    /// the first directive for it win.
    pub has_chunks: bool,
    pub size: fn(&Asks, &ResourceNames) -> Size,
    pub array_option: &'static str,
}

/// What a command line has behind its options.
#[derive(PartialEq)]
pub enum Rest {
    /// A script, which is standard input unless it is named.
    Script,
    /// A program, or nothing at all. No directives are read.
    NoScript,
    /// A script if there is such a file, and otherwise a command.
    ScriptOrCommand,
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
        let lines = self.read_directives(&typed, around, scripts)?;
        let mut in_script = Scan::default();
        for line in &lines {
            in_script.options.append(&mut scan(line, self.letters, Order::Anywhere).options);
        }

        let is_session = asks_for_session(&typed) || asks_for_session(&in_script);
        let mut job = Job::new(if is_session { Kind::Interactive } else { Kind::Batch });
        job.wants_terminal = is_session;
        if let Some(queue) = typed.last(b'q').or(in_script.last(b'q')) {
            let from = if typed.has(b'q') {
                Whence::CommandLine
            } else {
                Whence::Elsewhere("a directive")
            };
            job.components[0]
                .add(Field::Queue, Asked { value: queue.value.to_vec(), option: "-q", from });
        }

        let mut resources = Resources::new(self.has_chunks);
        typed.all(b'l').for_each(|option| resources.add_typed(option));
        in_script.all(b'l').for_each(|option| resources.add_directive(option));
        job.resources = resources.for_job().collect();
        job.resources_ignore_case = self.has_chunks;
        let mut asks = asks_of(&in_script, &Whence::Elsewhere("a directive"));
        asks.extend(asks_of(&typed, &Whence::CommandLine).iter().cloned());
        asks.extend(resources.asks());
        job.components[0].asks = asks;

        let list =
            typed.last(b'v').or(in_script.last(b'v')).map_or(&b""[..], |option| option.value);
        let variables = Variables { text: list.to_vec(), syntax: self.list_syntax };
        variables.add_to(&mut job.exports);
        if typed.has(b'V') || in_script.has(b'V') {
            // The client's variables go behind the list's (OpenPBS's `set_job_env`, and TORQUE's
            // `add_variable_list`).
            job.exports.add_all_on_top();
        }

        let layout = Layout {
            end: typed.end,
            typed: typed.options.iter().map(|option| (option.letter, option.spot)).collect(),
            variables,
            resources,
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

/// All options but `-l`. Those that add up when they are repeated are joined.
fn asks_of(scan: &Scan, from: &Whence) -> Asks {
    let mut asks = Asks::default();
    for option in scan.options.iter().filter(|option| option.letter != b'l') {
        let ask = Ask::new([b'-', option.letter], option.value, from.clone());
        match (option.letter, asks.value(&ask.key)) {
            (b'W', Some(_)) => asks.put_behind(ask, b','),
            (b'L', Some(_)) => asks.put_behind(ask, b'+'),
            _ => asks.put(ask),
        }
    }
    asks
}

impl Dialect {
    pub fn resource_key(&self, name: &[u8]) -> Word {
        if self.has_chunks && !name.starts_with(b"-") {
            name.to_ascii_lowercase()
        } else {
            name.to_vec()
        }
    }

    /// The words of each directive, if there is a script.
    fn read_directives(
        &self,
        typed: &Scan,
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Vec<Vec<Word>>, Unread> {
        let rest = (self.rest)(typed);
        if rest == Rest::NoScript {
            return Ok(Vec::new());
        }
        let name = script_name(typed);
        if rest == Rest::ScriptOrCommand
            && name.is_some_and(|it| !around.resolve(it.path).is_file())
        {
            return Ok(Vec::new());
        }
        let in_variable = self.prefix_variable.and_then(|name| around.env.get(name.as_bytes()));
        let prefix = typed.last(b'C').map(|it| it.value).or(in_variable).unwrap_or(b"#PBS");
        let reach = Reach { prefixes: &[prefix], commands: directives::COMMANDS };
        let script = scripts.read_in_place(name, Some(reach), around)?.ok_or(Unread::NoJob)?;
        match prefix {
            // `-C ""` turns directives off.
            b"" => Ok(Vec::new()),
            _ => Ok(directives::read(&script, prefix, self.continuation)),
        }
    }
}

/// `None` for standard input.
pub fn script_name<'w>(typed: &Scan<'w>) -> Option<Operand<'w>> {
    typed.operands.first().copied().filter(|operand| operand.path != b"-")
}

/// By `-I`, or by `-W interactive=true`.
pub fn asks_for_session(scan: &Scan) -> bool {
    let is_interactive = |attribute: &[u8]| {
        let Some((name, value)) = attribute.cut(b'=') else { return false };
        name.trim_ascii() == b"interactive" && value.trim_ascii().eq_ignore_ascii_case(b"true")
    };
    let sets_it = |option: &Short| option.value.fields(b',').any(is_interactive);
    scan.has(b'I') || scan.all(b'W').any(sets_it)
}
