//! Writes the answer for the printed esub: the verdict, the lines that the user is shown, and the
//! lines for `$LSB_SUB_MODIFY_FILE`.

use super::super::{conf, numbers};
use super::fields::{self, Field, Form, HOST_SPEC, MAX_TASKS, RESET};
use super::parameters::{FORMAT, Parameters};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::error::{Error, Result};
use crate::family::server::{AcceptedOptions, Verdict};
use crate::job::{Force, JobOptions};

/// bsub copies a text into a buffer of `MAXLINELEN` bytes without a check (`extractStringValue`).
const MAX_TEXT: usize = 4095;

pub fn write(input: &[u8], verdict: &Verdict) -> Result<Word> {
    let (word, messages, changes) = match verdict {
        Verdict::Refuse(message) => ("refuse", std::slice::from_ref(message), Vec::new()),
        Verdict::Accept(accepted) => {
            let changes = changes(&Parameters::parse(input)?, accepted)?;
            ("accept", &accepted.warnings[..], changes)
        }
    };
    let said = messages.iter().flat_map(|message| message.lines());
    let mut lines = vec![format!("{FORMAT} {word}").into_bytes()];
    lines.extend(said.map(|line| format!("say {}", line.replace('\0', "")).into_bytes()));
    lines.extend(changes);
    lines.push(b"end\n".to_vec());
    Ok(lines.join(&b'\n'))
}

pub fn why_cannot_set(key: &[u8], _: Force) -> Option<&'static str> {
    // A resource is written into `-R`.
    let is_changeable = !key.starts_with(b"-") || fields::for_changing(key, false).is_some();
    (!is_changeable).then_some("an esub has no variable that is known to change this option")
}

fn changes(parameters: &Parameters, accepted: &AcceptedOptions) -> Result<Vec<Word>> {
    let AcceptedOptions { requested, result, .. } = accepted;
    let is_volclava = conf::is_volclava(requested);
    let mut keys: Vec<Word> = accepted.changes().into_iter().map(|(key, _)| key).collect();
    let hides_requirement = parameters.is_modification() && !parameters.mentions("LSB_SUB_RES_REQ");
    if let Some(needed) = result.value("-R").filter(|_| hides_requirement) {
        return Err(needs_requirement(needed));
    }
    if is_volclava {
        let doubtful = parameters.forgeable_options()?.into_iter();
        keys.extend(doubtful.filter(|key| result.get(key).is_some()).map(Word::from));
    }
    keys.retain(|key| key.starts_with(b"-"));
    keys.sort();
    keys.dedup();

    let mut lines = Vec::new();
    for key in &keys {
        let field = fields::for_changing(key, is_volclava);
        let field = field.ok_or_else(|| conflict(key, "an esub cannot change that option"))?;
        match result.get(key) {
            Some(option) => lines.extend(assignments(field, &option.value, result)?),
            None => lines.push(assignment(field.variable.as_bytes(), RESET)),
        }
    }
    lines.extend(host_spec(accepted)?);
    Ok(lines)
}

/// Returns the line for `HOST_SPEC`, if it changes. LSF scales `-W` and `-c` by that host's speed.
/// When the site replaces either limit, the user's host is removed, or it would scale the site's
/// value.
fn host_spec(AcceptedOptions { requested, result, .. }: &AcceptedOptions) -> Result<Option<Word>> {
    let changed = ["-W", "-c"].into_iter().filter(|key| result.value(key) != requested.value(key));
    let host = |options: &JobOptions| {
        changed.clone().find_map(|key| Some(options.value(key)?.cut(b'/')?.1.to_vec()))
    };
    let value = match (host(result), host(requested)) {
        (Some(new), old) if Some(&new) != old.as_ref() => quoted(b"-W", &new)?,
        (None, Some(_)) => RESET.to_vec(),
        _ => return Ok(None),
    };
    Ok(Some(assignment(HOST_SPEC.as_bytes(), &value)))
}

/// Refuses a bmod without `-R`, after which the job needs a resource. An esub can only replace the
/// whole of `-R`, and the job would lose whatever it has there.
fn needs_requirement(needed: &[u8]) -> Error {
    let cause = format!(
        "after this change the job needs the site's {}, and its present -R is not known here",
        show(needed)
    );
    let fix = "give the job's whole -R in the same command, or -Rn if it has none";
    Error::conflict(cause).fix(fix)
}

/// Returns the lines that give an option a value, which is spelled as on bsub's command line.
fn assignments(field: &Field, value: &[u8], options: &JobOptions) -> Result<Vec<Word>> {
    let key = field.option.as_bytes();
    // bsub would ignore a number that is malformed, and let a large one wrap around.
    let integer = |number: Option<f64>| {
        let least = if field.option == "-C" || field.form == Form::Seconds { 0.0 } else { 1.0 };
        let number = number.filter(|number| (least..f64::from(i32::MAX - 1)).contains(number));
        let why = || conflict(key, &format!("an esub cannot pass on '{}'", show(value)));
        number.map(|number| number.to_string().into_bytes()).ok_or_else(why)
    };
    let line = |variable: &str, value: Word| assignment(variable.as_bytes(), &value);
    let spelled = match field.form {
        Form::Flag => b"Y".to_vec(),
        // IBM's LSF takes either kind of quote around a text in `select`.
        Form::Text if key == b"-R" && !value.contains(&b'\'') => {
            let is_ibms = !conf::is_volclava(options);
            let respelled = value.iter().map(|&byte| match byte {
                b'"' if is_ibms => b'\'',
                byte => byte,
            });
            quoted(key, &respelled.collect::<Word>())?
        }
        Form::Text | Form::List => quoted(key, value)?,
        Form::Count => integer(numbers::whole(value))?,
        Form::Size => {
            let in_unit = |unit: f64| Some((numbers::bytes(value, Some(unit))? / unit).ceil());
            // The `!` of a hard limit would be lost.
            let unit = numbers::unit_of(key, options).filter(|_| !value.ends_with(b"!"));
            integer(numbers::whole(value).or_else(|| unit.and_then(in_unit)))?
        }
        Form::Seconds => integer(numbers::time(value))?,
        Form::Tasks => {
            let (least, most) = numbers::range(value).unzip();
            return Ok(vec![
                line(field.variable, integer(least)?),
                line(MAX_TASKS, integer(most)?),
            ]);
        }
    };
    Ok(vec![line(field.variable, spelled)])
}

/// Puts a text in quotes, unless bsub would then read another text, or ignore the line.
///
/// The file has no way to escape a quote. bsub drops a backslash before white space, and turns any
/// white space into a space (`getNextLineD_`), which makes no difference to `-R` or `-m`.
fn quoted(key: &[u8], text: &[u8]) -> Result<Word> {
    let is_space = |byte: &u8| b" \t\n\x0b\x0c\r".contains(byte);
    let spaced: Word = text.iter().map(|it| if is_space(it) { b' ' } else { *it }).collect();
    let why = if text.contains(&b'"') {
        "a double quote"
    } else if text.contains(&0) || spaced != text && !key.is_one_of("-R -m") {
        "a tab or a line break"
    } else if spaced.find(b"\\ ").is_some() {
        "a backslash before a space"
    } else if text.len() > MAX_TEXT {
        "more than 4095 bytes"
    } else {
        return Ok([b"\"", &spaced[..], b"\""].concat());
    };
    let error = conflict(key, &format!("an esub cannot pass on a text with {why}"));
    Err(error.fix("leave that out of your request"))
}

fn conflict(key: &[u8], why: &str) -> Error {
    Error::conflict(format!("the site must give this job a new {}, but {why}", show(key)))
}
