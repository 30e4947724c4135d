//! Expands and validates `args_before_program`.

use crate::base::bytes::show;
use crate::base::error::Result;
use crate::grammar::ProgramPrefix;
use crate::job::Reasons;
use crate::profile::{Expander, Settings};

/// Returns the expanded `args_before_program`, or `None` if it has no words.
pub fn expand<'p>(
    settings: &Settings<'p>,
    expander: &Expander,
) -> Result<Option<ProgramPrefix<'p>>> {
    let mut prefix: Option<ProgramPrefix> = None;
    for text in settings.args_before_program.iter() {
        let Some(word) = expander.argument(text)? else { continue };
        if word == b":" {
            let cause = "a lone : in `args_before_program` would start another program";
            return Err(text.error(cause).fix("put these words into a script, and name that"));
        }
        match &mut prefix {
            Some(prefix) => prefix.words.push(word),
            None if word.is_empty() || word.starts_with(b"-") => {
                let cause = format!(
                    "`args_before_program` must begin with a program, and \"{}\" is none",
                    show(&word)
                );
                return Err(text.error(cause).fix("move the launcher's own options to `args`"));
            }
            None => prefix = Some(ProgramPrefix { words: vec![word], at: text.at }),
        }
    }
    Ok(prefix)
}

/// Records for `explain` that a call has got the prefix.
pub fn explain<'p>(prefix: &ProgramPrefix<'p>, reasons: &mut Reasons<'p>) {
    reasons.add(Some(prefix.at), "argument", || {
        format!("{} goes in front of the program", show(&prefix.words.join(&b' ')))
    });
}
