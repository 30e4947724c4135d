//! Parses a call of qsub, qrsh, qsh or qlogin into a request.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::unistd::getuid;

use super::merge::{Merger, in_effect};
use super::options;
use super::scope::Mode;
use super::semantics::Client;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::user;
use crate::grammar::outline::DirectiveScope;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, JobGrammar, Operand, ParseError, Scripts, ValuePosition};
use crate::job::{JobKind, JobOption, Request, Segment, ValueSource};

/// The depth to which `-@ FILE` is followed when one file of options names another.
const MAX_NESTING: usize = 4;
pub const CELL_FILE: ValueSource = ValueSource::File("the cell's sge_request");

/// Returns the content of a file that `-@` names.
pub type ReadFile<'r> = &'r dyn Fn(&[u8]) -> Word;

impl JobGrammar for Client {
    fn parse(
        &self,
        words: &[Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Request, ParseError> {
        let is_batch = *self == Self::Batch;
        let read_file = &|name: &[u8]| context.read_options(name);
        let (segment, end) = parse_command_line(words)?;
        let in_named_files = named_files(&segment, read_file);
        let in_files =
            |merger: Merger| vec![[merger.into_options(), in_named_files.clone()].concat()];
        let in_defaults =
            if context.reads_files { parse_defaults(context.env, read_file)? } else { Vec::new() };
        let mut defaults = Merger::default();
        defaults.add_source(in_defaults.iter().cloned());
        let kind = if is_batch { JobKind::Batch } else { JobKind::Interactive };
        let mut request = Request::new(kind, vec![segment], in_files(defaults.clone()));
        request.depends_on = "SGE_ROOT SGE_CELL";
        request.selectors = request.segments[0].values_of("-C -@");

        // The defaults and the command line say whether there is a script, and how to read it.
        let mut options = Merger::of(&request).options;
        if options.strongest(NO_JOB_KEYS).is_some() {
            return Err(ParseError::NoJob);
        }
        // Without an operand qsub reads standard input, and the other clients open a login session.
        let is_login = self.opens_login(&request);
        // When the client decides how to read the script, it uses the first `-b` and the first
        // `-C`, even before a `-clear`, and it ignores a `-C` in the defaults
        // (clients/common/read_defaults.c, `opt_list_is_X_true` and
        // `opt_list_append_opts_from_script`).
        let first = |key| first_typed(key, &request.segments[0], &in_named_files);
        let (binary, prefix) = (first(b"-b"), first(b"-C"));
        let binary = binary.or_else(|| in_defaults.iter().find(|it| it.key == b"-b").cloned());
        let is_binary = binary.as_deref().map_or(!is_batch, is_yes);
        if !is_login && !is_binary {
            let operand = words.get(end).filter(|&word| word != b"--");
            let operand = operand.map(|path| Operand { index: end, path });
            let prefix = prefix.as_ref().map_or(&b"#$"[..], |option| &option.value);
            // Directives count anywhere in a script, even after its commands
            // (common/parse_job_cull.c, `parse_script_file`).
            let scope = DirectiveScope { prefixes: &[prefix], commands: usize::MAX };
            let script = scripts.read_in_place(operand, Some(scope), context)?;
            // `-C ""` turns directives off.
            if !prefix.is_empty() {
                let source = ValueSource::Directive(None);
                defaults.add_source(parse_lines(&script, prefix, &source, read_file, 0));
                request.in_files = Rc::new(in_files(defaults));
                options = Merger::of(&request).options;
            }
        }
        request.wants_terminal = is_login || options.get("-pty").is_some_and(is_yes);
        Ok(request)
    }

    fn affects_parsing(&self, option: &JobOption) -> bool {
        option.key.is_one_of("-@ -b -C -clear -pty")
    }
}

impl SecretFinder for Client {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        let (position, form) = match options::first(&words[index..]) {
            Ok([option, _]) if option == b"-v" => {
                (ValuePosition::whole(index + 1), SecretForm::List)
            }
            // `-adds v NAME VALUE` and `-mods v NAME VALUE` set one variable.
            Ok([_, list, _, _]) if list == b"v" => {
                (ValuePosition::whole(index + 3), SecretForm::Value)
            }
            // The user has attached the list, as PBS allows. That is an error, but still a secret.
            Err(_) if words[index].starts_with(b"-v") => {
                (ValuePosition::whole(index), SecretForm::List)
            }
            _ => return None,
        };
        Some(Secret { position, form })
    }
}

/// The options with which a client creates no job. `-inherit` starts a task in an existing job, and
/// `-reconnect` returns to a session.
const NO_JOB_KEYS: &str = "-help -inherit -reconnect";

/// Returns the first option with this key on the command line, or in a `-@` file that it names.
fn first_typed(key: &[u8], segment: &Segment, in_files: &[Rc<JobOption>]) -> Option<Rc<JobOption>> {
    let found = segment.iter().find_map(|option| {
        if option.key != b"-@" {
            return (option.key == key).then_some(option);
        }
        let source = ValueSource::OptionsFile(option.value.clone());
        in_files.iter().find(|it| it.key == key && it.source == source)
    });
    found.cloned()
}

/// Returns the command line's segment, and the index of the word after the last option.
fn parse_command_line(words: &[Word]) -> Result<(Segment, usize), ParseError> {
    let (mut parsed, mut index) = (Vec::new(), 0);
    while words.get(index).is_some_and(|word| word.starts_with(b"-") && word != b"--") {
        let own = options::first(&words[index..])?;
        if own[0].is_one_of(NO_JOB_KEYS) {
            return Err(ParseError::NoJob);
        }
        parsed.push((option_of(own, &ValueSource::CommandLine), index, index + own.len() - 1));
        index += own.len();
    }
    Ok((Segment::new(words, parsed.into_iter(), index), index))
}

fn option_of(words: &[Word], source: &ValueSource) -> JobOption {
    JobOption::new(&words[0][..], words[1..].join(&b' '), source.clone())
}

/// Parses each file that a `-@` of the command line names, once.
fn named_files(segment: &Segment, read_file: ReadFile) -> Vec<Rc<JobOption>> {
    let names = segment.iter().filter(|option| option.key == b"-@").map(|option| &option.value);
    let options_in = |name: &Word| {
        parse_lines(&read_file(name), b"", &ValueSource::OptionsFile(name.clone()), read_file, 1)
    };
    std::collections::BTreeSet::from_iter(names).into_iter().flat_map(options_in).collect()
}

/// Parses the three files of defaults, which count as one source. The weakest comes first
/// (clients/common/read_defaults.c, `opt_list_append_opts_from_default_files`).
fn parse_defaults(env: &Environment, read_file: ReadFile) -> Result<Vec<Rc<JobOption>>> {
    let mut options = Vec::new();
    let mut add = |path: PathBuf, source| {
        options.extend(parse_lines(&read_file(path_bytes(&path)), b"", &source, read_file, 0));
    };
    if let Some(root) = env.get_nonempty(b"SGE_ROOT") {
        add(root.as_path().join(cell(env)).join("common/sge_request"), CELL_FILE);
    }
    // The client asks the name service for the home directory, whatever HOME says.
    let home = user::account(getuid().as_raw())?.map(|account| account.home);
    if let Some(home) = home.as_deref().or(env.get_nonempty(b"HOME")) {
        add(home.as_path().join(".sge_request"), ValueSource::File("~/.sge_request"));
    }
    add(Path::new(".sge_request").into(), ValueSource::File("./.sge_request"));
    Ok(options)
}

pub fn cell<'e>(env: &'e Environment) -> &'e Path {
    env.get_nonempty(b"SGE_CELL").unwrap_or(b"default").as_path()
}

