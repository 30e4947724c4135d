//! The options of Grid Engine's clients, and how many words each takes. Options cannot be bundled
//! or abbreviated. The tables have those of Son of Grid Engine and of Open Cluster Scheduler 9.0
//! and 9.1 (common/parse_qsub.cc, `cull_parse_cmdline`), and those in Altair's manual.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::ParseError;

const FLAGS: &str = "-clear -cwd -h -hard -soft -help -inherit -notify -noshell -nostdin -terse \
    -verbose -verify -V -X";
const TAKES_ONE: &str = "-@ -a -A -ac -ar -b -bamount -bfilter -bgio -binding -binstance -bsort \
    -bstart -bstop -bstrategy -btype -bunit -c -C -ckpt -clearp -dc -dept -display -dl -e \
    -hold_jid -hold_jid_ad -i -j -jc -js -jsv -l -m -M -masterl -masterq -mbind -N -now -o -P -p \
    -par -petask -pty -q -R -r -rdi -reconnect -rou -S -sc -scope -shell -si -suspend_remote -sync \
    -t -tc -tcon -umask -v -w -wd -when -xd -xdv -xd_run_as_image_user";

// The options that some clients reject (clients/qsh/qsh.c, `remove_unknown_opts`).
pub const NOT_FOR_BATCH: &str = "-display -noshell -nostdin -suspend_remote -verbose -X";
pub const ONLY_FOR_BATCH: &str = "-a -c -ckpt -dl -i -r -shell -sync -tc -terse";
pub const NOT_FOR_LOGIN: &str = "-cwd -display -h -hold_jid -hold_jid_ad -nostdin -notify -V -wd";
pub const NOT_FOR_XTERM: &str = "-h -hold_jid -hold_jid_ad -nostdin -notify";

/// Returns the leading words that make up one option: its name and its values.
pub fn first(words: &[Word]) -> Result<&[Word], ParseError> {
    let option = words[0].as_slice();
    let values = match (option, value_count(option)) {
        // `-binding` takes one word or two: `-binding linear:1`, or `-binding env linear:1`.
        (b"-binding", _) if words.get(1).is_some_and(|next| next.is_one_of("env pe set")) => 2,
        (_, Some(count)) => count,
        (b"--help" | b"--version", _) => return Err(ParseError::Rejected),
        _ => return Err(ParseError::UnknownOption(option.to_vec())),
    };
    words.get(..=values).ok_or(ParseError::Rejected)
}

/// Returns how many words follow an option, or `None` if the option is unknown.
pub fn value_count(option: &[u8]) -> Option<usize> {
    match option {
        b"-pe" | b"-clears" => Some(2),
        b"-adds" | b"-mods" => Some(3),
        _ if option.is_one_of(TAKES_ONE) => Some(1),
        _ if option.is_one_of(FLAGS) => Some(0),
        _ => None,
    }
}
