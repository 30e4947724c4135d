//! Parses a call of the qsub of PBS or TORQUE into a request.

use std::rc::Rc;

use super::dialect::{Dialect, OperandKind};
use super::directives;
use super::lists::{self, Item};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::getopt::{Order, Scan, ShortOption, scan};
use crate::grammar::outline::DirectiveScope;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, JobGrammar, Operand, ParseError, Scripts};
use crate::job::{JobKind, JobOption, Request, Segment, ValueSource};

impl JobGrammar for Dialect {
    fn parse(
        &self,
        words: &[Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Request, ParseError> {
        let mut typed = scan(words, self.letters, self.order);
        match typed.fault.take() {
            // This is --version, --about, or a long option that qsub rejects.
            Some(ParseError::UnknownOption(it)) if it == b"--" => return Err(ParseError::NoJob),
            Some(why) => return Err(why),
            None => {}
        }
        let mut is_session = asks_for_session(&typed, self.attributes_in);
        let mut in_script = Vec::new();
        for line in self.read_directives(&typed, words, context, scripts)? {
            let line = scan(&line, self.letters, Order::Anywhere);
            is_session |= asks_for_session(&line, self.attributes_in);
            for option in &line.options {
                let option = option_of(option, ValueSource::Directive(None));
                match option.key.as_slice() {
                    b"-l" => in_script.extend(lists::resources_of(&option, self.resources_in)),
                    _ => in_script.push(Rc::new(option)),
                }
            }
        }

        let options = typed.options.iter().map(|option| {
            (option_of(option, ValueSource::CommandLine), option.index, option.position.index)
        });
        let segment = Segment::new(words, options, typed.end);
        let kind = if is_session { JobKind::Interactive } else { JobKind::Batch };
        Ok(Request {
            wants_terminal: is_session,
            selectors: segment.values_of("-C"),
            depends_on: self.prefix_variable.unwrap_or_default(),
            ..Request::new(kind, vec![segment], vec![in_script])
        })
    }

    fn affects_parsing(&self, option: &JobOption) -> bool {
        option.key.is_one_of("-C -I -x")
            || option.key == b"-W" && sets_interactive(&(self.attributes_in)(&option.value))
    }
}

impl SecretFinder for Dialect {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !words[index].starts_with(b"-") || words[index].starts_with(b"--") {
            return None;
        }
        let mut bundle = Scan::default();
        bundle.add_bundle(words, index, self.letters);
        Some(Secret { position: bundle.last(b'v')?.position, form: SecretForm::List })
    }
}

fn option_of(option: &ShortOption, source: ValueSource) -> JobOption {
    JobOption::new([b'-', option.letter], option.value, source)
}

impl Dialect {
    /// Returns the words of each directive, if there is a script.
    fn read_directives<'w>(
        &self,
        typed: &Scan<'w>,
        words: &'w [Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Vec<Vec<Word>>, ParseError> {
        let kind = (self.operand)(typed);
        if kind == OperandKind::NoScript {
            return Ok(Vec::new());
        }
        let name = script_name(typed);
        if kind == OperandKind::ScriptOrCommand
            && context.reads_files
            && name.is_some_and(|it| !context.resolve(it.path).is_file())
        {
            return Ok(Vec::new());
        }
        let in_variable = self.prefix_variable.and_then(|name| context.env.get(name.as_bytes()));
        let prefix = (self.typed_prefix)(typed, words).or(in_variable).unwrap_or(b"#PBS");
        let scope = DirectiveScope { prefixes: &[prefix], commands: directives::COMMANDS };
        let script = scripts.read_in_place(name, Some(scope), context)?;
        match prefix {
            // `-C ""` turns directives off.
            b"" => Ok(Vec::new()),
            _ => Ok(directives::read(&script, prefix, self.continuation)),
        }
    }
}

/// Returns the operand that names the script, or `None` if the script is standard input.
pub fn script_name<'w>(typed: &Scan<'w>) -> Option<Operand<'w>> {
    typed.operands.first().copied().filter(|operand| operand.path != b"-")
}

/// Whether the options ask for an interactive session, by `-I` or by `-W interactive=true`.
pub fn asks_for_session(scan: &Scan, attributes_in: fn(&[u8]) -> Vec<Item>) -> bool {
    scan.has(b'I') || scan.all(b'W').any(|option| sets_interactive(&attributes_in(option.value)))
}

fn sets_interactive(attributes: &[Item]) -> bool {
    attributes.iter().any(|it| it.name == b"interactive" && it.value.eq_ignore_ascii_case(b"true"))
}
