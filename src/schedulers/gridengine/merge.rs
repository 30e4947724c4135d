//! Merges the sources of a request. The files of defaults are the weakest, then comes the script,
//! and the command line is the strongest (clients/common/read_defaults.c,
//! `opt_list_merge_command_lines`).

use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};
use crate::grammar::variable_list;
use crate::job::{JobOption, JobOptions, Request, ValueSource};

/// The state of a merge, to which the sources of a request are added from weakest to strongest.
///
/// The parser uses one to combine the files of defaults with the script, `Semantics::merge` to add
/// the command line, and `drmaa.rs` to evaluate the cell's defaults alone.
#[derive(Clone, Default)]
pub struct Merger {
    /// The winning options and hard resources. Soft requests are left out, because the scheduler
    /// need not grant them.
    pub options: JobOptions,
    /// Every `-v`. Their lists accumulate, while `options` has only the last of them.
    lists: Vec<Rc<JobOption>>,
    /// Whether the source that is being added has had a `-q` yet.
    source_has_queues: bool,
}

impl Merger {
    /// Merges a whole request. The options of a `-@` file count at the place where it is named.
    pub fn of(request: &Request) -> Self {
        let is_named =
            |option: &&Rc<JobOption>| matches!(option.source, ValueSource::OptionsFile(_));
        let (in_named_files, in_others): (Vec<_>, _) =
            request.in_files[0].iter().partition(is_named);
        let mut merger = Self::default();
        merger.add_source(in_others.into_iter().cloned());
        merger.source_has_queues = false;

        let mut is_soft = false;
        for option in request.segments[0].iter() {
            in_effect(option.clone(), &mut is_soft).into_iter().for_each(|it| merger.add(it));
            if option.key == b"-@" {
                let source = ValueSource::OptionsFile(option.value.clone());
                let in_file = in_named_files.iter().filter(|option| option.source == source);
                in_file.for_each(|&option| merger.add(option.clone()));
            }
        }
        merger
    }

    /// Adds the options of a file or of the script, after `in_effect` has been applied to them.
    pub fn add_source(&mut self, options: impl IntoIterator<Item = Rc<JobOption>>) {
        self.source_has_queues = false;
        options.into_iter().for_each(|option| self.add(option));
    }

    /// Returns a list of options that, added as one source, gives the same result again.
    pub fn into_options(self) -> Vec<Rc<JobOption>> {
        let others = self.options.iter_rc().filter(|option| option.key != b"-v");
        others.cloned().chain(self.lists).collect()
    }

    /// Returns the items of every `-v`, from weakest to strongest.
    pub fn variables(&self) -> Vec<Word> {
        self.lists.iter().flat_map(|list| variable_list::split(&list.value)).collect()
    }

    fn add(&mut self, option: Rc<JobOption>) {
        match option.key.as_slice() {
            b"-clear" => return *self = Self::default(),
            b"-q" => return self.add_queues(&option),
            b"-v" => self.lists.push(option.clone()),
            _ => {}
        }
        self.options.put(option);
    }

    /// The queues of one source add up, and replace those of the weaker sources. Even a soft `-q`,
    /// whose value is empty here, replaces them.
    fn add_queues(&mut self, queues: &JobOption) {
        if !std::mem::replace(&mut self.source_has_queues, true) {
            self.options.remove(b"-q");
        }
        if queues.value.is_empty() {
            return;
        }
        // If a part of the list did not come from the command line, the whole list keeps that
        // part's source, because `set` cannot always remove such a part.
        let earlier = self.options.get("-q").filter(|it| it.source != ValueSource::CommandLine);
        let source = earlier.unwrap_or(queues).source.clone();
        self.options.accumulate(&JobOption::new("-q", &queues.value[..], source), b',');
    }
}

/// Returns what an option adds to a job, and keeps track of whether `-soft` is in force.
///
/// A hard `-l` becomes one entry for each resource, a soft `-l` becomes nothing, and a soft `-q`
/// loses its value.
pub fn in_effect(option: Rc<JobOption>, is_soft: &mut bool) -> Vec<Rc<JobOption>> {
    let (key, source) = (option.key.as_slice(), &option.source);
    *is_soft = is_soft_after(key, *is_soft);
    match key {
        b"-l" if *is_soft => Vec::new(),
        b"-q" if *is_soft => vec![JobOption::new(key, "", source.clone()).into()],
        b"-l" => {
            let items = option.value.split(|byte| b", ".contains(byte));
            let resource = |item: &[u8]| {
                let (name, value) = item.cut(b'=').unwrap_or((item, b"TRUE"));
                JobOption::new(name, value, source.clone()).into()
            };
            items.filter(|item| !item.is_empty()).map(resource).collect()
        }
        _ => vec![option],
    }
}

/// Whether requests are soft after the option with this key.
pub fn is_soft_after(key: &[u8], was_soft: bool) -> bool {
    key == b"-soft" || was_soft && !key.is_one_of("-hard -clear")
}
