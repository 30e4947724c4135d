//! The lists that describe a job's nodes: `select=2:ncpus=4+1:ngpus=1`, `nodes=2:ppn=4+n7`, and
//! TORQUE's `-L`, whose repetitions are joined in the same way.

use super::quantities;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::units;
use crate::grammar::quoting::{is_quote, unquoted_fields};
use crate::job::JobOptions;

/// The keys whose value is such a list. On TORQUE, `ncpus=4:gpus=2` has the form of one too.
pub const LISTS: [&str; 4] = ["select", "nodes", "-L", "ncpus"];

/// One of the `+`-separated parts of a list, such as `2:ncpus=4`: a count, and the resources that
/// each of those chunks gets.
#[derive(Clone, Copy)]
pub struct Chunk<'t>(&'t [u8]);

/// Splits a list into its chunks. Quotes keep `arch="a+b:c"` in one piece, here and among a chunk's
/// resources (`parse_plus_spec_r` and `parse_resc_equal_string`).
pub fn chunks(list: &[u8]) -> impl Iterator<Item = Chunk<'_>> {
    unquoted_fields(list, b'+').map(|text| Chunk(text.trim_ascii()))
}

/// Returns the name and value of each resource in the chunks of a job.
pub fn resources_in_chunks(options: &JobOptions) -> impl Iterator<Item = (&[u8], &[u8])> {
    LISTS.iter().filter_map(|key| options.value(key)).flat_map(chunks).flat_map(Chunk::resources)
}

/// Returns the value of `nodes` as a plain list. What follows a `#` applies to every part, so that
/// `1+n7#ppn=3` is `1:ppn=3+n7:ppn=3` (`mod_spec` in both servers).
pub fn node_list(nodes: &[u8]) -> Word {
    let Some((list, for_all)) = nodes.cut(b'#') else { return nodes.to_vec() };
    // Only the last of each count matters, which keeps the result about as short as the list.
    let counts = for_all.fields(b'#').collect::<Vec<_>>().join(&b':');
    let count = |name: &[u8]| Some(assignment(name, Chunk(&counts).value(name)?));
    let counts: Vec<Word> = [&b"ppn"[..], b"gpus"].into_iter().filter_map(count).collect();
    let part = |part: &[u8]| [part, &counts.join(&b':')].join(&b':');
    list.fields(b'+').map(part).collect::<Vec<_>>().join(&b'+')
}

impl<'t> Chunk<'t> {
    /// Returns the chunk's leading count, which is 1 if the chunk begins with a host name or a
    /// resource. A count of 0 has no clear meaning: for `select=0:ncpus=4+1:ncpus=2` the server of
    /// OpenPBS records 2 CPUs, and its scheduler allocates 4.
    pub fn count(self) -> Option<f64> {
        let first = self.0.fields(b':').next()?.trim_ascii();
        if first.iter().any(u8::is_ascii_alphabetic) {
            return Some(1.0);
        }
        units::decimal(first).filter(|&count| count > 0.0)
    }

    pub fn resources(self) -> impl Iterator<Item = (&'t [u8], &'t [u8])> {
        let pairs = unquoted_fields(self.0, b':').filter_map(|part| part.cut(b'='));
        pairs.map(|(name, value)| match value.trim_ascii() {
            [open, inside @ .., close] if is_quote(open) && open == close => {
                (name.trim_ascii(), inside)
            }
            value => (name.trim_ascii(), value),
        })
    }

    pub fn value(self, name: &[u8]) -> Option<&'t [u8]> {
        let named = self.resources().filter(|(found, _)| found.eq_ignore_ascii_case(name));
        named.last().map(|(_, value)| value)
    }

    /// Returns a count in the chunk, `absent` if there is none, or `None` if it is not a number.
    pub fn number_or(self, name: &str, absent: f64) -> Option<f64> {
        self.value(name.as_bytes()).map_or(Some(absent), quantities::number)
    }

    /// Returns the chunk's text with the resource set to `value`, in place of any value that it
    /// had.
    pub fn with(self, name: &[u8], value: &[u8]) -> Word {
        let is_other = |part: &&[u8]| {
            part.cut(b'=').is_none_or(|(found, _)| !found.trim_ascii().eq_ignore_ascii_case(name))
        };
        let is_special = |byte: &u8| b"+:=()".contains(byte) || byte.is_ascii_whitespace();
        let quote: &[u8] = if value.iter().any(is_special) { b"\"" } else { b"" };
        let own = assignment(name, &[quote, value, quote].concat());
        let parts = unquoted_fields(self.0, b':').filter(is_other).chain([&own[..]]);
        parts.collect::<Vec<_>>().join(&b':')
    }
}
