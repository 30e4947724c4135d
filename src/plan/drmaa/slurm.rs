//! A configuration for slurm-drmaa in which every job category asks for the licences.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{read_defaults, tree_for};
use crate::base::bytes::{Bytes, Word, show, show_path};
use crate::base::error::{Error, Result};
use crate::launchers::slurm::licenses;
use crate::launchers::{Launch, License, Rules};
use crate::plan::{Tree, TreeEntry};
use crate::profile::Origin;

const CATEGORIES: &[u8] = b"job_categories";
const MOST_NESTING: usize = 16;

pub type Dictionary = BTreeMap<Word, Value>;

#[derive(Debug, PartialEq)]
pub enum Value {
    Number(Word),
    Text(Word),
    Dictionary(Dictionary),
}

pub(super) fn private_configuration(
    launch: &mut Launch,
    rules: &Rules,
    at: Origin,
) -> Result<(PathBuf, Tree)> {
    let variable =
        |name: &[u8]| launch.env.get_nonempty(name).map(|path| path.as_path().to_owned());
    // In the library's order: a later file wins.
    let files = [
        Some("/etc/slurm_drmaa.conf".into()),
        variable(b"HOME").map(|home| home.join(".slurm_drmaa.conf")),
        variable(b"SLURM_DRMAA_CONF"),
    ];
    let mut merged = Dictionary::new();
    for file in files.into_iter().flatten() {
        let unparsed = || {
            Error::new(format!("{} is not in slurm-drmaa's syntax", show_path(&file)))
                .at(at)
                .fix("correct that file")
        };
        merge(&mut merged, parse(&read_defaults(&file)?).ok_or_else(unparsed)?);
    }

    let mut categories = match merged.remove(CATEGORIES) {
        Some(Value::Dictionary(categories)) => categories,
        _ => Dictionary::new(),
    };
    categories.entry(b"default".to_vec()).or_insert(Value::Text(Word::new()));
    for (name, category) in &mut categories {
        if let Value::Text(specification) = category {
            match with_licenses(specification, &rules.licenses) {
                Some(licensed) => *specification = licensed,
                None => launch.conflict(
                    Error::new(format!("the job category {} asks for one licence or another, and none can be added to that", show(name)))
                        .at(at)
                        .fix("remove the | from its --licenses"),
                )?,
            }
        }
    }
    merged.insert(CATEGORIES.to_vec(), Value::Dictionary(categories));

    let text = print(&merged);
    let (mut tree, file) = tree_for(&launch.env, &text);
    tree.entries.push((file.clone(), TreeEntry::File(text)));
    Ok((file, tree))
}

/// A native specification with one `--licenses`, which holds its own last request and the site's.
fn with_licenses(specification: &[u8], site: &[License]) -> Option<Word> {
    let (mut kept, mut own) = (Vec::new(), &b""[..]);
    let mut words = specification.words();
    while let Some(word) = words.next() {
        match word.strip_prefix(b"--licenses=").or(word.strip_prefix(b"-L")) {
            Some(b"") if word == b"-L" => own = words.next().unwrap_or_default(),
            Some(value) => own = value,
            None => kept.push(word.to_vec()),
        }
    }
    kept.push([b"--licenses=", &licenses::merge(own, site)?[..]].concat());
    Some(kept.join(&b' '))
}

fn merge(below: &mut Dictionary, above: Dictionary) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Dictionary(below)), Value::Dictionary(above)) => merge(below, above),
            (_, value) => _ = below.insert(key, value),
        }
    }
}

/// `key: value, ...`, with or without braces around it all.
pub fn parse(text: &[u8]) -> Option<Dictionary> {
    let mut reader = Reader(text);
    let dictionary = if reader.eat(b'{') { reader.braced(0)? } else { reader.body(0)? };
    reader.skip_blanks().is_empty().then_some(dictionary)
}

pub fn print(dictionary: &Dictionary) -> Word {
    let quoted = |text: &[u8]| match (text.contains(&b'"'), text.contains(&b'\'')) {
        (false, _) => [b"\"", text, b"\""].concat(),
        (true, false) => [b"'", text, b"'"].concat(),
        // Only a string without quotes around it can have held both kinds.
        (true, true) => text.to_vec(),
    };
    let entry = |(key, value): (&Word, &Value)| {
        let value = match value {
            Value::Number(digits) => digits.clone(),
            Value::Text(text) => quoted(text),
            Value::Dictionary(inner) => [b"{\n", &print(inner)[..], b"}"].concat(),
        };
        [&quoted(key)[..], b": ", &value, b",\n"].concat()
    };
    dictionary.iter().flat_map(entry).collect()
}

struct Reader<'t>(&'t [u8]);

impl<'t> Reader<'t> {
    fn skip_blanks(&mut self) -> &'t [u8] {
        loop {
            self.0 = self.0.trim_ascii_start();
            if !self.0.starts_with(b"#") {
                return self.0;
            }
            self.0 = self.0.cut(b'\n').map_or(b"", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, mark: u8) -> bool {
        self.skip_blanks().strip_prefix(&[mark]).map(|rest| self.0 = rest).is_some()
    }

    fn braced(&mut self, depth: usize) -> Option<Dictionary> {
        let dictionary = (depth < MOST_NESTING).then(|| self.body(depth + 1))??;
        self.eat(b'}').then_some(dictionary)
    }

    fn body(&mut self, depth: usize) -> Option<Dictionary> {
        let mut dictionary = Dictionary::new();
        while !matches!(self.skip_blanks(), [] | [b'}', ..]) {
            let Value::Text(key) = self.scalar()? else { return None };
            self.eat(b':').then_some(())?;
            let value = if self.eat(b'{') {
                Value::Dictionary(self.braced(depth)?)
            } else {
                self.scalar()?
            };
            dictionary.insert(key, value);
            if !self.eat(b',') {
                break;
            }
        }
        Some(dictionary)
    }

    fn scalar(&mut self) -> Option<Value> {
        if let &[quote @ (b'"' | b'\''), ref rest @ ..] = self.skip_blanks() {
            let (text, rest) = rest.cut(quote)?;
            self.0 = rest;
            return Some(Value::Text(text.to_vec()));
        }
        let length = self
            .0
            .iter()
            .take_while(|byte| !byte.is_ascii_whitespace() && !b":,{}".contains(byte))
            .count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        let is_number = word.iter().all(u8::is_ascii_digit);
        (length > 0).then(|| {
            if is_number { Value::Number(word.to_vec()) } else { Value::Text(word.to_vec()) }
        })
    }
}
