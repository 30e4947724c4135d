//! Merges a request as OpenPBS does. Its qsub sends the command line's values and then the
//! script's, leaving out most of those that it has sent already. The server takes the last of each.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{attributes, lists};
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, JobOptions, Request};

/// The attributes for which the command line hides a directive (`process_opts`). For any other the
/// directive wins: `#PBS -W umask=77` beats `-W umask=22` on the command line.
const HIDDEN_BY_COMMAND_LINE: &str = "depend stagein stageout sandbox group_list interactive \
    block reserve_start reserve_end cred tolerate_node_failures";
/// The options for which qsub sends a default last of all, unless the option itself is given. So
/// `-W Rerunable=n` alone has no effect (`set_opt_defaults`). The default name is sent earlier,
/// between the command line and the directives.
const WITH_DEFAULT: &str = "-c -j -k -m -N -p -r";

pub fn merge(request: &Request) -> JobOptions {
    let mut merged = options_and_attributes(request);
    attributes::add_list(&mut merged);
    for resource in sent_resources(request, lists::resources_in) {
        let key = resource.key.to_ascii_lowercase();
        merged.put(JobOption { key, ..JobOption::clone(&resource) });
    }
    merged
}

fn options_and_attributes(request: &Request) -> JobOptions {
    let mut merged = JobOptions::default();
    let mut typed: BTreeSet<Word> = BTreeSet::new();
    let mut is_sent = |name: &[u8], option: &JobOption| {
        let is_typed = option.source.is_on_command_line();
        if is_typed {
            typed.insert(name.to_vec());
        }
        is_typed || !typed.contains(name)
    };
    // A second `-N` only overwrites the attributes that are spelled exactly `Job_Name`, and qsub
    // sends no new one. So that `-N` loses to an earlier `-W job_name=a` (`process_opts`).
    let mut is_name_final = false;
    for option in request.segments[0].iter().chain(&request.in_files[0]) {
        if option.key == b"-W" {
            for item in lists::attributes_in(&option.value) {
                if item.name.is_one_of(HIDDEN_BY_COMMAND_LINE) && !is_sent(&item.name, option) {
                    continue;
                }
                merged.put(attributes::merged_form(&item, option));
                let is_after_default = |key| key == b"-N" && !option.source.is_on_command_line();
                if let Some(key) = attributes::option_for(&item)
                    && (!key.is_one_of(WITH_DEFAULT)
                        || merged.get(key).is_some()
                        || is_after_default(key))
                {
                    if key == b"-N" {
                        is_name_final = item.name != b"Job_Name";
                    }
                    merged.put(JobOption::new(key, item.value, option.source.clone()));
                }
            }
        } else if !(option.is_resource() || option.key == b"-l")
            && is_sent(&option.key, option)
            && !(is_name_final && option.key == b"-N")
        {
            merged.put(option.clone());
        }
    }
    merged
}

/// Returns the resources that qsub sends to the server, in order and with their names as written.
///
/// qsub sends all of the command line's resources, and then each of the script's whose name it has
/// not sent yet (`set_resources`). So among directives the first wins. The server ignores case, so
/// that `#PBS -l LIC=0` beats `-l lic=2` on the command line.
pub fn sent_resources(
    request: &Request,
    split: fn(&[u8]) -> Vec<lists::Item>,
) -> Vec<Rc<JobOption>> {
    let typed = request.segments[0].iter().filter(|option| option.key == b"-l");
    let mut sent: Vec<_> = typed.flat_map(|list| lists::resources_of(list, split)).collect();
    let mut names: BTreeSet<Word> = sent.iter().map(|resource| resource.key.clone()).collect();
    let in_script = request.in_files[0].iter().filter(|option| option.is_resource());
    sent.extend(in_script.filter(|resource| names.insert(resource.key.clone())).cloned());
    sent
}

/// Whether the option with this key replaces an attribute, if it comes last on the command line.
pub fn is_replaced_by(attribute: &JobOption, key: &[u8]) -> bool {
    // `block=false` does not undo `block=true`, and qsub rejects a second `max_run_subjobs`.
    let is_permanent = attributes::is_one_of(attribute, "block max_run_subjobs")
        || key == b"-N" && !attribute.value.starts_with(b"Job_Name");
    let name = attribute.value.fields(b'=').next().unwrap_or_default();
    !is_permanent
        && (attribute.source.is_on_command_line() || name.is_one_of(HIDDEN_BY_COMMAND_LINE))
}
