//! Reads a job's script, and sees to it that the client can still read the same bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, RawFd};
use std::path::PathBuf;
use std::rc::Rc;

use super::{Launch, Reading};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result, describe};
use crate::plan::Input;
use crate::sys;

/// Sixteen times what a Slurm controller takes by default.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Script {
    pub text: Rc<Word>,
    /// The path that the client must be given instead, because reading emptied a named pipe.
    pub moved_to: Option<Word>,
}

impl Launch<'_, '_> {
    /// The named script, or else standard input. `None` if the client will fail to open it too.
    pub(super) fn read_script(&mut self, name: Option<&[u8]>) -> Result<Option<Script>> {
        let descriptor = name.map_or(Some(0), descriptor_of);
        if descriptor == Some(0) && self.reading == Reading::NoInput {
            self.reasons.add(None, "script", || {
                "is taken as empty: name it, or redirect standard input".into()
            });
            return Ok(Some(Script::default()));
        }
        let shown = show(name.unwrap_or(b"on standard input"));
        let unreadable = |error: io::Error| {
            Error::new(format!("cannot read the script {shown}: {}", describe(&error)))
        };
        let opened = match name {
            Some(name) => File::open(self.resolve(name)),
            None => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        };
        let (mut file, metadata) =
            match opened.and_then(|file| file.metadata().map(|metadata| (file, metadata))) {
                Ok((_, metadata)) if metadata.is_dir() => return Ok(None),
                Ok(opened) => opened,
                Err(error) if self.is_remote() => {
                    return Err(unreadable(error)
                        .fix("put it where both hosts see it, or give it on standard input"));
                }
                Err(error) if is_for_want_of_resources(&error) => {
                    return Err(unreadable(error).fix("raise the limit on open files (ulimit -n)"));
                }
                Err(_) => return Ok(None),
            };

        let mut text = Word::with_capacity((metadata.len().min(MOST_BYTES) as usize + 1).max(4096));
        if metadata.len() <= MOST_BYTES {
            (&file)
                .take(MOST_BYTES + 1)
                .read_to_end(&mut text)
                .map_err(|error| unreadable(error).fix("name the script as a file"))?;
        }
        if metadata.len().max(text.len() as u64) > MOST_BYTES {
            return Err(Error::new(format!("the script {shown} is larger than 64 MiB"))
                .fix("keep the data in a file of its own"));
        }

        let mut script = Script { text: Rc::new(text), moved_to: None };
        match descriptor {
            Some(descriptor) if !metadata.is_file() || self.is_remote() => {
                self.inputs.push(Input { descriptor, bytes: script.text.clone(), is_file: false });
            }
            _ if !metadata.is_file() => script.moved_to = Some(self.provide(script.text.clone())),
            // Standard input shares its position with the client.
            _ if name.is_none() => {
                _ = file.seek(SeekFrom::Current(-(script.text.len() as i64))).map_err(unreadable)?
            }
            _ => {}
        }
        Ok(Some(script))
    }

    /// As `read_script`, for a client whose job would be named after another path.
    pub(super) fn read_script_in_place(&mut self, name: Option<&[u8]>) -> Result<Option<Rc<Word>>> {
        let is_stream = |name: &&[u8]| {
            descriptor_of(name).is_none()
                && self
                    .resolve(name)
                    .metadata()
                    .is_ok_and(|found| !found.is_file() && !found.is_dir())
        };
        if let Some(name) = name.filter(is_stream) {
            return Err(Error::new(format!(
                "the script {} can be read only once, and its directives must be read first",
                show(name)
            ))
            .fix("give it on standard input"));
        }
        Ok(self.read_script(name)?.map(|script| script.text))
    }

    /// A file of options. It is empty unless it is a regular file that can be read.
    pub(super) fn read_options(&self, name: &[u8]) -> Word {
        let path = self.resolve(name);
        let is_plain = path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MOST_BYTES);
        if is_plain { std::fs::read(path).unwrap_or_default() } else { Word::new() }
    }

    /// A path at which the program will find `bytes`.
    pub(super) fn provide(&mut self, bytes: Rc<Word>) -> Word {
        let is_free = |&number: &RawFd| {
            !sys::is_open(number) && self.inputs.iter().all(|input| input.descriptor != number)
        };
        let descriptor = (3..).find(is_free).expect("not every number is open");
        self.inputs.push(Input { descriptor, bytes, is_file: true });
        format!("/dev/fd/{descriptor}").into_bytes()
    }

    pub(super) fn resolve(&self, name: &[u8]) -> PathBuf {
        self.directory.as_deref().unwrap_or_default().as_path().join(name.as_path())
    }

    /// Where sbatch and bsub find a script that is named without a leading `.` or `/`.
    pub(super) fn search(&self, name: &[u8], directory: &[u8]) -> Word {
        let candidates = [directory]
            .into_iter()
            .chain(self.env.get(b"PATH").into_iter().flat_map(|path| path.fields(b':')));
        let mut candidates = candidates
            .map(|directory| path_bytes(&directory.as_path().join(name.as_path())).to_vec());
        let is_readable = |path: &Word| {
            let path = self.resolve(path);
            nix::unistd::access(&path, nix::unistd::AccessFlags::R_OK).is_ok() && !path.is_dir()
        };
        let found = if name.starts_with(b".") || name.starts_with(b"/") {
            None
        } else {
            candidates.find(is_readable)
        };
        found.unwrap_or_else(|| name.to_vec())
    }
}

fn descriptor_of(path: &[u8]) -> Option<RawFd> {
    match path {
        b"/dev/stdin" => Some(0),
        _ => path
            .strip_prefix(b"/dev/fd/")
            .or(path.strip_prefix(b"/proc/self/fd/"))?
            .number()
            .filter(|&number| number >= 0),
    }
}

/// The client might still succeed, and the job would then miss the rules.
fn is_for_want_of_resources(error: &io::Error) -> bool {
    use nix::libc::{EINVAL, EMFILE, ENFILE, ENOMEM};
    matches!(error.raw_os_error(), Some(EMFILE | ENFILE | ENOMEM | EINVAL))
}

/// The words of a directive, for the clients whose only syntax is quotes and a trailing comment.
pub fn directive_words(line: &[u8]) -> Vec<Word> {
    let (mut words, mut word, mut open) = (Vec::new(), None::<Word>, None);
    for &byte in line {
        match (open, byte) {
            (Some(quote), _) if quote == byte => open = None,
            (None, b'"' | b'\'') => {
                open = Some(byte);
                word.get_or_insert_default();
            }
            (None, b'#') if word.is_none() => break,
            (None, _) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

/// The words of the directives that stand before a script's first command.
pub fn leading_directives(script: &[u8], prefix: &[u8]) -> Vec<Word> {
    let lines = script.fields(b'\n').map(<[u8]>::trim_ascii);
    let head =
        lines.take_while(|line| matches!(line, [] | [b'#' | b':', ..]) || line.starts_with(prefix));
    head.filter_map(|line| line.strip_prefix(prefix)).flat_map(directive_words).collect()
}
