//! Writes a verdict as the attributes and resources that the printed hook must set.

use std::collections::BTreeMap;

use serde::Serialize;

use super::arguments::{HOLDS, attribute_of, attribute_value};
use super::event::{Event, EventKind, VERSION};
use super::stored;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::family::server::{AcceptedOptions, Verdict};
use crate::job::KeyChange;
use crate::schedulers::pbs::chunks::{Chunk, chunks};
use crate::schedulers::pbs::quantities::{bytes, seconds};

/// The answer for the printed hook. An empty value unsets its attribute or resource.
#[derive(Default, Serialize)]
struct Answer<'v> {
    version: u32,
    refusal: Option<&'v str>,
    attributes: BTreeMap<String, String>,
    resources: BTreeMap<String, String>,
    /// PBS shows a user nothing of a hook that accepts, so these go to the server's log.
    warnings: &'v [String],
}

pub fn write(input: &[u8], verdict: &Verdict) -> Result<Word> {
    let mut answer = Answer { version: VERSION, ..Answer::default() };
    match verdict {
        Verdict::Refuse(message) => answer.refusal = Some(message),
        Verdict::Accept(accepted) => {
            let event = Event::parse(input)?;
            for (key, value) in possible_changes(&event, accepted)? {
                answer.add(&key, &value.unwrap_or_default(), &event)?;
            }
            answer.warnings = &accepted.warnings;
        }
    }
    let text = serde_json::to_string(&answer).map_err(|why| Error::new(why.to_string()))?;
    Ok((text + "\n").into_bytes())
}

/// Returns the profile's changes, or refuses a request in which the hook cannot make them all.
fn possible_changes(event: &Event, accepted: &AcceptedOptions) -> Result<Vec<KeyChange>> {
    let mut changes = accepted.changes();
    // Each attribute in `-W` also has a key of its own, so the whole list need not be written.
    changes.retain(|(key, _)| key != b"-W");
    let Some(change) = stored::change(event)? else { return Ok(changes) };
    changes.retain(|(key, new)| {
        let both = accepted.requested.value(key).zip(new.as_deref());
        key.starts_with(b"-") || !both.is_some_and(|(old, new)| is_same_resource(old, new))
    });
    if change.may_be_ignored && !changes.is_empty() {
        return Err(stored::uncertain_size());
    }
    // During qmove a hook can set only the queue, and during qalter everything except the queue.
    let (command, other) = match event.kind {
        EventKind::Move => ("qmove", "qalter"),
        _ => ("qalter", "qmove"),
    };
    let impossible = changes.iter().filter(|(key, _)| (key == b"-q") != (command == "qmove"));
    let spelled = |(key, _): &KeyChange| match accepted.result.get(key) {
        Some(option) => show(&option.spelled()).to_string(),
        None => format!("no {}", show(key)),
    };
    let needed: Vec<String> = impossible.map(spelled).collect();
    if needed.is_empty() {
        return Ok(changes);
    }
    let needed = needed.join(" and ");
    let cause = format!("the site gives such a job {needed}, which {command} cannot change");
    Err(Error::conflict(cause).fix(format!("use {other} for that first, or submit the job again")))
}

/// Whether two values of a resource differ only in spelling. The server respells what it stores:
/// `1:00:00` becomes `01:00:00`, and it orders the resources in a chunk that it has made itself.
fn is_same_resource(old: &[u8], new: &[u8]) -> bool {
    let is_same_amount = |one: &[u8], other: &[u8]| {
        one == other
            || [bytes, seconds]
                .iter()
                .any(|parse| parse(one).is_some_and(|it| parse(other) == Some(it)))
    };
    let has_all_of = |one: Chunk, other: Chunk| {
        let has = |(name, value)| one.value(name).is_some_and(|own| is_same_amount(own, value));
        other.resources().all(has)
    };
    let is_same_chunk = |(one, other): (Chunk, Chunk)| {
        one.resources().next().is_some()
            && one.count() == other.count()
            && has_all_of(one, other)
            && has_all_of(other, one)
    };
    is_same_amount(old, new)
        || chunks(old).count() == chunks(new).count()
            && chunks(old).zip(chunks(new)).all(is_same_chunk)
}

impl Answer<'_> {
    fn add(&mut self, key: &[u8], value: &[u8], event: &Event) -> Result<()> {
        // A value may be computed from the user's request, so neither error is a fault.
        let text = |bytes: &[u8]| {
            String::from_utf8(bytes.to_vec())
                .map_err(|_| Error::conflict(format!("a hook of PBS cannot set {}", show(bytes))))
        };
        match (key, attribute_of(key)) {
            (b"-h", _) => {
                // The new value replaces all holds, and PBS lets a hook lift any of them. So the
                // holds of the system and the operator are repeated beside the user's.
                let jobs = [Some(&event.job), event.job_o.as_ref()];
                let holds = jobs.iter().flatten().find_map(|job| job.text(HOLDS));
                let others = holds.unwrap_or_default().replace(['n', 'u'], "");
                self.attributes.insert(HOLDS.into(), others + "u")
            }
            // The `@server` of `queue@server` is dropped, because the job has reached its server.
            (b"-q", Some(name)) => {
                self.attributes.insert(name, text(value.fields(b'@').next().unwrap_or_default())?)
            }
            (_, Some(name)) => self.attributes.insert(name, text(attribute_value(key, value))?),
            ([b'-', ..], None) => {
                return Err(Error::conflict(format!("a hook of PBS cannot set {}", show(key))));
            }
            (_, None) => self.resources.insert(text(key)?, text(value)?),
        };
        Ok(())
    }
}
