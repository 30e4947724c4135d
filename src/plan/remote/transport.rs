//! How the setup script gets to /bin/sh on the remote host: the commands that ssh is given, and the
//! input that each of them expects.
//!
//! The remote login shell may be of any family, such as csh or fish. It therefore only sees
//! single-quoted words of printable ASCII without `'` or `!`, which all shells parse in the same
//! way. /bin/sh then decodes the script from those words.

use std::io::Write;

use crate::base::bytes::Word;

const DECODE: &str = include_str!("shell/decode.sh");
const DEPOSIT: &str = include_str!("shell/deposit.sh");
const COLLECT: &str = include_str!("shell/collect.sh");
const READ_SETUP: &str = include_str!("shell/read_setup.sh");

/// The line that precedes the setup script. It guards against two kinds of start-up file.
///
/// One kind reads standard input. read_setup.sh and deposit.sh detect that, because this line is
/// then missing or cut short. The other kind starts another shell, as with `exec zsh`, which would
/// execute the whole input, including the job's script. That shell executes this line first, prints
/// the message and exits.
const HEADER: &[u8] = b"/bin/sh -c 'echo \"hpcshim: a start-up file on the remote host, such as \
    .bashrc, has started another shell. Fix: let it do so only in an interactive shell\" >&2'; \
    exit 125 # hpcshim_setup\n";
/// Empty answers for a start-up file that asks questions, so that it does not read the header.
const SPARE_LINES: &[u8] = &[b'\n'; 8];

/// Returns what `command_to_read_line` expects at the start of its input.
pub fn input_to_read_line(script: &[u8]) -> Word {
    [SPARE_LINES, HEADER, &encode(script), b"\n"].concat()
}

/// Returns what `command_to_deposit` expects as its whole input.
pub fn input_to_deposit(script: &[u8]) -> Word {
    [HEADER, script].concat()
}

// The three remote commands that ssh can be given.

/// Returns the command that runs the setup script from the start of standard input.
pub fn command_to_read_line() -> Word {
    ssh_command(READ_SETUP, b"")
}

/// Returns the command that stores the setup script from standard input under the name `file`.
pub fn command_to_deposit(file: &[u8]) -> Word {
    ssh_command(DEPOSIT, file)
}

/// Returns the command that runs and deletes the setup script stored under the name `file`.
pub fn command_to_collect(file: &[u8]) -> Word {
    ssh_command(COLLECT, file)
}

/// Builds a command that makes any login shell run `script` in /bin/sh. `argument` becomes the
/// script's `$2`. It is not quoted here, so it must not contain special characters.
fn ssh_command(script: &str, argument: &[u8]) -> Word {
    let (decode, script) = (without_comments(DECODE), encode(&without_comments(script)));
    [b"exec /bin/sh -c '", decode.trim_ascii_end(), b"' hpcshim '", &script, b"' ", argument]
        .concat()
}

/// Strips comment lines, blank lines and indentation, because the script is sent with every call.
pub fn without_comments(file: &str) -> Word {
    let lines = file.lines().map(str::trim_ascii);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| [line, "\n"]).collect::<String>().into_bytes()
}

/// Escapes `text` so that `printf %b` restores it. The result is printable ASCII without `'` or
/// `!`.
pub fn encode(text: &[u8]) -> Word {
    let mut encoded = Word::with_capacity(text.len() * 5 / 4);
    for &byte in text {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'\'' | b'!' | b'\\') {
            encoded.push(byte);
        } else {
            write!(encoded, "\\0{byte:03o}").expect("a Vec takes any write");
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::remote::call::unique_name;

    #[test]
    fn the_login_shell_sees_nothing_that_it_would_read_in_its_own_way() {
        let name = unique_name();
        for command in
            [command_to_read_line(), command_to_deposit(&name), command_to_collect(&name)]
        {
            assert!(command.iter().all(|byte| matches!(byte, b' '..=b'~') && *byte != b'!'));
            assert_eq!(command.iter().filter(|&&byte| byte == b'\'').count(), 4);
        }
    }
}
