//! The attributes of a job that `-W` sets by name.
//!
//! Each attribute is overridden independently of the others, so each has a key of its own in the
//! merged options, such as `-W umask`. The value of the key `-W` itself is the list of all winning
//! attributes, which is the fact `option.W`.

use super::lists::Item;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{JobOption, JobOptions};

pub const PREFIX: &[u8] = b"-W ";

/// The options that set an attribute, which `-W` can also set: `-W Account_Name=a` is `-A a`.
pub const OPTIONS: [(&str, &str); 16] = [
    ("-A", "Account_Name"),
    ("-N", "Job_Name"),
    ("-P", "project"),
    ("-J", "array_indices_submitted"),
    ("-c", "Checkpoint"),
    ("-e", "Error_Path"),
    ("-j", "Join_Path"),
    ("-k", "Keep_Files"),
    ("-m", "Mail_Points"),
    ("-M", "Mail_Users"),
    ("-o", "Output_Path"),
    ("-p", "Priority"),
    ("-r", "Rerunable"),
    ("-R", "Remove_Files"),
    ("-S", "Shell_Path_List"),
    ("-u", "User_List"),
];
/// The options that only TORQUE has, in the same form as `OPTIONS`.
const OF_TORQUE: [(&str, &str); 2] = [("-d", "pbs_o_initdir"), ("-t", "job_array_request")];

/// Returns the key of an attribute in the merged options. Both servers ignore the case of its name
/// (`find_attr`). TORQUE's `x` is a list of requests to Moab, such as `x=FLAGS:ADVRES`, and each of
/// those has a key of its own.
pub fn key_of(item: &Item) -> Word {
    let mut name = item.name.clone();
    if name == b"x" {
        name.push(b' ');
        name.extend(item.value.iter().take_while(|byte| !b":=".contains(byte)));
    }
    [PREFIX, &name.to_ascii_lowercase()].concat()
}

/// Converts an item of the `-W` option `list` into an entry of the merged options, whose value is
/// `NAME=VALUE`.
pub fn merged_form(item: &Item, list: &JobOption) -> JobOption {
    JobOption::new(key_of(item), assignment(&item.name, &item.value), list.source.clone())
}

/// Whether this is one of the attributes in `names`, which are in lower case.
pub fn is_one_of(attribute: &JobOption, names: &str) -> bool {
    attribute.key.strip_prefix(PREFIX).is_some_and(|name| name.is_one_of(names))
}

/// Returns the key of the option that sets the same attribute, if there is one.
pub fn option_for(item: &Item) -> Option<&'static [u8]> {
    let mut all = OPTIONS.iter().chain(&OF_TORQUE);
    let (key, _) = all.find(|(_, name)| item.name.eq_ignore_ascii_case(name.as_bytes()))?;
    Some(key.as_bytes())
}

/// Returns the job's attribute that stands for the option with this key.
pub fn in_place_of<'o>(key: &[u8], options: &'o JobOptions) -> Option<&'o JobOption> {
    let (_, name) = OPTIONS.iter().chain(&OF_TORQUE).find(|(it, _)| it.as_bytes() == key)?;
    let mut key = [PREFIX, name.as_bytes()].concat();
    key[PREFIX.len()..].make_ascii_lowercase();
    options.get(key)
}

/// Adds `-W` with the list of the attributes that have won.
pub fn add_list(options: &mut JobOptions) {
    let all: Vec<_> = options.iter().filter(|option| option.key.starts_with(PREFIX)).collect();
    let Some(last) = all.last() else { return };
    let items: Vec<&[u8]> = all.iter().map(|attribute| &attribute.value[..]).collect();
    let list = JobOption::new("-W", items.join(&b','), last.source.clone());
    options.put(list);
}
