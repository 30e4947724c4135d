//! The environment variables that a job or the ranks of an MPI get from their launcher.

use std::fmt::Display;

use super::reasons::Reasons;
use crate::base::bytes::{Bytes, Word, assignment, name_of, show};
use crate::base::error::Error;
use crate::base::list::ListEdit;
use crate::base::source::Origin;

/// Which of the client's variables the user's own request passes on to the job.
///
/// The planner uses this to choose the variables that a remote call sends, and to keep a variable
/// of the profile's from overriding a value that the user has listed.
#[derive(Default)]
pub struct Exports {
    pub all: bool,
    /// The variables that the user lists by name alone.
    pub names: Vec<Word>,
    /// The variables that the user lists with a value, as pairs of name and value.
    pub values: Vec<(Word, Word)>,
    /// Whether the client's own variable would override a value that is added to the list, as it
    /// does under `qsub -V`.
    pub client_wins: bool,
    /// The entries of `values` that lose if the client has a variable of the same name, such as
    /// `A=1` in `qsub -v A=1 -V`.
    pub outranked: Vec<(Word, Word)>,
}

/// The variables that the profile wants to reach the job or the ranks, sorted by name.
///
/// The planner collects them from `forward`, the MPI presets and `scope = "job"`. Each scheduler
/// and each MPI merges them into its own kind of list, such as `--export` or `-x`.
#[derive(Clone, Default)]
pub struct Forwarding<'p> {
    pub variables: Vec<Forwarded<'p>>,
}

/// One variable of a `Forwarding`.
#[derive(Clone)]
pub struct Forwarded<'p> {
    pub name: Word,
    /// The variable's value after the profile's edits.
    pub value: Word,
    /// Whether the launcher's own environment lacks that value, so that the variable must be listed
    /// as `NAME=VALUE`.
    pub needs_value: bool,
    /// The profile's edits of this variable as a list. They also apply to a value that the user
    /// gives the variable in the request.
    pub edits: Vec<ListEdit>,
    pub at: Origin<'p>,
}

impl Exports {
    /// Adds an item of the form `NAME` or `NAME=VALUE`.
    pub fn add(&mut self, item: &[u8]) {
        match item.cut(b'=') {
            Some((name, value)) => self.values.push((name.to_vec(), value.to_vec())),
            None => self.names.push(item.trim_ascii().to_vec()),
        }
    }

    /// Records that all of the client's variables are passed on, and override the values so far.
    pub fn add_all_on_top(&mut self) {
        (self.all, self.client_wins) = (true, true);
        self.outranked = self.values.clone();
    }
}

impl Forwarded<'_> {
    /// Returns the item for a list of variables: `NAME`, or `NAME=VALUE` if the value is needed.
    pub fn item(&self) -> Word {
        if self.needs_value { assignment(&self.name, &self.value) } else { self.name.clone() }
    }
}

impl<'p> Forwarding<'p> {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.index_of(name).is_some()
    }

    /// Applies the profile's list edits to a value that the user gave a forwarded variable. Returns
    /// `None` if the value stays as it is.
    pub fn merged_value(&self, name: &[u8], user: &[u8]) -> Option<Word> {
        let mut value = user.to_vec();
        for edit in &self.variables[self.index_of(name)?].edits {
            value = edit.apply(name, Some(&value)).unwrap_or_default();
        }
        (value != user).then_some(value)
    }

    /// Returns the replacement for the user's item `NAME` or `NAME=VALUE`, or `None` if the item
    /// stays as it is.
    pub fn merged_item(&self, item: &[u8]) -> Option<Word> {
        match item.cut(b'=') {
            Some((name, value)) => Some(assignment(name, &self.merged_value(name, value)?)),
            None => {
                let variable = &self.variables[self.index_of(item)?];
                variable.needs_value.then(|| variable.item())
            }
        }
    }

    /// Returns the variables that none of the user's `NAME` and `NAME=VALUE` items names.
    pub fn missing_from(&self, items: &[impl AsRef<[u8]>]) -> Vec<&Forwarded<'p>> {
        let mut missing: Vec<_> = self.variables.iter().map(Some).collect();
        for index in items.iter().filter_map(|item| self.index_of(name_of(item.as_ref()))) {
            missing[index] = None;
        }
        missing.into_iter().flatten().collect()
    }

    /// Returns the conflict that the variables cannot be forwarded under this request.
    #[cold]
    pub fn conflict(&self, why: impl Display, fix: &str) -> Error {
        let names: Vec<&[u8]> = self.variables.iter().map(|variable| &variable.name[..]).collect();
        let cause = format!("{} cannot be forwarded: {why}", show(&names.join(&b',')));
        Error::new(cause).at_if_known(self.variables.first().map(|first| first.at)).fix(fix)
    }

    /// Records for `explain` that the variables travel by `means`, which is usually an option.
    pub fn explain(&self, means: &str, reasons: &mut Reasons<'p>) {
        for variable in &self.variables {
            reasons.add(Some(variable.at), show(&variable.name), || {
                if variable.needs_value {
                    format!("is {} for the job alone, by {means}", show(&variable.value))
                } else {
                    format!("is forwarded by {means}")
                }
            });
        }
    }

    fn index_of(&self, name: &[u8]) -> Option<usize> {
        self.variables.binary_search_by_key(&name, |variable| &variable.name).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::source::somewhere;

    #[test]
    fn a_users_list_gets_the_profiles_edits_and_a_whole_value_stays() {
        let variable = |name: &str, edits| Forwarded {
            name: name.into(),
            value: "site".into(),
            needs_value: false,
            edits,
            at: somewhere(),
        };
        let edit = ListEdit { front: vec!["/site".into()], ..ListEdit::default() };
        let variables = vec![variable("LIST", vec![edit]), variable("WHOLE", Vec::new())];
        let forwarding = Forwarding { variables };
        let cases = [
            ("LIST=/mine", Some("LIST=/site:/mine")),
            ("LIST=/site:/mine", None),
            ("LIST", None),
            ("WHOLE=mine", None),
            ("OTHER=/mine", None),
        ];
        for (item, merged) in cases {
            assert_eq!(forwarding.merged_item(item.as_bytes()), merged.map(Word::from), "{item}");
        }
    }
}
