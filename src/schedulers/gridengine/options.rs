//! Which options the clients have, and how many words each takes. They cannot be bundled or
//! abbreviated. The table has those of Son of Grid Engine, and those of Altair's manual.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::ParseError;

const FLAGS: &str = "-clear -cwd -h -hard -soft -help -inherit -notify -noshell -nostdin -terse \
    -verbose -verify -V";
const TAKES_ONE: &str = "-@ -a -A -ac -ar -b -bgio -binding -c -C -ckpt -clearp -dc -display -dl \
    -e -hold_jid -hold_jid_ad -i -j -jc -js -jsv -l -m -M -masterl -masterq -mbind -N -now -o -P \
    -p -par -petask -pty -q -R -r -rdi -rou -S -sc -shell -si -suspend_remote -sync -t -tc -tcon \
    -umask -v -w -wd -xd -xdv -xd_run_as_image_user";

/// The option with which `words` begin, and its values.
pub fn first(words: &[Word]) -> Result<&[Word], ParseError> {
    let option = words[0].as_slice();
    let values = match (option, value_count(option)) {
        // `-binding linear:1`, or `-binding env linear:1`.
        (b"-binding", _) if words.get(1).is_some_and(|next| next.is_one_of("env pe set")) => 2,
        (_, Some(count)) => count,
        (b"--help" | b"--version", _) => return Err(ParseError::Rejected),
        _ => return Err(ParseError::UnknownOption(option.to_vec())),
    };
    words.get(..=values).ok_or(ParseError::Rejected)
}

pub fn value_count(option: &[u8]) -> Option<usize> {
    match option {
        b"-pe" | b"-clears" => Some(2),
        b"-adds" | b"-mods" => Some(3),
        _ if option.is_one_of(TAKES_ONE) => Some(1),
        _ if option.is_one_of(FLAGS) => Some(0),
        _ => None,
    }
}
