//! Makes sure that a hook which has the server's rights opens no path that a user names or owns.
//!
//! `enforce` checks this once, and the hook again for each job, because the profile may be edited
//! at any time.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::judge::Server;
use crate::base::bytes::{Bytes, lossy, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::base::user;
use crate::presets;
use crate::profile::fact::VIA_SERVER;
use crate::profile::{Expander, Log, Profile, Settings, Text, lookup, variables_in};

/// The longest chain of symlinks that is followed, which is the same as Linux's own limit.
const MAX_LINKS: usize = 40;
const WRITABLE_BY_ANYONE: u32 = 0o002;
const STICKY: u32 = 0o1000;

/// Decides which paths the server may open, by their owners.
#[derive(Clone, Copy)]
pub struct Trust<'t> {
    /// Whether a uid is that of the server's user. Root is always trusted, so this is not called
    /// for 0.
    pub is_servers_uid: &'t dyn Fn(u32) -> bool,
}

impl Trust<'_> {
    /// Parses a profile, but opens no include that a user controls. The main file must have passed
    /// `check_path`.
    pub fn parse<'s>(self, source: &'s Source) -> Result<Profile<'s>> {
        // An include may name a link directory, whose profile is then read.
        let check = |text: &Text| self.check_text("include", text, Some(lookup::FILE_NAME));
        Profile::parse_checked(source, &Environment::new(&[]), presets::NAMES, &check)
    }

    /// Checks each list, hook and log that any job could make the server open.
    pub fn check_profile(self, profile: &Profile, server: Server) -> Result<()> {
        for settings in server.launchers().map(|name| profile.settings(name.as_bytes())) {
            self.check_lists_and_hooks(&settings)?;
            self.check_log(&settings.log)?;
            for rule in settings.rule.iter().filter(|rule| rule.head().allows_via(VIA_SERVER)) {
                self.check_log(&Settings::of_rule(rule).log)?;
            }
        }
        Ok(())
    }

    /// Checks what the rules of one command may open while they decide about a job.
    pub fn check_lists_and_hooks(self, settings: &Settings) -> Result<()> {
        for (_, head) in settings.parsed_rules().iter().filter(|it| it.1.allows_via(VIA_SERVER)) {
            for list in head.tests().flat_map(|test| test.files()) {
                self.check_text("list", &list.path, None)?;
            }
            // Any word of a hook may be the path of a script for an interpreter.
            let hook = head.hook.iter().filter(|_| head.asks_for_server());
            for word in hook.flat_map(|hook| hook.value.words()) {
                match word.text.contains('/') {
                    true => self.check_text("hook", word, None)?,
                    false => check_variables("hook", word)?,
                }
            }
        }
        Ok(())
    }

    /// Fails if the file at this absolute path, or a directory or symlink that leads to it, belongs
    /// to an untrusted user, or if anyone can write to the file or replace it. Who is in its group
    /// is the site's choice, and is not checked. The file need not exist.
    pub fn check_path(self, path: &Path) -> Result<()> {
        self.check_behind_links(path, 0)
    }

    pub fn check_log(self, log: &Log) -> Result<()> {
        let mut paths = log.file.iter().chain(log.syslog.iter().map(|socket| &socket.0));
        paths.try_for_each(|text| self.check_text("log", text, None))
    }

    /// Checks a path from the profile. If it is a directory and `inside` is given, the file of that
    /// name in it is checked. `noun` says in a message what the path is for.
    fn check_text(self, noun: &str, text: &Text, inside: Option<&str>) -> Result<()> {
        check_variables(noun, text)?;
        let path = Expander::new(&Environment::new(&[])).path(text)?;
        let path = path.as_path();
        let inner = inside.filter(|_| path.is_dir()).map(|name| path.join(name));
        self.check_path(inner.as_deref().unwrap_or(path)).map_err(|error| error.at(text.at))
    }

    fn check_behind_links(self, path: &Path, depth: usize) -> Result<()> {
        let mut has_entry_below = true;
        for part in path.ancestors() {
            // A path that is missing or inaccessible is no error here, because opening it will
            // fail.
            let Ok(found) = part.symlink_metadata() else {
                has_entry_below = false;
                continue;
            };
            if found.uid() != 0 && !(self.is_servers_uid)(found.uid()) {
                return Err(foreign_owner(part, found.uid()));
            }
            // In a sticky directory such as /tmp, anyone can add an entry, but not replace one.
            let is_protected = found.mode() & STICKY != 0 && has_entry_below;
            let is_open = found.is_file() || found.is_dir() && !is_protected;
            if is_open && found.mode() & WRITABLE_BY_ANYONE != 0 {
                let (part, path) = (show_path(part), show_path(path));
                return Err(Error::new(format!(
                    "anyone can write to {part}, and so choose what the server finds as {path}"
                ))
                .fix("use a path that only root and the server's user can write to"));
            }
            if found.is_symlink()
                && depth < MAX_LINKS
                && let Ok(target) = part.read_link()
            {
                let below = path.strip_prefix(part).expect("it is an ancestor");
                let real: PathBuf = part.with_file_name(target).join(below).components().collect();
                self.check_behind_links(&real, depth + 1)?;
            }
            has_entry_below = true;
        }
        Ok(())
    }
}

/// Fails if the text contains a variable, whose value a user might choose. `$HOSTNAME` is allowed,
/// because it expands to the name of the server's own host.
fn check_variables(noun: &str, text: &Text) -> Result<()> {
    let Some(name) = variables_in(text).into_iter().find(|name| name != b"HOSTNAME") else {
        return Ok(());
    };
    let (path, name) = (show(text.bytes()), show(&name));
    let fix = match noun {
        "include" => "give the server a profile without this include, and include that from here",
        "hook" => "write it without the variable; the hook's input has the user's name",
        _ => "write a fixed path, or move this into a rule with when = { via = \"link\" }",
    };
    let cause = format!(
        "the {noun} {path} depends on the job's owner through ${name}, \
         and the server must open no path that a user chooses"
    );
    Err(text.error(cause).fix(fix))
}

fn foreign_owner(path: &Path, uid: u32) -> Error {
    let owner = user::account(uid).ok().flatten().map_or(uid.to_string(), |it| lossy(&it.name));
    let path = show_path(path);
    Error::new(format!(
        "{path} belongs to {owner}, who could use it to act with the server's rights"
    ))
    .fix("give it to root or to the server's user, or move the file elsewhere")
}
