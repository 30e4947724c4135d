//! Spells changes on the command line of a Grid Engine client.
//!
//! New options go after the user's, because the last request for a resource or a variable wins
//! (libs/sgeobj/sge_centry.c, `centry_list_remove_duplicates`).

use super::merge::is_soft_after;
use super::options;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{Change, Segment, ValueSource};

pub fn write(changes: &[Change], segment: &mut Segment) {
    let of_source = |source: ValueSource| changes.iter().filter(move |it| it.source == source);
    let licenses: Vec<Word> = of_source(ValueSource::Licenses).map(as_resource).collect();
    let licenses = licenses.join(&b',');
    // A call that passes through a second link has the licences at its end already.
    let has_licenses = matches!(&segment.options[..], [.., hard, list]
        if hard.key == b"-hard" && list.key == b"-l" && list.value == licenses);

    let is_value = |change: &&Change| matches!(change.source, ValueSource::SiteValue { .. });
    write_values(&changes.iter().filter(is_value).collect::<Vec<_>>(), segment);
    for list in of_source(ValueSource::Forward) {
        segment.push_short(&list.key, list.new_value());
    }
    if !licenses.is_empty() && !has_licenses {
        segment.push_short(b"-hard", b"");
        segment.push_short(b"-l", &licenses);
    }
}

/// Writes the values of `set` and `defaults`. A typed option with the same key is removed, because
/// a second `-q` would add to the first, and qsub warns of other repeated options.
fn write_values(values: &[&Change], segment: &mut Segment) {
    let mut is_soft = false;
    segment.options.retain(|option| {
        is_soft = is_soft_after(&option.key, is_soft);
        let is_soft_queue = is_soft && option.key == b"-q";
        is_soft_queue || values.iter().all(|change| change.key != option.key)
    });
    if is_soft && !values.is_empty() {
        segment.push_short(b"-hard", b"");
    }
    for change in values {
        let (key, value) = (&change.key, change.new_value());
        match options::value_count(key) {
            None => segment.push_short(b"-l", &as_resource(change)),
            Some(1) => segment.push(key, value, vec![key.clone(), value.to_vec()]),
            Some(_) => {
                let words = [&key[..]].into_iter().chain(value.words());
                segment.push(key, value, words.map(<[u8]>::to_vec).collect());
            }
        }
    }
}

fn as_resource(change: &Change) -> Word {
    assignment(&change.key, change.new_value())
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
