//! Looks up accounts and groups in the system's name service.
//!
//! A static program cannot load NSS modules. This module therefore reads the files in /etc itself,
//! and runs getent(1) for anything that is not in them, such as an account from LDAP.

use std::process::{Command, Stdio};
use std::time::Duration;

use nix::unistd::{getgid, getgroups, getuid};

use crate::base::bytes::{Bytes, Word};
use crate::base::children::output_within;

pub struct Account {
    pub name: Word,
    pub home: Word,
}

pub fn own_account() -> Option<Account> {
    account(getuid().as_raw())
}

/// Looks up the account of `uid`. A passwd line is `NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL`.
pub fn account(uid: u32) -> Option<Account> {
    let line = entries("passwd", &[uid.to_string().into_bytes()], ID).pop()??;
    let mut fields = line.fields(b':');
    Some(Account { name: fields.next()?.to_vec(), home: fields.nth(4)?.to_vec() })
}

/// Returns the IDs of this process's groups, with the primary group first.
pub fn own_group_ids() -> Vec<u32> {
    let others = getgroups().unwrap_or_default().into_iter().filter(|&id| id != getgid());
    [getgid()].into_iter().chain(others).map(|id| id.as_raw()).collect()
}

/// Returns the name of each group. A group without a name is given by its number, as in id(1).
pub fn group_names(ids: &[u32]) -> Vec<Word> {
    let ids: Vec<Word> = ids.iter().map(|id| id.to_string().into_bytes()).collect();
    let name = |(line, id): (Option<Word>, &Word)| match line {
        Some(line) => line.fields(b':').next().unwrap_or_default().to_vec(),
        None => id.clone(),
    };
    entries("group", &ids, ID).into_iter().zip(&ids).map(name).collect()
}

/// Returns whether an account or a group is called `name`. `database` is `passwd` or `group`.
pub fn exists(database: &str, name: &[u8]) -> bool {
    entries(database, &[name.to_vec()], NAME)[0].is_some()
}

const NAME: usize = 0;
const ID: usize = 2;

/// Returns, for each key, the first line of `database` that has the key in the field at index
/// `field`.
fn entries(database: &str, keys: &[Word], field: usize) -> Vec<Option<Word>> {
    let line_for = |text: &[u8], key: &Word| {
        text.fields(b'\n')
            .find(|line| line.fields(b':').nth(field) == Some(key))
            .map(<[u8]>::to_vec)
    };
    let in_file = std::fs::read(["/etc/", database].concat()).unwrap_or_default();
    let mut found: Vec<Option<Word>> = keys.iter().map(|key| line_for(&in_file, key)).collect();
    if found.contains(&None) {
        let missing = keys.iter().zip(&found).filter(|(_, line)| line.is_none());
        let mut getent = Command::new("/usr/bin/getent");
        getent.env_clear().args([database, "--"]).args(missing.map(|(key, _)| key.as_path()));
        // The exit status is ignored: getent fails if any key is unknown, but still prints the
        // others.
        let answer = output_within(getent.stdin(Stdio::null()), Duration::MAX)
            .map(|output| output.stdout)
            .unwrap_or_default();
        for (line, key) in found.iter_mut().zip(keys) {
            *line = line.take().or_else(|| line_for(&answer, key));
        }
    }
    found
}