/// Parses the lines that begin with `prefix`, each as a command line of its own. `depth` is the
/// number of `-@` options that have led to this text.
pub fn parse_lines(
    text: &[u8],
    prefix: &[u8],
    source: &ValueSource,
    read_file: ReadFile,
    depth: usize,
) -> Vec<Rc<JobOption>> {
    let mut parsed = Vec::new();
    for line in text.fields(b'\n').filter_map(|line| line.strip_prefix(prefix)) {
        let (words, mut index, mut mode) = (words_of(line), 0, Mode::default());
        while index < words.len() {
            // An unknown word is skipped. Here its value cannot be mistaken for the script.
            let Ok(own) = options::first(&words[index..]) else {
                index += 1;
                continue;
            };
            parsed.extend(in_effect(option_of(own, source).into(), &mut mode));
            if own[0] == b"-@" && depth < MAX_NESTING {
                let is_named = matches!(source, ValueSource::OptionsFile(_));
                let inner = if is_named { source } else { &ValueSource::File("a -@ file") };
                parsed.extend(parse_lines(&read_file(&own[1]), b"", inner, read_file, depth + 1));
            }
            index += own.len();
        }
    }
    parsed
}

/// Splits a line of a script or of a file of options into words.
///
/// A `#` ends the line wherever it stands, even in quotes. Quotes protect a space, and all quote
/// characters are then dropped (libs/uti/sge_string.c, `string_list` and `sge_strip_quotes`).
/// Release 8.1.9 misses a closing quote and garbles the rest of the line, but this function parses
/// the line as its author meant it.
fn words_of(line: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // A pair of quotes begins a word too, which may then be empty.
    let mut word: Option<Word> = None;
    let mut open = None;
    for &byte in line.iter().take_while(|&&byte| byte != b'#') {
        if byte == b'"' || byte == b'\'' {
            word.get_or_insert_default();
            open = if open == Some(byte) { None } else { open.or(Some(byte)) };
        } else if byte.is_ascii_whitespace() && open.is_none() {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(byte);
        }
    }
    words.extend(word);
    words
}

fn is_yes(option: &JobOption) -> bool {
    matches!(option.value[..], [b'y' | b'Y', ..])
}

#[cfg(test)]
mod tests {
    use super::Client::{Batch, Interactive};
    use crate::grammar::testing::summary;

    #[test]
    fn the_last_hard_request_wins() {
        let three = "run\n#$ -l clc=3";
        let cases = [
            (&Batch, "job", three, "Batch, 3 from a directive"),
            (&Batch, "-l a=1,clc=1 job", three, "Batch, 1 from the command line"),
            (&Batch, "-soft -l clc=1 job", three, "Batch, 3 from a directive"),
            (&Batch, "job", "#$ -soft\n#$ -l clc=2.0# two", "Batch, 2 from a directive"),
            (&Batch, "-clear job", three, "Batch"),
            (&Batch, "-b y job", three, "Batch"),
            (&Batch, "-C '' job", three, "Batch"),
            (&Batch, "-C '#X' job", "#X -odd 1 -l clc=4", "Batch, 4 from a directive"),
            (&Batch, "-pe mpi 4 -@ job -b y app", "-l clc=5", "Batch, 5 from a -@ file"),
            (&Batch, "-odd job", "", "unknown -odd"),
            (&Batch, "-l", "", "Rejected"),
            (&Batch, "-help", "", "NoJob"),
            (&Interactive, "job", three, "Interactive"),
            (&Interactive, "-b n job", three, "Interactive, 3 from a directive"),
            (&Interactive, "-inherit node app", "", "NoJob"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(summary(client, line, script), expected, "{line}");
        }
    }
}
