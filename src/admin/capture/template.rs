//! Values that consist of literal text and references to the caller's variables.

use super::callers::{Sample, marker};
use super::shell::{VariableNames, Variables};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::profile::toml_text;

/// The value of a variable or of a list entry, generalised so that it is right for any caller.
///
/// A template is parsed from a value that contains markers. `captured_edit.rs` expands it for each
/// sampled caller to verify it, and `capture::report` writes it in the profile's `${NAME:-...}`
/// syntax.
#[derive(Clone)]
pub struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    /// One byte of literal text.
    Byte(u8),
    /// `${NAME:-fallback}`: the variable's value, or the fallback if it is unset or empty.
    Variable { name: Word, fallback: Word },
    /// `${NAME:+text}`: the text if the variable is set and not empty, and otherwise nothing.
    IfSet { name: Word, text: Template },
}

impl Template {
    /// Parses `value`, turning the marker of each variable in `names` into a reference to that
    /// variable. Everything else is literal text.
    pub fn parse(mut value: &[u8], names: &VariableNames) -> Self {
        let mut pieces = Vec::new();
        while let Some((&byte, rest)) = value.split_first() {
            let marked = names
                .iter()
                .filter(|_| byte == b'/')
                .find_map(|name| Some((name, value.strip_prefix(&marker(name)[..])?)));
            pieces.push(marked.map_or(Piece::Byte(byte), |(name, _)| Piece::Variable {
                name: name.clone(),
                fallback: Word::new(),
            }));
            value = marked.map_or(rest, |(_, rest)| rest);
        }
        Self(pieces)
    }

    /// Returns the value that this template has for a caller with these variables.
    pub fn expand(&self, caller: &Variables) -> Word {
        let given = |name: &Word| caller.get(name).filter(|value| !value.is_empty());
        let expand = |piece: &Piece| match piece {
            Piece::Byte(byte) => vec![*byte],
            Piece::Variable { name, fallback } => given(name).unwrap_or(fallback).clone(),
            Piece::IfSet { name, text } => {
                given(name).map(|_| text.expand(caller)).unwrap_or_default()
            }
        };
        self.0.iter().flat_map(expand).collect()
    }

    /// Returns variants of this template that might also explain the value of `name` in `other`,
    /// the sample of a caller who lacks some variables. Returns `None` if `name` ends up unset
    /// there.
    ///
    /// The pieces that match at the start and at the end are kept. If a single variable remains
    /// between them, it gets a fallback. Otherwise the remaining pieces are made conditional, with
    /// one variant for each variable among them.
    pub fn conditional_variants(&self, name: &[u8], other: &Sample) -> Option<Vec<Self>> {
        let (mut theirs, mut span) = (&other.after.get(name)?[..], 0..self.0.len());
        let is_lacking = |name: &Word| !other.before.contains_key(name);
        let text_of = |at: usize| match &self.0[at] {
            Piece::Variable { name, .. } if is_lacking(name) => None,
            piece => Some(Self(vec![piece.clone()]).expand(&other.before)),
        };
        while let Some(rest) =
            span.clone().next().and_then(|at| theirs.strip_prefix(&text_of(at)?[..]))
        {
            (theirs, span.start) = (rest, span.start + 1);
        }
        while let Some(rest) =
            span.clone().last().and_then(|at| theirs.strip_suffix(&text_of(at)?[..]))
        {
            (theirs, span.end) = (rest, span.end - 1);
        }
        let with =
            |piece: Piece| Self([&self.0[..span.start], &[piece], &self.0[span.end..]].concat());
        let text = Self(self.0[span.clone()].to_vec());
        Some(match &text.0[..] {
            [Piece::Variable { name, .. }] => {
                vec![with(Piece::Variable { name: name.clone(), fallback: theirs.to_vec() })]
            }
            _ => {
                let names = text.0.iter().filter_map(|piece| match piece {
                    Piece::Variable { name, .. } => Some(name.clone()),
                    _ => None,
                });
                names.map(|name| with(Piece::IfSet { name, text: text.clone() })).collect()
            }
        })
    }

    /// Formats the template as a TOML string. Returns an error if it is not valid UTF-8.
    pub fn to_toml(&self) -> Result<String> {
        let text = self.text();
        toml_text::check(&text)?;
        Ok(toml_text::to_expand(&text))
    }

    /// Returns whether a profile can express this template. Inside `${...}`, a literal `}` would
    /// end the expansion early, and a literal `~` could be expanded to the home directory.
    pub fn is_expressible(&self) -> bool {
        self.0.iter().all(|piece| match piece {
            Piece::Byte(_) => true,
            Piece::Variable { fallback, .. } => {
                !fallback.contains(&b'}') && !fallback.starts_with(b"~")
            }
            Piece::IfSet { text, .. } => {
                text.0.iter().all(|it| !matches!(it, Piece::Byte(b'}' | b'~')))
            }
        })
    }

    /// Returns the template in the profile's expansion syntax, with each literal `$` doubled.
    fn text(&self) -> Word {
        let literal = |bytes: &[u8]| bytes.fields(b'$').collect::<Vec<_>>().join(&b"$$"[..]);
        let text = |piece: &Piece| match piece {
            Piece::Byte(byte) => literal(&[*byte]),
            Piece::Variable { name, fallback } => {
                [b"${", &name[..], b":-", &literal(fallback), b"}"].concat()
            }
            Piece::IfSet { name, text } => [b"${", &name[..], b":+", &text.text(), b"}"].concat(),
        };
        self.0.iter().flat_map(text).collect()
    }
}
