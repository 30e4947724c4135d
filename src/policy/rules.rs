//! Turns `[submit]` into the rules for one scheduler, and refuses what that scheduler cannot do.

use crate::base::bytes::show;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::family::{Abilities, CheckDefault, Licensing, Scheduler};
use crate::job::{Constraint, DefaultRule, Field, License, Rules, SWITCH_OFF, SWITCH_ON};
use crate::profile::{DefaultEntry, DefaultValue, Expander, LicenseCount, Named, Submit, Text};
use crate::schedulers;

/// All but `forward`, which depends on the environment.
#[inline(never)]
pub fn read_rules<'p>(
    submit: &'p Submit<'p>,
    scheduler: &Scheduler,
    expander: &Expander,
) -> Result<Rules<'p>> {
    let constraint = read_constraint(&submit.constraint, scheduler)?;
    let mut rules = Rules { constraint, ..Rules::default() };
    if let Some(first) = submit.defaults.first() {
        let Some(check) = scheduler.abilities.defaults else {
            return Err(for_others("defaults", first.at, scheduler, |able| {
                able.defaults.is_some()
            }));
        };
        rules.defaults = read_defaults(&submit.defaults, check, scheduler, expander)?;
    }
    rules.license_queue = read_queue(submit, scheduler)?;
    for license in &submit.licenses {
        rules.licenses.push(read_license(license)?);
    }
    Ok(rules)
}

pub fn read_constraint<'p>(
    layers: &[Text<'p>],
    scheduler: &Scheduler,
) -> Result<Option<Constraint<'p>>> {
    let Some(first) = layers.first() else { return Ok(None) };
    match &scheduler.abilities.constraints {
        Some(able) => {
            Ok(Some(Constraint { layers: layers.to_vec(), parsed: (able.parse)(layers)? }))
        }
        None => {
            Err(for_others("constraint", first.at, scheduler, |able| able.constraints.is_some()))
        }
    }
}

fn read_defaults<'p>(
    entries: &[DefaultEntry<'p>],
    check: CheckDefault,
    scheduler: &Scheduler,
    expander: &Expander,
) -> Result<Vec<DefaultRule<'p>>> {
    let title = scheduler.family.title;
    let mut rules: Vec<DefaultRule> = Vec::with_capacity(entries.len());
    let latest_layer_first = entries.chunk_by(|one, next| one.at.layer() == next.at.layer()).rev();
    for &DefaultEntry { key, at, ref value } in latest_layer_first.flatten() {
        let (name, field) = (key.name(), Field::from(key));
        // A later layer's default takes the place of this one, and of its rivals.
        let displaces = |later: &DefaultRule| {
            later.at.layer() > at.layer()
                && (later.key == key || field.rivals().contains(&later.key.into()))
        };
        if rules.iter().any(displaces) {
            continue;
        }
        let value = match value {
            DefaultValue::Switch(true) => SWITCH_ON.to_vec(),
            DefaultValue::Switch(false) => SWITCH_OFF.to_vec(),
            DefaultValue::Text(text) => {
                let value = expander.value(text)?;
                if value.is_empty() {
                    continue;
                }
                // A default that the scheduler cannot read would stop every job of the site.
                if let Err(example) = check(field, &value) {
                    let cause = format!("{title} cannot read \"{}\" as --{name}", show(&value));
                    return Err(text.error(cause).fix(format!("write {example}")));
                }
                value
            }
        };
        if let Some(rival) = rules.iter().find(|rule| field.rivals().contains(&rule.key.into())) {
            let cause = format!("{title} rejects --{name} beside --{}", rival.key.name());
            return Err(Error::new(cause).at(at).fix("keep one of the two defaults"));
        }
        rules.push(DefaultRule { key, value, at });
    }
    Ok(rules)
}

fn read_queue<'p>(submit: &'p Submit<'p>, scheduler: &Scheduler) -> Result<Option<&'p Text<'p>>> {
    let needs_queue = |able: &Abilities| able.licensing == Licensing::ByQueue;
    let Some(queue) = &submit.license_queue else {
        return match submit.licenses.first() {
            Some(license) if needs_queue(&scheduler.abilities) => Err(license
                .name
                .error(format!("{} counts no licences", scheduler.family.title))
                .fix("set submit.license_queue to a queue whose max_running caps these jobs")),
            _ => Ok(None),
        };
    };
    if !needs_queue(&scheduler.abilities) {
        return Err(for_others("license_queue", queue.at, scheduler, needs_queue));
    }
    let name = &queue.text;
    if name.is_empty() || name.starts_with(['-', '@']) || name.contains(char::is_whitespace) {
        let cause = format!("\"{}\" is not a queue's name", show(queue.bytes()));
        return Err(queue.error(cause).fix("write QUEUE or QUEUE@SERVER"));
    }
    Ok(Some(queue))
}

fn read_license<'p>(entry: &'p Named<'p, LicenseCount>) -> Result<License<'p>> {
    let Named { name, value: LicenseCount(count) } = entry;
    match i32::try_from(*count) {
        Ok(count @ 1..) => Ok(License { name: name.bytes(), count: count as u64, at: name.at }),
        _ => Err(name
            .error(format!("{count} is not a number of licences"))
            .fix("write a whole number from 1 up")),
    }
}

/// The error for a key that only other schedulers can obey.
#[cold]
fn for_others(
    key: &str,
    at: Origin,
    scheduler: &Scheduler,
    can_obey: fn(&Abilities) -> bool,
) -> Error {
    let others = schedulers::ALL.iter().filter(|other| can_obey(&other.abilities));
    let others: Vec<&str> = others.map(|other| other.family.name).collect();
    let cause = format!(
        "submit.{key} is a rule for {}, and this command is of {}",
        others.join(" or "),
        scheduler.family.name
    );
    let fix = format!("remove it, or set submit.{key} = false in this command's table");
    Error::new(cause).at(at).fix(fix)
}
