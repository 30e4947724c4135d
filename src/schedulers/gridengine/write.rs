//! Spells changes on the command line of a Grid Engine client.
//!
//! New options go after the user's, because the last request for a resource or a variable wins
//! (libs/sgeobj/sge_centry.c, `centry_list_remove_duplicates`).

use super::lists::OF_ITEMS;
use super::merge::{Merger, SOFT_QUEUES};
use super::options;
use super::scope::{Mode, Scope};
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{Change, Request, Segment, ValueSource};

pub fn write(changes: &[Change], request: &mut Request) {
    let is_value = |change: &&Change| matches!(change.source, ValueSource::SiteValue { .. });
    let values: Vec<_> = changes.iter().filter(is_value).collect();
    let has_licenses = ends_with_licenses(&license_list(changes), &request.segments[0]);
    if !values.is_empty() {
        write_values(&values, request);
    }
    let is_pending = |change: &&Change| !has_licenses || !is_global_license(change);
    let pending: Vec<_> = changes.iter().filter(is_pending).cloned().collect();
    write_additions(&pending, &mut request.segments[0]);
}

/// Writes the forwarded variables and the licences.
pub fn write_additions(changes: &[Change], segment: &mut Segment) {
    for change in changes {
        match change.source {
            ValueSource::Forward => segment.push_short(&change.key, change.new_value()),
            ValueSource::Licenses if !is_global_license(change) => write_value(change, segment),
            _ => {}
        }
    }
    let licenses = license_list(changes);
    if !licenses.is_empty() {
        enter_scope(Scope::Global, segment);
        segment.push_short(b"-hard", b"");
        segment.push_short(b"-l", &licenses);
    }
}

fn is_global_license(change: &Change) -> bool {
    change.source == ValueSource::Licenses && Scope::split(&change.key).0 == Scope::Global
}

fn license_list(changes: &[Change]) -> Word {
    let licenses = changes.iter().filter(|change| is_global_license(change));
    licenses.map(as_resource).collect::<Vec<_>>().join(&b',')
}

/// Whether the options already end with `-hard -l LICENCES`, as they do when the call has passed
/// through another link before.
fn ends_with_licenses(licenses: &[u8], segment: &Segment) -> bool {
    matches!(&segment.options[..], [.., hard, list]
        if hard.key == b"-hard" && list.key == b"-l" && list.value == licenses)
}

/// Writes the values of `set` and `defaults`. A typed option with the same key is removed, because
/// a second `-q` would add to the first, and qsub warns of other repeated options.
fn write_values(values: &[&Change], request: &mut Request) {
    // A `-q` on the command line would discard the soft queues of the script and of the defaults.
    let has_queue = values.iter().any(|change| change.key == b"-q");
    let soft_queues = has_queue.then(|| Merger::of(request).options.remove(SOFT_QUEUES)).flatten();
    let soft_queues = soft_queues
        .filter(|it| matches!(it.source, ValueSource::Directive(_) | ValueSource::File(_)));
    let has_mail_in_files = request.in_files[0].iter().any(|option| option.key == b"-m");

    let (segment, mut mode) = (&mut request.segments[0], Mode::default());
    segment.options.retain(|option| {
        mode.advance(option);
        let key = match option.key.as_slice() {
            b"-q" if mode.is_soft => return true,
            key if key == b"-l" || key.is_one_of(OF_ITEMS) => return true,
            key @ (b"-q" | b"-par") => &mode.scope.key(key),
            _ => &option.key,
        };
        values.iter().all(|change| change.key != *key)
    });
    if let Some(queues) = soft_queues {
        enter_scope(Scope::Global, segment);
        segment.push_short(b"-soft", b"");
        segment.push_short(b"-q", &queues.value);
    }
    for change in values.iter().filter(|change| change.value.is_some()) {
        if change.key == b"-m" && has_mail_in_files && !change.new_value().contains(&b'n') {
            segment.push_short(b"-m", b"n");
        }
        write_value(change, segment);
    }
}

/// Appends one option or resource, after any `-scope` or `-hard` that it needs to take effect.
fn write_value(change: &Change, segment: &mut Segment) {
    let (key, value) = (&change.key, change.new_value());
    enter_scope(Scope::split(key).0, segment);
    if mode_at_end(segment).is_soft {
        segment.push_short(b"-hard", b"");
    }
    match options::value_count(key) {
        None => segment.push_short(b"-l", &as_resource(change)),
        Some(1) if key != b"-binding" => {
            segment.push(key, value, vec![key.clone(), value.to_vec()])
        }
        Some(_) => {
            let words = [&key[..]].into_iter().chain(value.words());
            segment.push(key, value, words.map(<[u8]>::to_vec).collect());
        }
    }
}

/// Switches to a scope for the options that follow. A request without `-scope` never gets one,
/// which matters because Grid Engine 8 has no such option.
fn enter_scope(scope: Scope, segment: &mut Segment) {
    if mode_at_end(segment).scope != scope {
        segment.push_short(b"-scope", scope.name());
    }
}

fn mode_at_end(segment: &Segment) -> Mode {
    let mut mode = Mode::default();
    segment.options.iter().for_each(|option| mode.advance(option));
    mode
}

fn as_resource(change: &Change) -> Word {
    assignment(Scope::split(&change.key).1, change.new_value())
}

#[cfg(test)]
mod tests {
    use super::super::semantics::Client::{Batch, Interactive};
    use crate::grammar::testing::{forward_v, two_licenses, written};

    #[test]
    fn the_licence_goes_behind_the_users_options() {
        let cases = [
            ("-soft job -l x", "", "-soft -hard -l clc=2 job -l x"),
            ("job", "#$ -l clc=5", "-hard -l clc=5 job"),
            ("-hard -l clc=2 job", "", "-hard -l clc=2 job"),
            ("-l cc=5,mem=9 job", "", "-l cc=5,mem=9 -hard -l clc=2,cc=5 job"),
            ("-l cc=5,cache=7 job", "", "-l cc=5,cache=7 -hard -l clc=2,cc=5,cache=7 job"),
            ("-l cc=5,cc=1 job", "", "-l cc=5,cc=1 -hard -l clc=2 job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Batch, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn a_forwarded_variable_gets_a_v_of_its_own() {
        let cases = [
            (&Batch, "-v A job", "", "-v A -v V job"),
            (&Batch, "-v V job", "", "-v V job"),
            (&Batch, "job", "#$ -v V=x", "-v V=site:x job"),
            (&Batch, "-v \"V='x,y'\" job", "", "conflict"),
            (&Interactive, "app", "", "-v V app"),
            (&Interactive, "-now n", "", "-now n"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(client, line, script, forward_v), expected);
        }
    }
}
