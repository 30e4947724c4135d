//! Parses and extends `mca_base_env_list`, the MCA parameter that forwards variables to every
//! program of a call. Its value is a list such as `A=1;B`.

use super::parameters::{CallParameters, Parameters};
use super::segment::MpirunSegment;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, ValuePosition};
use crate::job::Forwarding;

pub const NAME: &str = "mca_base_env_list";

/// The value of `mca_base_env_list` that is in effect for a call. The parser of mpirun reads it,
/// and adds the forwarded variables to it where Open MPI would reject a `-x`.
pub struct EnvList {
    pub items: Vec<Word>,
    delimiter: u8,
    /// The position of the parameter's value, if it is on the command line.
    typed_at: Option<ValuePosition>,
}

impl EnvList {
    /// Finds the list on the command line, in a variable or in a parameter file. Returns `None` if
    /// none of them sets it. `tuned` has the parameters from the files that the command line names.
    pub fn read(
        words: &[Word],
        segments: &[MpirunSegment],
        tuned: Vec<(Word, Word)>,
        context: &ClientContext,
    ) -> Option<Self> {
        let places = || segments.iter().flat_map(|segment| &segment.parameters).copied();
        let typed =
            places().map(|place| (words[place].clone(), words[place + 1].clone())).collect();
        let (call, program) =
            (CallParameters { typed, tuned }, context.program.map(Bytes::as_path));
        let parameters = Parameters::read(NAME, call, context.env, program);

        let delimiter = match parameters.get("mca_base_env_list_delimiter") {
            Some(&[first, ..]) => first,
            _ => b';',
        };
        let items = parameters.get(NAME)?.fields(delimiter).filter(|item| !item.is_empty());
        let name_at = places().find(|&place| words[place] == NAME.as_bytes());
        Some(Self {
            items: items.map(<[u8]>::to_vec).collect(),
            delimiter,
            typed_at: name_at.map(|place| ValuePosition::whole(place + 1)),
        })
    }

    /// Returns the patch that puts the list on the command line, with the site's values merged into
    /// it and `added` appended. The patch is empty if the list does not change.
    pub fn patch(&self, added: Vec<Word>, forwarding: &Forwarding) -> Result<Patch> {
        let merged = |item: &Word| forwarding.merged_item(item).unwrap_or_else(|| item.clone());
        let items: Vec<Word> = self.items.iter().map(merged).chain(added).collect();
        if items.iter().any(|item| item.contains(&self.delimiter)) {
            let why = format!("a value contains the delimiter of {NAME}");
            let fix = "set mca_base_env_list_delimiter to another character";
            return Err(forwarding.conflict(why, fix));
        }
        let (mut patch, list) = (Patch::default(), items.join(&self.delimiter));
        match self.typed_at {
            _ if items == self.items => {}
            Some(position) => patch.replace(position, list),
            None => patch.insert(0, [b"--mca".to_vec(), NAME.into(), list]),
        }
        Ok(patch)
    }
}
