//! Reads a job's script in such a way that the client can still read the same bytes afterwards.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::rc::Rc;

use nix::libc::{EINVAL, EISDIR, EMFILE, ENFILE, ENOMEM};

use super::context::{ClientContext, MAX_BYTES};
use super::outline::{DirectiveScope, outline};
use super::parse_error::ParseError;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::content::{self, Content, FileRange};
use crate::base::error::{Error, Result, describe};
use crate::job::ScriptState;
use crate::sys::without_write_signals;

/// A stream up to this size is put back into a pipe. A longer one is moved to a file in memory.
const FITS_A_PIPE: u64 = 64 << 10;
const PAGE: usize = 4096;

/// Bytes that the real program must find on a file descriptor.
pub struct Input {
    pub descriptor: RawFd,
    pub content: Content,
    /// Whether the bytes stand for a file, which the program may open more than once.
    pub is_file: bool,
}

/// The word of a command line that names a script.
#[derive(Clone, Copy)]
pub struct Operand<'n> {
    pub index: usize,
    /// The path at which the client finds the script.
    pub path: &'n [u8],
}

/// Reads the script for a parser, and records what the planner must do to make up for that.
///
/// Reading a pipe empties it. So the planner owns this value and lends it to the parser, and the
/// client gets its bytes back even if the request then turns out to be unreadable.
#[derive(Default)]
pub struct Scripts {
    /// Whether a script on standard input is taken to be empty, so that nobody has to type one.
    pub skips_stdin: bool,
    /// Whether a named script is sent to another host, under `remote.script = "send"`.
    pub sends_named: bool,
    pub state: ScriptState,
    /// The descriptors that must be refilled for the client.
    pub inputs: Vec<Input>,
    /// The index of the script's name and the script's text, if the client must be given a copy:
    /// either because the script is sent, or because it came from a named pipe.
    pub copy: Option<(usize, Rc<Word>)>,
    /// An option that keeps the job from being named after that copy, if the job has no name.
    pub naming_option: Option<Word>,
    /// The error if reading a pipe failed half-way. The call must then be refused, because the
    /// client could not read the same bytes.
    pub lost_input: Option<Error>,
    /// The script once it is open. It is kept for hooks, and in case the call is parsed again.
    opened: Option<OpenScript>,
    /// The text that stands for any script, so that none is opened.
    given: Option<Rc<Word>>,
}

struct OpenScript {
    /// The script's path, or `None` for standard input.
    name: Option<Word>,
    content: Content,
    /// Whether the script came from a pipe or a terminal, and so cannot be read a second time.
    is_stream: bool,
}

impl Scripts {
    /// Returns a reader that finds this text under every name, and on standard input.
    pub fn given(text: Rc<Word>) -> Self {
        Self { given: Some(text), ..Self::default() }
    }

    /// Returns the text of the named script, or else of standard input. With a `scope`, the text
    /// may be only an outline that has the same directives.
    pub fn read(
        &mut self,
        operand: Option<Operand>,
        scope: Option<DirectiveScope>,
        context: &ClientContext,
    ) -> Result<Rc<Word>, ParseError> {
        let name = operand.map(|operand| operand.path);
        if let Some(text) = &self.given {
            let (name, content) = (name.map(<[u8]>::to_vec), Content::InMemory(text.clone()));
            self.opened = Some(OpenScript { name, content, is_stream: false });
            self.state = ScriptState::Parsed;
            return Ok(text.clone());
        }
        let descriptor = name.map_or(Some(0), descriptor_of);
        if descriptor == Some(0) && self.skips_stdin || !context.reads_files {
            self.state = ScriptState::Unavailable;
            return Ok(Rc::default());
        }
        if self.opened.as_ref().is_none_or(|opened| opened.name.as_deref() != name) {
            self.opened = Some(self.open(name, context)?);
        }
        let script = self.opened.as_ref().expect("the script has just been opened");
        self.state = ScriptState::Parsed;

        let is_sent = self.sends_named && descriptor != Some(0);
        let is_named_pipe = descriptor.is_none() && script.is_stream;
        if let Some(operand) = operand.filter(|_| is_sent || is_named_pipe) {
            self.copy = Some((operand.index, script.whole()?));
        } else if let Some(descriptor) = descriptor
            && (script.is_stream || context.is_remote())
        {
            self.inputs.retain(|earlier| earlier.descriptor != descriptor);
            self.inputs.push(Input { descriptor, content: script.content.clone(), is_file: false });
        }
        Ok(script.directives_within(scope)?)
    }

    /// Works like `read`, but refuses a named pipe. This is for a client that names the job after
    /// the script's path, and so cannot be given a copy.
    pub fn read_in_place(
        &mut self,
        operand: Option<Operand>,
        scope: Option<DirectiveScope>,
        context: &ClientContext,
    ) -> Result<Rc<Word>, ParseError> {
        let is_special = |found: Metadata| !found.is_file() && !found.is_dir();
        if let Some(Operand { path: name, .. }) = operand
            && context.reads_files
            && !self.sends_named
            && descriptor_of(name).is_none()
            && context.resolve(name).metadata().is_ok_and(is_special)
        {
            let cause = format!(
                "the script {} can be read only once, and its directives must be read first",
                show(name)
            );
            return Err(Error::new(cause).fix("give it on standard input").into());
        }
        self.read(operand, scope, context)
    }

    /// Returns the script that the last parse has read, if it has read one.
    pub fn content(&self) -> Option<Content> {
        let script = self.opened.as_ref().filter(|_| self.state == ScriptState::Parsed)?;
        Some(script.content.clone())
    }

