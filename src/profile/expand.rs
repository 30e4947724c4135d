//! `~`, `$VAR`, `${VAR}` and `${VAR:-fallback}`, from the caller's environment and without a shell.

use std::cell::Cell;

use super::{Source, Text};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};

/// More than Linux lets a program be given, so no call that could work is refused.
const MOST_BYTES: usize = 8 << 20;
const MOST_NESTING: usize = 16;
const LOADER_TOKENS: &str = "ORIGIN LIB PLATFORM";

pub struct Expander<'a> {
    source: &'a Source,
    caller: &'a Environment<'a>,
    budget: Cell<usize>,
}

impl<'a> Expander<'a> {
    pub fn new(source: &'a Source, caller: &'a Environment<'a>) -> Self {
        Self { source, caller, budget: Cell::new(MOST_BYTES) }
    }

    /// A variable's value, an argument or a pattern.
    pub fn value(&self, text: &Text) -> Result<Word> {
        self.expand(text, false)
    }

    /// A path, made absolute unless it is empty.
    pub fn path(&self, text: &Text) -> Result<Word> {
        self.absolute(self.value(text)?)
    }

    /// As `value`, but the loader's own `$ORIGIN`, `$LIB` and `$PLATFORM` pass through.
    pub fn for_loader(&self, text: &Text) -> Result<Word> {
        self.expand(text, true)
    }

    /// A relative path counts from the profile's real directory.
    pub fn absolute(&self, path: Word) -> Result<Word> {
        if path.is_empty() || path.starts_with(b"/") {
            return Ok(path);
        }
        let joined = self.source.real_path()?.with_file_name(path.as_path());
        Ok(path_bytes(&joined.components().collect::<std::path::PathBuf>()).to_vec())
    }

    fn expand(&self, text: &Text, for_loader: bool) -> Result<Word> {
        let mut expansion =
            Expansion { expander: self, for_loader, out: Word::with_capacity(text.bytes().len()) };
        expansion.text(text.bytes(), 0).map_err(|error| error.at(text.at))?;
        Ok(expansion.out)
    }
}

struct Expansion<'a> {
    expander: &'a Expander<'a>,
    for_loader: bool,
    out: Word,
}

impl Expansion<'_> {
    fn text(&mut self, mut rest: &[u8], depth: usize) -> Result<()> {
        if depth > MOST_NESTING {
            return Err(Error::new(format!("fallbacks are nested more than {MOST_NESTING} deep"))
                .fix("use fewer"));
        }
        if rest == b"~" || rest.starts_with(b"~/") {
            let home = self.expander.caller.get_nonempty(b"HOME").ok_or_else(|| {
                Error::new("`~` needs the variable HOME, which is not set")
                    .fix("set it, or write the full path")
            })?;
            self.push(home)?;
            rest = &rest[1..];
        }
        while let Some((literal, after)) = rest.cut(b'$') {
            self.push(literal)?;
            rest = self.after_dollar(after, depth)?;
        }
        self.push(rest)
    }

    /// Expands what a dollar sign began, and returns the text behind it.
    fn after_dollar<'t>(&mut self, text: &'t [u8], depth: usize) -> Result<&'t [u8]> {
        match text {
            [literal @ (b'$' | b'~'), rest @ ..] => self.push(&[*literal]).map(|()| rest),
            [b'{', inner @ ..] => {
                let (name, rest) = split_name(inner);
                match rest {
                    [b'}', rest @ ..] if !name.is_empty() => {
                        self.variable(name, &text[..name.len() + 2]).map(|()| rest)
                    }
                    [b':', b'-', rest @ ..] if !name.is_empty() => {
                        let end = closing_brace(rest).ok_or_else(|| unsupported(text))?;
                        match self.look_up(name).filter(|value| !value.is_empty()) {
                            Some(value) => self.push(&value)?,
                            None => self.text(&rest[..end], depth + 1)?,
                        }
                        Ok(&rest[end + 1..])
                    }
                    _ => Err(unsupported(text)),
                }
            }
            // A shell would put something here, so taking it literally would surprise.
            [b'(' | b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'!', ..] => Err(unsupported(text)),
            _ => match split_name(text) {
                (b"", rest) => self.push(b"$").map(|()| rest),
                (name, rest) => self.variable(name, name).map(|()| rest),
            },
        }
    }

    fn variable(&mut self, name: &[u8], spelling: &[u8]) -> Result<()> {
        if self.for_loader && name.is_one_of(LOADER_TOKENS) {
            return self.push(&[b"$", spelling].concat());
        }
        let value = self.look_up(name).ok_or_else(|| {
            let name = show(name);
            Error::new(format!("the variable {name} is not set")).fix(format!(
                "set it, give a fallback as ${{{name}:-value}}, or write $$ for a dollar sign"
            ))
        })?;
        self.push(&value)
    }

    fn look_up(&self, name: &[u8]) -> Option<Word> {
        match self.expander.caller.get(name) {
            // Shells set HOSTNAME without exporting it.
            None if name == b"HOSTNAME" => {
                nix::unistd::gethostname().ok().map(|name| name.into_encoded_bytes())
            }
            value => value.map(<[u8]>::to_vec),
        }
    }

    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let budget = &self.expander.budget;
        budget.set(budget.get().checked_sub(bytes.len()).ok_or_else(|| {
            Error::new("the profile expands to more than 8 MiB")
                .fix("use fewer or shorter variables")
        })?);
        self.out.extend_from_slice(bytes);
        Ok(())
    }
}

fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
    )
}

fn closing_brace(text: &[u8]) -> Option<usize> {
    let (mut open, mut index) = (0, 0);
    loop {
        match text.get(index..)? {
            [b'$', b'$', ..] => index += 1,
            [b'$', b'{', ..] => open += 1,
            [b'}', ..] if open == 0 => return Some(index),
            [b'}', ..] => open -= 1,
            _ => {}
        }
        index += 1;
    }
}

#[cold]
fn unsupported(text: &[u8]) -> Error {
    Error::new(format!(
        "cannot expand `${}`: no shell runs here",
        show(&text[..text.len().min(40)])
    ))
    .fix("use $VAR, ${VAR} or ${VAR:-fallback}, or write $$ for a dollar sign")
}
