//! A value that is made of fixed texts and of the caller's variables.

use super::callers::{Sample, marker};
use super::shell::{Names, Variables};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::profile::toml_text;

#[derive(Clone)]
pub struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Byte(u8),
    /// `${NAME:-fallback}`.
    Variable {
        name: Word,
        fallback: Word,
    },
    /// `${NAME:+text}`.
    IfSet {
        name: Word,
        text: Template,
    },
}

impl Template {
    /// The marker of each of these names stands for that variable.
    pub fn of(mut value: &[u8], names: &Names) -> Self {
        let mut pieces = Vec::new();
        while let Some((&byte, behind)) = value.split_first() {
            let marked = names
                .iter()
                .filter(|_| byte == b'/')
                .find_map(|name| Some((name, value.strip_prefix(&marker(name)[..])?)));
            pieces.push(marked.map_or(Piece::Byte(byte), |(name, _)| Piece::Variable {
                name: name.clone(),
                fallback: Word::new(),
            }));
            value = marked.map_or(behind, |(_, behind)| behind);
        }
        Self(pieces)
    }

    pub fn fill(&self, caller: &Variables) -> Word {
        let given = |name: &Word| caller.get(name).filter(|value| !value.is_empty());
        let fill = |piece: &Piece| match piece {
            Piece::Byte(byte) => vec![*byte],
            Piece::Variable { name, fallback } => given(name).unwrap_or(fallback).clone(),
            Piece::IfSet { name, text } => {
                given(name).map(|_| text.fill(caller)).unwrap_or_default()
            }
        };
        self.0.iter().flat_map(fill).collect()
    }

    /// The ways in which one stretch of it could give what a caller got who lacks some variables.
    pub fn with_choice_from(&self, name: &[u8], other: &Sample) -> Option<Vec<Self>> {
        let (mut theirs, mut stretch) = (&other.after.get(name)?[..], 0..self.0.len());
        let is_lacking = |name: &Word| !other.before.contains_key(name);
        let text_of = |at: usize| match &self.0[at] {
            Piece::Variable { name, .. } if is_lacking(name) => None,
            piece => Some(Self(vec![piece.clone()]).fill(&other.before)),
        };
        while let Some(rest) =
            stretch.clone().next().and_then(|at| theirs.strip_prefix(&text_of(at)?[..]))
        {
            (theirs, stretch.start) = (rest, stretch.start + 1);
        }
        while let Some(rest) =
            stretch.clone().last().and_then(|at| theirs.strip_suffix(&text_of(at)?[..]))
        {
            (theirs, stretch.end) = (rest, stretch.end - 1);
        }
        let with = |piece: Piece| {
            Self([&self.0[..stretch.start], &[piece], &self.0[stretch.end..]].concat())
        };
        let text = Self(self.0[stretch.clone()].to_vec());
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

    /// As a string of TOML.
    pub fn to_toml(&self) -> Result<String> {
        let text = self.text();
        toml_text::check(&text)?;
        Ok(toml_text::to_expand(&text))
    }

    /// Whether the expansion would end at a brace that is meant as text.
    pub fn is_writable(&self) -> bool {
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
