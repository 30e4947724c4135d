//! `submit.defaults`: which values Slurm can read, and how a default is spelled.

use super::fields::LongOption;
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{Note, Rewrite};
use crate::job::{Asked, DefaultChoice, Field, SWITCH_ON};

const MAIL_TYPES: &str = "NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT TIME_LIMIT \
    TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50 ARRAY_TASKS";

/// The error says what to write instead.
pub fn check(field: Field, value: &[u8]) -> Result<(), &'static str> {
    let value = value.to_ascii_uppercase();
    match field {
        Field::Time if !is_time(&value) => Err("minutes, or [days-]hours:minutes:seconds"),
        Field::Memory | Field::MemoryPerCpu if !is_size(&value) => {
            Err("a whole number, with K, M, G or T")
        }
        Field::MailType if !value.fields(b',').all(|kind| kind.is_one_of(MAIL_TYPES)) => {
            Err("types such as END,FAIL")
        }
        _ => Ok(()),
    }
}

fn is_time(value: &[u8]) -> bool {
    let (days, clock) = value.cut(b'-').unwrap_or((b"0", value));
    let is_span =
        is_number(days) && clock.fields(b':').count() <= 3 && clock.fields(b':').all(is_number);
    is_span || value.is_one_of("UNLIMITED INFINITE -1")
}

fn is_size(value: &[u8]) -> bool {
    let (digits, unit) =
        value.split_at(value.iter().take_while(|byte| byte.is_ascii_digit()).count());
    is_number(digits) && (unit.is_empty() || unit.is_one_of("K M G T KB MB GB TB"))
}

fn is_number(digits: &[u8]) -> bool {
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

/// The word to add to the component, unless the user's request beats the default.
pub fn write<'p>(choice: &DefaultChoice<'p>, rewrite: &mut Rewrite<'p>) -> Option<Word> {
    let rule = &choice.rule;
    let site = match Field::from(rule.key) {
        Field::Requeue if rule.value == SWITCH_ON => LongOption::of(Field::Requeue).spelled.into(),
        Field::Requeue => LongOption::of(Field::NoRequeue).spelled.into(),
        field => LongOption::of(field).with(&rule.value),
    };
    // The note shows whole options, because the user's may be a rival with another name.
    let user = choice.beaten_by.as_ref().map(|user| Asked { value: spelled(user), ..user.clone() });
    let result = user.as_ref().map_or(&site, |user| &user.value).clone();
    let added = if user.is_none() { Some(site.clone()) } else { None };
    rewrite.notes.push(Note { at: rule.at, subject: rule.key.name(), user, site, result });
    added
}

fn spelled(Asked { option, value, .. }: &Asked) -> Word {
    if value.is_empty() {
        option.as_bytes().to_vec()
    } else {
        [option.as_bytes(), b"=", value].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_slurm_can_read() {
        let cases = [
            (Field::Time, "90 1:30 1:30:00 2-0 2-12:00:00 unlimited -1", "1h 1:2:3:4 1- :30"),
            (Field::Memory, "0 512 4G 4gb", "4.5G G 4GiB -1"),
            (Field::MailType, "END end,FAIL", "ENDED END,"),
        ];
        for (field, good, bad) in cases {
            good.split(' ').for_each(|value| assert_eq!(check(field, value.as_bytes()), Ok(())));
            bad.split(' ').for_each(|value| assert!(check(field, value.as_bytes()).is_err()));
        }
    }
}
