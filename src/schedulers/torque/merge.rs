//! Merges a request as TORQUE's qsub does: it reads the directives and then the command line, and
//! keeps the last value of each option and resource.

use super::lists;
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions, Request};
use crate::schedulers::pbs::attributes;
use crate::schedulers::pbs::lists::resources_of;

/// The attributes that a `-W` replaces. It appends to any other, so that `-A a -W Account_Name=b`
/// asks for the account `a;b` (`process_opts`).
const REPLACED: &str =
    "depend job_radix job_array_request group_list interactive umask fault_tolerant";

pub fn merge(request: &Request) -> JobOptions {
    let mut merged = JobOptions::default();
    for option in request.in_files[0].iter().chain(request.segments[0].iter()) {
        match option.key.as_slice() {
            b"-l" => resources_of(option, lists::resources_in)
                .for_each(|resource| put_resource(&resource, &mut merged)),
            b"-W" => put_attributes(option, &mut merged),
            // Each `-L` asks for further tasks (`process_opt_L`).
            b"-L" => merged.accumulate(option, b'+'),
            _ if option.is_resource() => put_resource(option, &mut merged),
            _ => merged.put(option.clone()),
        }
    }
    attributes::add_list(&mut merged);
    merged
}

/// qsub sends `gpus=2` as `gres=gpus:2`, so each replaces the other (`add_verify_resources`).
fn put_resource(resource: &JobOption, merged: &mut JobOptions) {
    if resource.key.is_one_of("gpus gres") {
        merged.remove(b"gpus");
        merged.remove(b"gres");
    }
    merged.put(resource.clone());
}

fn put_attributes(list: &JobOption, merged: &mut JobOptions) {
    for item in lists::attributes_in(&list.value) {
        let attribute = attributes::merged_form(&item, list);
        let is_replaced = item.name.is_one_of(REPLACED);
        if is_replaced {
            merged.put(attribute);
        } else {
            merged.accumulate(&attribute, b',');
        }
        let Some(key) = attributes::option_for(&item) else { continue };
        let option = JobOption::new(key, item.value, list.source.clone());
        // qsub treats `account_name` and `Account_Name` as different attributes, so it does not
        // join their values. The server ignores the case, and keeps the later value.
        if is_replaced || !item.name[0].is_ascii_uppercase() {
            merged.put(option);
        } else {
            merged.accumulate(&option, b';');
        }
    }
}

/// Whether the option with this key replaces an attribute, if it comes last on the command line.
pub fn is_replaced_by(attribute: &JobOption, key: &[u8]) -> bool {
    if key == b"-W" {
        attributes::is_one_of(attribute, REPLACED)
    } else {
        attribute.value[0].is_ascii_uppercase()
    }
}
