//! What a client has been asked for. Each source is laid over those before it: the files of
//! defaults, the script, the command line (clients/common/read_defaults.c,
//! `opt_list_merge_command_lines`).

use std::path::Path;

use super::{amount, options};
use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::grammar::{Unread, variable_list};
use crate::job::{Ask, Asked, Asks, Job, Kind, Resource, Whence};

/// Of `-@ file` within such a file.
const MOST_NESTING: usize = 4;
pub const CELL_FILE: &str = "the cell's sge_request";

#[derive(Clone, Default)]
pub struct Request {
    /// The hard requests of `-l`, weakest first.
    pub resources: Vec<HardRequest>,
    /// The other options, but for a `-q` that is only a wish.
    pub options: Asks,
    /// The items of `-v`, weakest first.
    pub variables: Vec<Word>,
    pub exports_all: bool,
    /// `-b`: whether the operand is a program, and no script.
    pub is_binary: Option<bool>,
    /// `-C`: what directives begin with.
    pub prefix: Option<Word>,
    pub wants_terminal: bool,
    pub creates_no_job: bool,
    /// Behind `-soft`, `-l` is only a wish.
    is_soft: bool,
    /// Whether the file, the script or the command line that is being read has had a `-q`.
    source_has_queues: bool,
}

#[derive(Clone)]
pub struct HardRequest {
    pub name: Word,
    pub asked: Asked,
}

/// Reads a file that `-@` names.
pub type ReadFile<'r> = &'r dyn Fn(&[u8]) -> Word;

/// Where options are being read.
struct Source<'s> {
    from: Whence,
    read_file: ReadFile<'s>,
    depth: usize,
}

pub fn cell<'e>(env: &'e Environment) -> &'e Path {
    env.get_nonempty(b"SGE_CELL").unwrap_or(b"default").as_path()
}

impl Request {
    /// Returns the place behind the last option.
    pub fn add_command_line(
        &mut self,
        words: &[Word],
        read_file: ReadFile,
    ) -> Result<usize, Unread> {
        let source = Source { from: Whence::CommandLine, read_file, depth: 0 };
        (self.is_soft, self.source_has_queues) = (false, false);
        let mut index = 0;
        while let Some(word) = words.get(index) {
            if !word.starts_with(b"-") || word == b"--" || self.creates_no_job {
                break;
            }
            let option = options::first(&words[index..])?;
            self.add_option(option, &source);
            index += option.len();
        }
        Ok(index)
    }

    /// A file of defaults, in which every line holds options. The three count as one source.
    pub fn add_file(&mut self, text: &[u8], name: &'static str, read_file: ReadFile) {
        self.add_lines(text, b"", &Source { from: Whence::Elsewhere(name), read_file, depth: 0 });
    }

    /// Directives count anywhere in a script, even behind its commands (common/parse_job_cull.c,
    /// `parse_script_file`).
    pub fn add_script(&mut self, text: &[u8], prefix: &[u8], read_file: ReadFile) {
        let from = Whence::Elsewhere("a directive");
        self.source_has_queues = false;
        self.add_lines(text, prefix, &Source { from, read_file, depth: 0 });
    }

    fn add_lines(&mut self, text: &[u8], prefix: &[u8], source: &Source) {
        for line in text.fields(b'\n').filter_map(|line| line.strip_prefix(prefix)) {
            // Each line is read as a command line of its own.
            self.is_soft = false;
            let words = words_of(line);
            let mut index = 0;
            while index < words.len() {
                match options::first(&words[index..]) {
                    Ok(option) => {
                        self.add_option(option, source);
                        index += option.len();
                    }
                    // Here an unknown option's value cannot be mistaken for the script.
                    Err(_) => index += 1,
                }
            }
        }
    }

    fn add_option(&mut self, option: &[Word], source: &Source) {
        let value = option.get(1).map_or(&b""[..], Word::as_slice);
        if option[0] != b"-l" {
            self.note_option(option, &source.from);
        }
        match option[0].as_slice() {
            b"-clear" => *self = Self::default(),
            b"-hard" => self.is_soft = false,
            b"-soft" => self.is_soft = true,
            // -inherit starts a task in a job that exists.
            b"-help" | b"-inherit" => self.creates_no_job = true,
            b"-V" => self.exports_all = true,
            b"-b" => self.is_binary = Some(is_yes(value)),
            b"-pty" => self.wants_terminal = is_yes(value),
            b"-C" => self.prefix = Some(value.to_vec()),
            b"-v" => self.variables.append(&mut variable_list::split(value)),
            b"-l" if !self.is_soft => self.add_resources(value, &source.from),
            b"-@" if source.depth < MOST_NESTING => {
                let (from, depth) = (Whence::Elsewhere(options::IN_OPTIONS_FILE), source.depth + 1);
                let inner = Source { from, depth, read_file: source.read_file };
                let was_soft = self.is_soft;
                self.add_lines(&(source.read_file)(value), b"", &inner);
                self.is_soft = was_soft;
            }
            _ => {}
        }
    }

    fn note_option(&mut self, option: &[Word], from: &Whence) {
        let ask = Ask::new(option[0].clone(), option[1..].join(&b' '), from.clone());
        if ask.key == b"-q" { self.note_queues(ask) } else { self.options.put(ask) }
    }

    /// The queues of one source add up, and replace those of the sources before it. Even a mere
    /// wish replaces them.
    fn note_queues(&mut self, mut ask: Ask) {
        if !std::mem::replace(&mut self.source_has_queues, true) {
            self.options.remove(b"-q");
        }
        if self.is_soft {
            return;
        }
        if let Some(before) = self.options.get("-q").filter(|it| it.from != Whence::CommandLine) {
            ask.from = before.from.clone();
        }
        self.options.put_behind(ask, b',');
    }

    fn add_resources(&mut self, list: &[u8], from: &Whence) {
        let items = list.split(|byte| b", ".contains(byte));
        for item in items.filter(|item| !item.is_empty()) {
            let (name, value) = item.cut(b'=').unwrap_or((item, b"TRUE"));
            let asked = Asked { value: value.to_vec(), option: "-l", from: from.clone() };
            self.resources.push(HardRequest { name: name.to_vec(), asked });
        }
    }

    pub fn to_job(&self, kind: Kind) -> Job {
        let mut job = Job::new(kind);
        for HardRequest { name, asked } in &self.resources {
            let count = amount::whole_part(&asked.value);
            job.resources.insert(name.clone(), Resource { asked: asked.clone(), count });
        }
        let resources = self
            .resources
            .iter()
            .map(|it| Ask::new(it.name.clone(), it.asked.value.clone(), it.asked.from.clone()));
        job.components[0].asks = self.options.iter().cloned().chain(resources).collect();
        for item in &self.variables {
            job.exports.add(item);
        }
        if self.exports_all {
            job.exports.add_all_on_top();
        }
        job
    }
}

/// A `#` ends the line wherever it stands, even in quotes. Quotes protect a space, and then every
/// one of them is dropped (libs/uti/sge_string.c, `string_list` and `sge_strip_quotes`).
/// 8.1.9 misses a closing quote, and garbles the rest of the line. Here it is read as it was meant.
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

fn is_yes(value: &[u8]) -> bool {
    matches!(value, [b'y' | b'Y', ..])
}
