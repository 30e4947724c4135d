//! `submit.defaults`: options that lose to anything that the user asked for.

use super::request::{Asked, Request};
use super::{Additions, Client};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Result;
use crate::launchers::Launch;
use crate::profile::{DefaultValue, Expander, Origin, Text};

pub struct DefaultOption<'p> {
    pub name: &'p str,
    /// As it goes on the command line.
    word: Word,
    pub at: Origin<'p>,
}

impl DefaultOption<'_> {
    pub fn value(&self) -> &[u8] {
        self.word.cut(b'=').map_or(b"", |(_, value)| value)
    }
}

/// The next component of a heterogeneous job inherits the others.
const OF_ONE_COMPONENT: &str = "partition mem-per-cpu mail-type mail-user";

/// The options beside which a default would be rejected, or would change what they mean.
fn rivals(name: &str) -> &'static [&'static str] {
    match name {
        "mem" => &["mem-per-cpu", "mem-per-gpu"],
        "mem-per-cpu" => &["mem", "mem-per-gpu"],
        "time" => &["time-min", "deadline"],
        "partition" => &["reservation"],
        "requeue" => &["no-requeue"],
        _ => &[],
    }
}

pub fn read<'p>(
    defaults: &'p [(Text<'p>, DefaultValue<'p>)],
    expander: &Expander,
) -> Result<Vec<DefaultOption<'p>>> {
    let mut options: Vec<DefaultOption> = Vec::new();
    for (key, value) in defaults {
        let name = key.text.as_ref();
        let word = match value {
            DefaultValue::Switch(true) => b"--requeue".to_vec(),
            DefaultValue::Switch(false) => b"--no-requeue".to_vec(),
            DefaultValue::Text(text) => match expander.value(text)? {
                value if value.is_empty() => continue,
                value => check(name, &value, text).map(|()| super::option(name, &value))?,
            },
        };
        if let Some(rival) = options.iter().find(|option| rivals(name).contains(&option.name)) {
            return Err(key
                .error(format!("Slurm rejects --{name} beside --{}", rival.name))
                .fix("keep one of the two defaults"));
        }
        options.push(DefaultOption { name, word, at: key.at });
    }
    Ok(options)
}

/// A default that Slurm cannot read would stop every job of the site.
fn check(name: &str, value: &[u8], text: &Text) -> Result<()> {
    let is_number = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let upper = value.to_ascii_uppercase();
    let (is_valid, example) = match name {
        "time" => {
            let (days, clock) = value.cut(b'-').unwrap_or((b"0", value));
            let is_span = is_number(days)
                && clock.fields(b':').count() <= 3
                && clock.fields(b':').all(is_number);
            (
                is_span || upper.is_one_of("UNLIMITED INFINITE -1"),
                "minutes, or [days-]hours:minutes:seconds",
            )
        }
        "mem" | "mem-per-cpu" => {
            let (digits, unit) =
                upper.split_at(upper.iter().take_while(|byte| byte.is_ascii_digit()).count());
            (
                is_number(digits) && (unit.is_empty() || unit.is_one_of("K M G T KB MB GB TB")),
                "a whole number, with K, M, G or T",
            )
        }
        "mail-type" => {
            let types = "NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT TIME_LIMIT TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50 ARRAY_TASKS";
            (upper.fields(b',').all(|kind| kind.is_one_of(types)), "types such as END,FAIL")
        }
        _ => (true, ""),
    };
    if is_valid {
        return Ok(());
    }
    Err(text
        .error(format!("Slurm cannot read \"{}\" as --{name}", show(value)))
        .fix(format!("write {example}")))
}

pub(super) fn add<'a>(
    default: &DefaultOption<'a>,
    request: &Request,
    launch: &mut Launch<'a, '_>,
    additions: &mut Additions,
) {
    let name = default.name;
    if name == "requeue" && request.client != Client::Sbatch {
        return;
    }
    let asked = |component, name: &'static str| {
        let asked = request.asked(component, name, &launch.env)?;
        Some(Asked { value: spelled(name, &asked.value), ..asked })
    };
    let rival = (0..request.components())
        .find_map(|component| rivals(name).iter().find_map(|rival| asked(component, rival)));
    if let Some(Asked { value, .. }) = &rival {
        return launch.note(default.at, name, Asked::described(&rival), &default.word, value);
    }
    let is_inherited = !name.as_bytes().is_one_of(OF_ONE_COMPONENT);
    let components = if is_inherited { 1 } else { request.components() };
    for (component, words) in additions.iter_mut().enumerate().take(components) {
        let later = (1..request.components())
            .rev()
            .filter(|_| is_inherited && request.is_typed_later(name));
        let own = [component]
            .into_iter()
            .chain(later)
            .find_map(|component| request.asked(component, name, &launch.env))
            .map(|asked| Asked { value: spelled(name, &asked.value), ..asked });
        let result = own.as_ref().map_or(&default.word, |own| &own.value);
        launch.note(default.at, name, Asked::described(&own), &default.word, result);
        if own.is_none() {
            words.push(default.word.clone());
        }
    }
}

fn spelled(name: &str, value: &[u8]) -> Word {
    if value.is_empty() { [b"--", name.as_bytes()].concat() } else { super::option(name, value) }
}
