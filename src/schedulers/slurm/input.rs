//! Determines whether a Slurm client that creates no job reads its standard input. `[remote]`
//! forwards standard input only to the clients that do.

use crate::base::bytes::{Bytes, Word};

/// The options of scontrol, sacctmgr and sreport that take the next argument as their value.
const TAKES_VALUE: &str = "-M --cluster --clusters -u --uid -t -T --tres";

/// Returns whether `command` reads standard input when it is called with `args`.
pub fn is_read(command: &[u8], args: &[Word]) -> bool {
    match command {
        b"sattach" | b"scrontab" => true,
        // With --interactive, scancel asks for confirmation of each job.
        b"scancel" => has_option_i(args, b"--in"),
        // Without a subcommand, these clients read commands from standard input.
        b"scontrol" | b"sreport" => subcommand(args).is_none(),
        // sacctmgr does the same, and also asks before any change unless it has --immediate.
        b"sacctmgr" => subcommand(args).is_none_or(|word| {
            !word.to_ascii_lowercase().is_one_of("show list dump") && !has_option_i(args, b"--i")
        }),
        _ => false,
    }
}

fn subcommand(args: &[Word]) -> Option<&Word> {
    let mut words = args.iter();
    while let Some(word) = words.next() {
        if word.is_one_of(TAKES_VALUE) {
            words.next();
        } else if !word.starts_with(b"-") {
            return Some(word);
        }
    }
    None
}

/// Returns whether `args` contain `-i`, alone or bundled with other flags, or a long option that
/// begins with `long`.
fn has_option_i(args: &[Word], long: &[u8]) -> bool {
    let is_bundle_with_i = |word: &Word| {
        word.strip_prefix(b"-").is_some_and(|letters| {
            letters.iter().take_while(|letter| b"bfinpPQrsv".contains(letter)).any(|&it| it == b'i')
        })
    };
    args.iter().any(|word| word.starts_with(long) || is_bundle_with_i(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grammar::testing::words;

    #[test]
    fn only_a_client_that_asks_or_takes_commands_reads() {
        let reading = ["scancel -vi 1", "scontrol", "scontrol -M other", "sacctmgr add user a"];
        let others = [
            "scancel -uid 1",
            "squeue -i 5",
            "scontrol -o hold 1",
            "sacctmgr -i add user a",
            "sacctmgr -nP show user",
        ];
        for (lines, expected) in [(&reading[..], true), (&others, false)] {
            for line in lines {
                let words = words(line);
                assert_eq!(is_read(&words[0], &words[1..]), expected, "{line}");
            }
        }
    }
}
