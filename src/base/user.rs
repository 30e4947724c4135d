//! Looks up accounts and groups in the system's name service.
//!
//! A static program cannot load NSS modules. This module therefore reads the files in /etc itself,
//! and runs getent(1) for anything that is not in them, such as an account from LDAP.

use std::process::{Command, Stdio};
use std::time::Duration;

use nix::unistd::{getgid, getgroups};

use crate::base::bytes::{Bytes, Word};
use crate::base::children::output_within;
use crate::base::error::{Error, Result, describe};

const GETENT: &str = "/usr/bin/getent";
const ID_PROGRAM: &str = "/usr/bin/id";
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// The exit status with which getent says that a key is unknown. It still prints the other keys.
const UNKNOWN_KEY: i32 = 2;

/// The indices of two fields that the lines of passwd and of group have in common.
const NAME: usize = 0;
const ID: usize = 2;

/// The uid that stands for a user who is known only by name. No account can have it.
pub const NO_UID: u32 = u32::MAX;

#[derive(Clone)]
pub struct Account {
    pub name: Word,
    pub uid: u32,
    pub home: Word,
}

/// The names of some groups. A group without a name is given by its number, as in id(1).
pub struct GroupNames {
    pub names: Vec<Word>,
    /// Why the groups that are given by number could not be looked up, if they could not.
    pub failure: Option<Error>,
}

pub fn account(uid: u32) -> Result<Option<Account>> {
    Ok(entry("passwd", uid.to_string().as_bytes(), ID)?.and_then(parse_account))
}

pub fn account_named(name: &[u8]) -> Result<Option<Account>> {
    Ok(entry("passwd", name, NAME)?.and_then(parse_account))
}

/// A passwd line is `NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL`.
fn parse_account(line: Word) -> Option<Account> {
    let mut fields = line.fields(b':');
    let (name, uid) = (fields.next()?.to_vec(), fields.nth(1)?.number()?);
    Some(Account { name, uid, home: fields.nth(2)?.to_vec() })
}

/// Returns the names of the groups that a user gets on logging in, with the primary group first.
/// id(1) is asked, because a directory server may refuse to list the members of all its groups.
#[cold]
pub fn groups_of(user: &[u8]) -> Result<Vec<Word>> {
    let mut id = Command::new(ID_PROGRAM);
    id.env_clear().args(["-G", "--"]).arg(user.as_path()).stdin(Stdio::null());
    let why = match output_within(&mut id, TIME_LIMIT) {
        Ok(answer) if answer.status.success() => {
            let words = answer.stdout.trim_ascii().fields(b' ');
            let found = group_names(&words.filter_map(|id| id.number()).collect::<Vec<_>>());
            return found.failure.map_or(Ok(found.names), Err);
        }
        Ok(answer) => answer.status.to_string(),
        Err(error) => describe(&error).to_string(),
    };
    Err(Error::new(format!("the name service gave no answer to `{ID_PROGRAM} -G`: {why}")))
}

/// Returns the IDs of this process's groups, with the primary group first.
pub fn own_group_ids() -> Vec<u32> {
    let others = getgroups().unwrap_or_default().into_iter().filter(|&id| id != getgid());
    [getgid()].into_iter().chain(others).map(|id| id.as_raw()).collect()
}

pub fn group_names(ids: &[u32]) -> GroupNames {
    let ids: Vec<Word> = ids.iter().map(|id| id.to_string().into_bytes()).collect();
    let name = |(line, id): (Option<Word>, &Word)| match line {
        Some(line) => line.fields(b':').next().unwrap_or_default().to_vec(),
        None => id.clone(),
    };
    let (lines, failure) = entries("group", &ids, ID);
    GroupNames { names: lines.into_iter().zip(&ids).map(name).collect(), failure }
}

/// Returns whether an account or a group is called `name`. `database` is `passwd` or `group`.
pub fn exists(database: &str, name: &[u8]) -> Result<bool> {
    Ok(entry(database, name, NAME)?.is_some())
}

fn entry(database: &str, key: &[u8], field: usize) -> Result<Option<Word>> {
    let (mut lines, failure) = entries(database, &[key.to_vec()], field);
    failure.map_or(Ok(lines.remove(0)), Err)
}

/// Returns, for each key, the first line of `database` that has the key in the field at index
/// `field`. If getent fails, the result has the lines from /etc alone, and the error.
fn entries(database: &str, keys: &[Word], field: usize) -> (Vec<Option<Word>>, Option<Error>) {
    let in_file = std::fs::read(["/etc/", database].concat()).unwrap_or_default();
    let mut found: Vec<_> = keys.iter().map(|key| line_with(&in_file, key, field)).collect();
    if !found.contains(&None) {
        return (found, None);
    }
    let missing = keys.iter().zip(&found).filter(|(_, line)| line.is_none());
    let answer = getent(database, missing.map(|(key, _)| key));
    for (line, key) in found.iter_mut().zip(keys) {
        *line = line.take().or_else(|| line_with(answer.as_ref().ok()?, key, field));
    }
    (found, answer.err())
}

/// Like the C library, this ignores indentation, comments, and the lines that begin with `+` or
/// `-`, which refer to NIS.
fn line_with(text: &[u8], key: &[u8], field: usize) -> Option<Word> {
    let lines = text.fields(b'\n').map(<[u8]>::trim_ascii_start);
    let mut entries = lines.filter(|line| !matches!(line, [b'#' | b'+' | b'-', ..]));
    entries.find(|line| line.fields(b':').nth(field) == Some(key)).map(<[u8]>::to_vec)
}

#[cold]
fn getent<'k>(database: &str, keys: impl Iterator<Item = &'k Word>) -> Result<Word> {
    let mut getent = Command::new(GETENT);
    getent.env_clear().args([database, "--"]).args(keys.map(|key| key.as_path()));
    let why = match output_within(getent.stdin(Stdio::null()), TIME_LIMIT) {
        Ok(answer) if matches!(answer.status.code(), Some(0 | UNKNOWN_KEY)) => {
            return Ok(answer.stdout);
        }
        Ok(answer) => answer.status.to_string(),
        Err(error) => describe(&error).to_string(),
    };
    Err(Error::new(format!("the name service gave no answer to `{GETENT} {database}`: {why}"))
        .fix("try again, or tell your administrator"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_entry_has_a_key() {
        let text = b"#old:x:7:\n  # older:x:7:\n+nis:x:7:\n\n  staff:x:7:\nlater:x:7:\n";
        assert_eq!(line_with(text, b"7", ID), Some(b"staff:x:7:".to_vec()));
        assert_eq!(line_with(text, b"#old", NAME), None);
    }
}
