//! Reads a job's script, and sees to it that the client can still read the same bytes.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::rc::Rc;

use nix::libc::{EINVAL, EISDIR, EMFILE, ENFILE, ENOMEM};

use super::capture::{Captured, descriptor_of, unreadable};
use super::outline::Reach;
use super::patch::Patch;
use super::surroundings::Surroundings;
use crate::base::bytes::{Word, path_bytes, show};
use crate::base::content::Content;
use crate::base::error::{Error, Result};
use crate::profile::Settings;

/// Bytes that the program must find on a descriptor.
pub struct Input {
    pub descriptor: RawFd,
    pub content: Content,
    /// Whether it stands for a file, which the program may open more than once.
    pub is_file: bool,
}

/// What becomes of a script on standard input.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stdin {
    #[default]
    Read,
    TakenAsEmpty,
}

/// Reading a pipe empties it. This keeps what must be made good for the client, even if the request
/// then turns out to be unreadable.
#[derive(Default)]
pub struct Scripts {
    pub stdin: Stdin,
    /// Whether a script was wanted and taken as empty: under `Stdin::TakenAsEmpty`, or in blind
    /// surroundings.
    pub has_skipped_script: bool,
    /// The script, once it has been read. A second reading of the call takes it from here.
    pub captured: Option<Captured>,
    /// Whether reading failed half-way, so that the client could not read the same bytes.
    pub has_lost_input: bool,
    /// Whether a named script is to be sent to another host.
    pub sends_named: bool,
    /// The place of that script's name, and its text.
    pub to_send: Option<(usize, Rc<Word>)>,
    /// Why the script cannot be opened, which the client will say too.
    pub absence: Option<Error>,
    pub inputs: Vec<Input>,
    /// What points the client to a copy of a spent script.
    pub repair: Patch,
}

/// The word that names a script.
#[derive(Clone, Copy)]
pub struct Operand<'n> {
    pub index: usize,
    /// Where the client finds it.
    pub path: &'n [u8],
}

#[derive(Default)]
pub struct Script {
    /// All that is within the client's reach. A spent script is whole.
    pub text: Rc<Word>,
    /// Whether reading has emptied a named pipe. The grammar must then add to `Scripts::repair`.
    pub is_spent: bool,
}

impl Scripts {
    pub fn new(settings: &Settings, stdin: Stdin) -> Self {
        let sends_named =
            settings.remote.as_ref().is_some_and(|remote| remote.value.sends_script());
        Self { stdin, sends_named, ..Self::default() }
    }

    /// The named script, or else standard input. `None` if the client will fail to open it too.
    /// Without a `reach` all of it is read.
    pub fn read(
        &mut self,
        operand: Option<Operand>,
        reach: Option<Reach>,
        around: &Surroundings,
    ) -> Result<Option<Script>> {
        let name = operand.map(|operand| operand.path);
        let descriptor = name.map_or(Some(0), descriptor_of);
        if descriptor == Some(0) && self.stdin == Stdin::TakenAsEmpty || around.is_blind {
            self.has_skipped_script = true;
            return Ok(Some(Script::default()));
        }
        if self.captured.as_ref().is_none_or(|captured| captured.name.as_deref() != name) {
            self.captured = self.capture(name, around)?;
        }
        let Some(captured) = &self.captured else { return Ok(None) };

        if let Some(Operand { index, .. }) = operand
            && self.sends_named
            && descriptor != Some(0)
        {
            let text = captured.whole()?;
            self.to_send = Some((index, text.clone()));
            return Ok(Some(Script { text, is_spent: false }));
        }
        match descriptor {
            Some(descriptor) if captured.is_stream || around.is_remote() => {
                let content = captured.content.clone();
                self.inputs.push(Input { descriptor, content, is_file: false });
            }
            None if captured.is_stream => {
                return Ok(Some(Script { text: captured.whole()?, is_spent: true }));
            }
            _ => {}
        }
        Ok(Some(Script { text: captured.within(reach)?, is_spent: false }))
    }

    /// As `read`, for a client that cannot be given a copy, because it names the job after the
    /// path.
    pub fn read_in_place(
        &mut self,
        operand: Option<Operand>,
        reach: Option<Reach>,
        around: &Surroundings,
    ) -> Result<Option<Rc<Word>>> {
        if let Some(Operand { path: name, .. }) = operand
            && !(self.sends_named || around.is_blind)
            && descriptor_of(name).is_none()
            && around
                .resolve(name)
                .metadata()
                .is_ok_and(|found| !found.is_file() && !found.is_dir())
        {
            let cause = format!(
                "the script {} can be read only once, and its directives must be read first",
                show(name)
            );
            return Err(Error::new(cause).fix("give it on standard input"));
        }
        Ok(self.read(operand, reach, around)?.map(|script| script.text))
    }

    fn capture(&mut self, name: Option<&[u8]>, around: &Surroundings) -> Result<Option<Captured>> {
        let Some((file, metadata)) = self.open(name, around)? else { return Ok(None) };
        let captured = Captured::of(name, file, &metadata);
        self.has_lost_input = captured.is_err() && !metadata.is_file();
        captured.map(Some)
    }

    fn open(
        &mut self,
        name: Option<&[u8]>,
        around: &Surroundings,
    ) -> Result<Option<(File, Metadata)>> {
        let path = name.map(|name| around.resolve(name));
        let opened = match &path {
            Some(path) => File::open(path),
            None => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        };
        let error = match opened.and_then(|file| file.metadata().map(|metadata| (file, metadata))) {
            Ok((_, metadata)) if metadata.is_dir() => io::Error::from_raw_os_error(EISDIR),
            Ok(opened) => return Ok(Some(opened)),
            Err(error) => error,
        };
        let problem = unreadable(path.as_deref().map(path_bytes), &error);
        if around.is_remote() && !self.sends_named {
            let fix = "put it where both hosts see it, give it on standard input, \
                or set remote.script = \"send\"";
            return Err(problem.fix(fix));
        }
        // The client might still succeed, and the job would then miss the rules.
        if matches!(error.raw_os_error(), Some(EMFILE | ENFILE | ENOMEM | EINVAL)) {
            return Err(problem.fix("raise the limit on open files (ulimit -n)"));
        }
        let problem = problem.fix("name a script that can be read");
        if around.is_remote() {
            return Err(problem);
        }
        self.absence = Some(problem);
        Ok(None)
    }
}
