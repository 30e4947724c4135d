//! Parses and spells the numbers in bsub's options: counts, times, sizes and the indices of arrays.

use super::conf;
use crate::base::bytes::{Bytes, Word};
use crate::base::units::{self, KIB, MIB};
use crate::job::{JobOptions, indices};
use crate::profile::fact::Measure;

/// Parses an integer that is not negative. `+5` and ` 5` are valid (lsf/lib/lib.misc.c, `isint_`).
pub fn whole(text: &[u8]) -> Option<f64> {
    text.trim_ascii().number::<u32>().map(f64::from)
}

/// Parses an amount in `rusage`, which may be any of C's floats: `.5`, `+2`, `1e3` (`isanumber_`).
pub fn real(text: &[u8]) -> Option<f64> {
    whole(text).or_else(|| text.trim_ascii().number().filter(|it| (0.0..f64::MAX).contains(it)))
}

/// Parses `MIN[,MAX]` of `-n`. volclava also takes `2/8`, `,8` and `2,` (`getValPair`).
pub fn range(text: &[u8]) -> Option<(f64, f64)> {
    let (least, most) = text.cut(b',').or(text.cut(b'/')).unwrap_or((text, b""));
    let least = if least.is_empty() { 1.0 } else { whole(least)?.max(1.0) };
    Some((least, if most.is_empty() { least } else { whole(most)?.max(least) }))
}

/// Parses a time of the form `[HOURS:]MINUTES[/HOST]` into seconds (`setOption_`).
pub fn time(text: &[u8]) -> Option<f64> {
    let clock = text.fields(b'/').next()?;
    let (hours, minutes) = clock.cut(b':').unwrap_or((b"0", clock));
    Some((whole(hours)? * 60.0 + whole(minutes)?) * 60.0)
}

/// Spells a site's time for bsub. It may be in bsub's own form, or in the form of a rule's test,
/// such as `90m`.
pub fn spell_time(text: &[u8]) -> Option<Word> {
    if time(text).is_some() {
        return Some(text.to_vec());
    }
    units::duration(text).map(hours_and_minutes)
}

pub fn hours_and_minutes(seconds: f64) -> Word {
    let minutes = (seconds / 60.0).ceil() as u64;
    format!("{}:{:02}", minutes / 60, minutes % 60).into()
}

/// Parses a size into bytes. A number without a suffix needs `unit`. The `!` of IBM's `-M 4G!`
/// makes the limit a hard one.
pub fn bytes(text: &[u8], unit: Option<f64>) -> Option<f64> {
    let text = text.trim_ascii();
    let text = text.strip_suffix(b"!").unwrap_or(text);
    real(text).map_or_else(|| units::size(text), |number| Some(number * unit?))
}

/// Spells a size as a bare number for the option or resource `key`, rounded up. A limit must be
/// whole. An amount in a large unit gets the decimals that it needs to be within a megabyte.
pub fn spell_size(bytes: f64, unit: f64, key: &[u8]) -> Word {
    let mut steps = 1.0;
    while !key.starts_with(b"-") && unit / steps > 2.0 * MIB {
        steps *= 1000.0;
    }
    ((bytes * steps / unit).ceil() / steps).to_string().into_bytes()
}

/// Counts the elements of the array in a job's name, such as `name[1-9:2,12]%2`.
///
/// White space is skipped, and `-5` is `1-5` (lsf/intlib/idx.y). `5-` ends at the server's
/// `MAX_JOB_ARRAY_SIZE`, and so has no count here.
pub fn array_elements(name: &[u8]) -> Option<f64> {
    let mut list = Word::new();
    for &byte in name.cut(b'[')?.1.cut(b']')?.0.iter().filter(|it| !it.is_ascii_whitespace()) {
        if byte == b'-' && matches!(list.last(), None | Some(b',')) {
            list.push(b'1');
        }
        list.push(byte);
    }
    indices::count(&list)
}

/// Returns `Time` or `Size` for an option or a resource whose value is one of those.
pub fn measure_of(key: &[u8]) -> Option<Measure> {
    if key.is_one_of("-W -We -c -ptl -eptl -wt -mig") {
        return Some(Measure::Time);
    }
    key.is_one_of("-M -v -C -S -D -F mem swp tmp").then_some(Measure::Size)
}

/// Returns the bytes in the unit of a bare size for an option or a resource, if that is known.
pub fn unit_of(key: &[u8], options: &JobOptions) -> Option<f64> {
    match key {
        b"-D" | b"-F" => Some(KIB),
        [b'-', ..] => conf::limit_unit(options),
        // On IBM's LSF, `LSF_ENABLE_TMP_UNIT` chooses between megabytes and the site's unit.
        b"tmp" if !conf::is_volclava(options) => {
            conf::rusage_unit(options).filter(|&unit| unit == MIB)
        }
        _ => conf::rusage_unit(options),
    }
}
