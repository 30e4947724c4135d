//! Spells changes on the command line of bsub.
//!
//! An option on the command line hides all of the script's options of that name. So a requirement
//! from the script is repeated on the command line when a resource is added to it.

use super::merge::requirements;
use super::options::FIRST_WINS_IN_VOLCLAVA;
use super::rusage;
use crate::base::bytes::{Bytes, Word};
use crate::job::{Change, Request, Segment, ValueSource};

pub fn write(changes: &[Change], request: &mut Request) {
    let (mut resources, mut forwarded) = (Vec::new(), None);
    for change @ Change { key, source, .. } in changes {
        let value = change.new_value();
        if !key.starts_with(b"-") {
            resources.push(change);
        } else if *source == ValueSource::Forward {
            forwarded = Some((key, value));
        } else {
            write_option(key, value, &mut request.segments[0]);
        }
    }
    if !resources.is_empty() {
        write_resources(&resources, request);
    }
    if let Some((key, list)) = forwarded {
        request.segments[0].set_short(key, list);
    }
}

/// Gives the value to each occurrence of the option that may count, or else adds the option.
fn write_option(key: &[u8], value: &[u8], segment: &mut Segment) {
    segment.set_short(key, value);
    let count = if key.is_one_of(FIRST_WINS_IN_VOLCLAVA) { usize::MAX } else { 1 };
    for option in segment.with_key(key).rev().take(count) {
        option.set_value(value);
        // Attached to its option, a text may spell another one: `-Jdata` is `-Jd ata`.
        if !key.is_one_of("-q -P") && value.first().is_some_and(u8::is_ascii_alphabetic) {
            option.words = vec![key.to_vec(), value.to_vec()];
        }
    }
}

fn write_resources(resources: &[&Change], request: &mut Request) {
    let before: Vec<Word> = requirements(request).iter().map(|it| it.value.clone()).collect();
    // bsub rejects a `rusage[` without its closing bracket, with a message of its own.
    if before.iter().any(|requirement| rusage::is_unclosed(requirement)) {
        return;
    }
    let mut after = before.clone();
    rusage::set(&mut after, resources);
    if after == before {
        return;
    }
    let (segment, mut after) = (&mut request.segments[0], after.iter());
    for (typed, requirement) in segment.with_key(b"-R").zip(after.by_ref()) {
        typed.set_value(requirement);
    }
    for requirement in after {
        segment.push(b"-R", requirement, vec![b"-R".to_vec(), requirement.clone()]);
    }
}

#[cfg(test)]
mod tests {
    use super::super::semantics::Bsub;
    use crate::grammar::testing::{forward_v, forward_v_by_value, two_licenses, written};

    #[test]
    fn the_licence_joins_the_requirements_that_count() {
        let cases = [
            ("job", "", "-R rusage[clc=2] job"),
            ("-R span[hosts=1] job", "", "-R span[hosts=1] rusage[clc=2] job"),
            ("-R rusage[mem=9] -R big job", "", "-R rusage[mem=9:clc=2] -R big job"),
            ("-R rusage[mem=9:duration=5] job", "", "-R rusage[mem=9:duration=5,clc=2] job"),
            ("-R rusage[clc=1/job] job", "", "-R rusage[clc=2/job] job"),
            ("-Zs job", "#BSUB -R big", "-Zs -R big rusage[clc=2] job"),
            ("-Zs job", "#BSUB -R rusage[clc=5]", "-Zs job"),
            ("-R rusage[mem=9 job", "", "-R rusage[mem=9 job"),
            ("-R 'rusage[a=1||b=1]' job", "", "conflict"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Bsub, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn nothing_keeps_a_forwarded_variable_out() {
        let cases = [
            ("job", "", "job"),
            ("-env none job", "", "-env V job"),
            ("-env all,~V,~A job", "", "-env all,~A job"),
            ("-Zs job", "#BSUB -env V=x", "-Zs -env V=site:x job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Bsub, line, script, forward_v), expected);
        }
        assert_eq!(written(&Bsub, "job", "", forward_v_by_value), "-env all,V=site job");
    }
}
