//! `mca_base_env_list`, the parameter that forwards variables to every segment: `A=1;B`.

use super::parameters::{InCall, Parameters};
use super::segment::Segment;
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{Rewrite, Spot, Surroundings};
use crate::job::Forwarding;

pub const NAME: &str = "mca_base_env_list";

pub struct EnvList {
    pub items: Vec<Word>,
    delimiter: u8,
    /// The place of its value, if it is on the command line.
    typed_at: Option<Spot>,
}

impl EnvList {
    /// From the command line, a variable or one of the files of parameters.
    pub fn read(
        words: &[Word],
        segments: &[Segment],
        tuned: Vec<(Word, Word)>,
        around: &Surroundings,
    ) -> Option<Self> {
        let places = || segments.iter().flat_map(|segment| &segment.parameters).copied();
        let typed =
            places().map(|place| (words[place].clone(), words[place + 1].clone())).collect();
        let parameters = Parameters::read(
            NAME,
            InCall { typed, tuned },
            around.env,
            around.program.map(Bytes::as_path),
        );

        let delimiter = match parameters.get("mca_base_env_list_delimiter") {
            Some(&[first, ..]) => first,
            _ => b';',
        };
        let items = parameters.get(NAME)?.fields(delimiter).filter(|item| !item.is_empty());
        let name_at = places().find(|&place| words[place] == NAME.as_bytes());
        Some(Self {
            items: items.map(<[u8]>::to_vec).collect(),
            delimiter,
            typed_at: name_at.map(|place| Spot::whole(place + 1)),
        })
    }

    /// Puts the list on the command line, with its values merged and with `added` behind them.
    pub fn write(&self, added: Vec<Word>, forwarding: &Forwarding, rewrite: &mut Rewrite) {
        let merged = |item: &Word| forwarding.merged_item(item).unwrap_or_else(|| item.clone());
        let items: Vec<Word> = self.items.iter().map(merged).chain(added).collect();
        if items.iter().any(|item| item.contains(&self.delimiter)) {
            let why = format!("a value holds the delimiter of {NAME}");
            let fix = "set mca_base_env_list_delimiter to another character";
            return rewrite.cannot_forward(forwarding, why, fix);
        }
        rewrite.forwarded_by = Some(NAME);
        if items == self.items {
            return;
        }
        let list = items.join(&self.delimiter);
        match self.typed_at {
            Some(spot) => rewrite.patch.replace(spot, list),
            None => rewrite.patch.insert(0, [b"--mca".to_vec(), NAME.into(), list]),
        }
    }
}
