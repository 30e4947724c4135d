//! The caller's account, as the system's name service has it.

use std::process::Command;

use crate::base::bytes::{Bytes, Word};
use crate::base::child::answer_of;

/// A static program cannot load the name service's modules. So an account that is not in the
/// file, such as one from LDAP, is left to getent(1).
pub fn home_directory() -> Option<Word> {
    let uid = nix::unistd::getuid().to_string();
    let in_file = home_in(&std::fs::read("/etc/passwd").unwrap_or_default(), &uid);
    in_file.or_else(|| {
        let mut getent = Command::new("/usr/bin/getent");
        home_in(&answer_of(getent.env_clear().args(["passwd", &uid]))?, &uid)
    })
}

/// From lines of `NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL`.
fn home_in(passwd: &[u8], uid: &str) -> Option<Word> {
    let line =
        passwd.fields(b'\n').find(|line| line.fields(b':').nth(2) == Some(uid.as_bytes()))?;
    line.fields(b':').nth(5).map(<[u8]>::to_vec)
}
