//! Merges the sources of a request. The files of defaults are the weakest, then comes the script,
//! and the command line is the strongest (clients/common/read_defaults.c,
//! `opt_list_merge_command_lines`).

use std::collections::BTreeMap;
use std::rc::Rc;

use super::lists::{self, BY_HOST, OF_ITEMS};
use super::scope::{Mode, Scope};
use crate::base::bytes::{Bytes, Word, name_of};
use crate::grammar::variable_list;
use crate::job::{JobOption, JobOptions, Request, ValueSource};

/// The keys of `-soft -q QUEUES` and of `-soft -l qname=QUEUES`. The scheduler puts the job into
/// such a queue if it can, so these are the only soft requests that count.
pub const SOFT_QUEUES: &[u8] = b"-q:soft";
pub const SOFT_QNAME: &[u8] = b"-l:soft:qname";
const QUEUE_KEYS: &str = "-q -q:master -q:slave -q:soft";

/// The state of a merge, to which the sources of a request are added from weakest to strongest.
///
/// The parser uses one to combine the files of defaults with the script, `Semantics::merge` to add
/// the command line, and `drmaa.rs` to evaluate the cell's defaults alone.
#[derive(Clone, Default)]
pub struct Merger {
    /// The winning options and hard resources. Soft resources other than the queue are left out,
    /// because the scheduler need not grant them.
    pub options: JobOptions,
    /// Every `-v`. Their lists accumulate, while `options` has only the last of them.
    variable_lists: Vec<Rc<JobOption>>,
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

        let mut mode = Mode::default();
        for option in request.segments[0].iter() {
            in_effect(option.clone(), &mut mode).into_iter().for_each(|it| merger.add(it));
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
        others.cloned().chain(self.variable_lists).collect()
    }

    /// Returns the items of every `-v`, from weakest to strongest.
    pub fn variables(&self) -> Vec<Word> {
        self.variable_lists.iter().flat_map(|list| variable_list::split(&list.value)).collect()
    }

    fn add(&mut self, option: Rc<JobOption>) {
        let (key, value) = (option.key.as_slice(), option.value.as_slice());
        match key {
            _ if option.is_resource() => {}
            b"-clear" => return *self = Self::default(),
            b"-v" => self.variable_lists.push(option.clone()),
            // To the client these two are one option.
            b"-cwd" => _ = self.options.remove(b"-wd"),
            b"-wd" => _ = self.options.remove(b"-cwd"),
            // `-sc` replaces the job's context, and `-dc` deletes some of its variables.
            b"-sc" => _ = self.options.remove(b"-ac"),
            b"-dc" => self.delete_from_context(value),
            b"-m" => {
                let earlier = self.options.value(key).unwrap_or_default();
                let occasions = lists::mail_occasions(earlier, value);
                return self.options.put(JobOption::new(key, occasions, option.source.clone()));
            }
            b"-masterq" => return self.accumulate(&option),
            _ if key.is_one_of(OF_ITEMS) => return self.accumulate(&option),
            _ if key.is_one_of(QUEUE_KEYS) => return self.add_queues(&option),
            _ if key.is_one_of(BY_HOST) => return self.add_by_host(option),
            _ => {}
        }
        self.options.put(option);
    }

    /// The queues of one source add up, and replace those of the weaker sources. That applies
    /// across all scopes, and to soft queues too.
    fn add_queues(&mut self, queues: &JobOption) {
        if !std::mem::replace(&mut self.source_has_queues, true) {
            QUEUE_KEYS.as_bytes().words().for_each(|key| _ = self.options.remove(key));
        }
        self.accumulate(queues);
    }

    /// Appends to a list. If a part of it did not come from the command line, the whole list keeps
    /// that part's source, because `set` cannot always remove such a part.
    fn accumulate(&mut self, list: &JobOption) {
        let earlier = self.options.get(&list.key).filter(|it| !it.source.is_on_command_line());
        let source = earlier.unwrap_or(list).source.clone();
        self.options.accumulate(&JobOption::new(&list.key[..], &list.value[..], source), b',');
    }

    /// Replaces the items for the hosts that the option names. If an item from a file or from the
    /// script may remain, the whole list keeps that item's source, as in `accumulate`.
    fn add_by_host(&mut self, option: Rc<JobOption>) {
        let (key, value) = (option.key.as_slice(), option.value.as_slice());
        let Some(earlier) = self.options.get(key) else { return self.options.put(option) };
        let kept: Vec<_> = lists::for_other_hosts(key, &earlier.value, value).collect();
        let may_remain = key == b"-M" || !kept.is_empty() || earlier.value.contains(&b':');
        let keeps_source = may_remain && !earlier.source.is_on_command_line();
        let source = if keeps_source { &earlier.source } else { &option.source };
        let list = [kept, vec![value]].concat().join(&b',');
        self.options.put(JobOption::new(key, list, source.clone()));
    }

    fn delete_from_context(&mut self, names: &[u8]) {
        if let Some(context) = self.options.get_mut(b"-ac") {
            let is_kept = |item: &&[u8]| lists::items(names).all(|name| name != name_of(item));
            let kept: Vec<_> = lists::items(&context.value).filter(is_kept).collect();
            context.value = kept.join(&b',');
        }
    }
}

/// Returns what an option adds to a job, and updates `mode` for the options that follow.
///
/// A hard `-l` becomes one entry for each resource, and a soft `-l` one for its queue alone. The
/// key of a request that is not global includes its scope, as in `h_vmem:master`.
pub fn in_effect(option: Rc<JobOption>, mode: &mut Mode) -> Vec<Rc<JobOption>> {
    mode.advance(&option);
    let entry = |key: Word, value: &[u8]| JobOption::new(key, value, option.source.clone()).into();
    match option.key.as_slice() {
        b"-q" if mode.is_soft => vec![entry(SOFT_QUEUES.to_vec(), &option.value)],
        key @ (b"-q" | b"-par") if mode.scope != Scope::Global => {
            vec![entry(mode.scope.key(key), &option.value)]
        }
        b"-l" => {
            let items = option.value.split(|byte| b", ".contains(byte));
            let items = items.filter(|item| !item.is_empty());
            let items = items.map(|item| item.cut(b'=').unwrap_or((item, b"TRUE")));
            // Within one `-l`, a repeated name has its last value at its first place. So
            // `mf=1,mem_free=2,mf=3` is 2 (libs/sgeobj/sge_centry.c,
            // `centry_list_parse_from_string`).
            let mut last_values = BTreeMap::new();
            last_values.extend(items.clone());
            let key = |name: &[u8]| match mode.is_soft {
                true => name.is_one_of("q qname").then(|| SOFT_QNAME.to_vec()),
                false => Some(mode.scope.key(name)),
            };
            let once = |(name, _)| Some(entry(key(name)?, last_values.remove(name)?));
            items.filter_map(once).collect()
        }
        _ => vec![option],
    }
}
