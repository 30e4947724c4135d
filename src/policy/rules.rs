//! Turns `[submit]` into the rules for one scheduler, and refuses what that scheduler cannot do.

use super::values::read_values;
use crate::base::bytes::show;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::family::{Abilities, Licensing, Scheduler};
use crate::job::{Constraint, Force, License, Rules, ValueRule, Values, Vocabulary};
use crate::profile::{
    DefaultKey, Expander, LicenseCount, Named, RequestKey, Settings, Submit, Text,
};
use crate::schedulers;

/// All but `forward`, which depends on the environment. `vocabulary` is that of the client.
#[inline(never)]
pub fn read_rules<'p>(
    settings: &'p Settings<'p>,
    scheduler: &Scheduler,
    vocabulary: &'static dyn Vocabulary,
    expander: &Expander,
) -> Result<Rules<'p>> {
    let submit = &settings.submit;
    let constraint = read_constraint(&submit.constraint, scheduler)?;
    let mut rules = Rules { constraint, ..Rules::default() };
    let mut values = read_values(settings, vocabulary, expander)?;
    rules.license_queue = read_queue(submit, scheduler)?;
    if let Some(queue) = rules.license_queue {
        give_way_to(queue, &mut values)?;
    }
    if !values.is_empty() {
        rules.values = Some(Values { vocabulary, names: &settings.resource_names, rules: values });
    }
    for license in &submit.licenses {
        rules.licenses.push(read_license(license)?);
    }
    Ok(rules)
}

/// The queue that caps the licensed jobs is the only one.
fn give_way_to(queue: &Text, values: &mut Vec<ValueRule>) -> Result<()> {
    for rule in values.extract_if(.., |rule| rule.key.is_same(RequestKey::Named(DefaultKey::Queue)))
    {
        if rule.force == Force::Set && rule.spelled.value != queue.bytes() {
            let cause =
                format!("`set` names another queue than submit.license_queue at {}", queue.at);
            return Err(Error::new(cause).at(rule.at).fix("keep one of the two"));
        }
    }
    Ok(())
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