    /// Returns the whole text of the script, if one has been read.
    pub fn text(&self) -> Result<Option<Rc<Word>>> {
        self.opened.as_ref().map(OpenScript::whole).transpose()
    }

    fn open(
        &mut self,
        name: Option<&[u8]>,
        context: &ClientContext,
    ) -> Result<OpenScript, ParseError> {
        let path = name.map(|name| context.resolve(name));
        let opened = match &path {
            Some(path) => File::open(path),
            None => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        };
        let error = match opened.and_then(|file| file.metadata().map(|metadata| (file, metadata))) {
            Ok((_, metadata)) if metadata.is_dir() => io::Error::from_raw_os_error(EISDIR),
            Ok((file, metadata)) => {
                let script = OpenScript::new(name, file, &metadata);
                if !metadata.is_file() {
                    self.lost_input = script.as_ref().err().cloned();
                }
                return Ok(script?);
            }
            Err(error) => error,
        };
        let problem = unreadable(path.as_deref().map(path_bytes), &error);
        if context.is_remote() && !self.sends_named {
            let fix = "put it where both hosts see it, give it on standard input, \
                or set remote.script = \"send\"";
            return Err(problem.fix(fix).into());
        }
        // After these errors the client might still succeed, and its job would miss the rules.
        if matches!(error.raw_os_error(), Some(EMFILE | ENFILE | ENOMEM | EINVAL)) {
            return Err(problem.fix("raise the limit on open files (ulimit -n)").into());
        }
        let problem = problem.fix("name a script that can be read");
        Err(if context.is_remote() { problem.into() } else { ParseError::MissingScript(problem) })
    }
}

impl OpenScript {
    fn new(name: Option<&[u8]>, file: File, metadata: &Metadata) -> Result<Self> {
        let is_stream = !metadata.is_file();
        let content = if is_stream { drain(name, &file)? } else { keep(name, file, metadata)? };
        if content.length() as u64 > MAX_BYTES {
            let cause = format!("the script {} is larger than 64 MiB", shown(name));
            return Err(Error::new(cause).fix("keep the data in a file of its own"));
        }
        Ok(Self { name: name.map(<[u8]>::to_vec), content, is_stream })
    }

    fn whole(&self) -> Result<Rc<Word>> {
        self.content.whole().map_err(|error| failed(self.name.as_deref(), &error))
    }

    /// Returns a text with all the directives that a client would find within `scope`.
    fn directives_within(&self, scope: Option<DirectiveScope>) -> Result<Rc<Word>> {
        let (Content::InFile(range), Some(scope)) = (&self.content, scope) else {
            return self.whole();
        };
        let text = outline(BufReader::with_capacity(PAGE, range.clone()), scope);
        text.map(Rc::new).map_err(|error| failed(self.name.as_deref(), &error))
    }
}

/// Keeps a regular file open. On standard input, the script begins at the file's current position.
fn keep(name: Option<&[u8]>, mut file: File, metadata: &Metadata) -> Result<Content> {
    let start = if name.is_some() { Ok(0) } else { file.stream_position() };
    start
        .and_then(|start| file_range(file, start, metadata.len().saturating_sub(start)))
        .map_err(|error| failed(name, &error))
}

/// Reads a pipe or a terminal to its end.
fn drain(name: Option<&[u8]>, stream: &File) -> Result<Content> {
    let mut start = Word::with_capacity(PAGE);
    stream.take(FITS_A_PIPE + 1).read_to_end(&mut start).map_err(|error| failed(name, &error))?;
    if start.len() as u64 <= FITS_A_PIPE {
        return Ok(start.into());
    }
    let moved = without_write_signals(|| move_to_file(&start, stream));
    moved
        .map_err(|error| content::cannot_hand_on(format_args!("the script {}", shown(name)), error))
}

/// Moves a long stream into a file in memory. For a pipe, `io::copy` has the kernel move the bytes,
/// so they never enter this process.
#[inline(never)]
fn move_to_file(start: &[u8], rest: &File) -> io::Result<Content> {
    let mut file = content::file_in_memory()?;
    file.write_all(start)?;
    let start = start.len() as u64;
    let length = start + io::copy(&mut rest.take(MAX_BYTES + 1 - start), &mut file)?;
    file_range(file, 0, length)
}

/// Returns the `length` bytes of the file from `start` on as content, without reading them.
fn file_range(file: File, start: u64, length: u64) -> io::Result<Content> {
    // The file stays open. If it took the number of a closed standard error, a warning would be
    // written into the script.
    let file = if file.as_raw_fd() <= 2 { file.try_clone()? } else { file };
    Ok(Content::InFile(FileRange { file: Rc::new(file), start, length }))
}

/// Returns the descriptor that a path such as `/dev/fd/63` stands for.
fn descriptor_of(path: &[u8]) -> Option<RawFd> {
    if path == b"/dev/stdin" {
        return Some(0);
    }
    let number = path.strip_prefix(b"/dev/fd/").or(path.strip_prefix(b"/proc/self/fd/"))?;
    number.number().filter(|&number| number >= 0)
}

#[cold]
fn unreadable(name: Option<&[u8]>, error: &io::Error) -> Error {
    Error::new(format!("cannot read the script {}: {}", shown(name), describe(error)))
}

#[cold]
fn failed(name: Option<&[u8]>, error: &io::Error) -> Error {
    unreadable(name, error).fix("name the script as a file")
}

fn shown(name: Option<&[u8]>) -> impl std::fmt::Display {
    show(name.unwrap_or(b"on standard input"))
}
