//! `(Rules, Job) -> Decision`: the one function that decides, for every scheduler and launcher.

use std::collections::BTreeMap;

use super::assign::{Assigner, Part};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::error::Error;
use crate::base::source::Origin;
use crate::job::{
    Asked, Change, Choice, Constraint, Decision, Field, Forward, Forwarding, Job, Kind, License,
    LicenseChoice, Merged, Parent, Rules,
};
use crate::profile::Text;

pub fn decide<'p>(rules: &Rules<'p>, job: &Job) -> Decision<'p> {
    let mut decision = Decision { forwarding: forward(&rules.forward, job), ..Decision::default() };
    match job.kind {
        Kind::Batch | Kind::Interactive => {
            for component in 0..job.components.len() {
                if let Some(constraint) = &rules.of_component(component).constraint {
                    constrain(constraint, job, component, &mut decision);
                }
            }
            give_values(rules, job, &mut decision);
            match rules.license_queue {
                Some(queue) => route(queue, job, &mut decision),
                None => rules.licenses.iter().for_each(|rule| raise(*rule, job, &mut decision)),
            }
        }
        // Its job has been through the rules already.
        Kind::Step => {
            if let Some(at) =
                rules.constraint.as_ref().map(Constraint::at).or(rules.may_have_constrained)
            {
                constrain_step(rules.constraint.as_ref(), at, job, &mut decision);
            }
        }
        Kind::Ranks => {}
    }
    decision
}

fn give_values<'p>(rules: &Rules<'p>, job: &Job, decision: &mut Decision<'p>) {
    let of_components = || (0..job.components.len()).map(|index| rules.of_component(index));
    let Some(values) = of_components().find_map(|rules| rules.values.as_ref()) else { return };
    let is_interactive = job.kind == Kind::Interactive;
    let assigner = Assigner { vocabulary: values.vocabulary, names: values.names, is_interactive };
    let components = job.components.iter().zip(of_components());
    let parts: Vec<Part> = components
        .map(|(own, rules)| Part { asks: &own.asks, rules: rules.value_rules() })
        .collect();
    let mut assigned = assigner.assign(&parts);
    (decision.values, decision.changes) = (assigned.choices, assigned.changes);
    decision.conflicts.append(&mut assigned.conflicts);
}

/// A preference replaces the constraint whenever it can be met, so it must hold the site's too.
fn constrain<'p>(rule: &Constraint<'p>, job: &Job, component: usize, decision: &mut Decision<'p>) {
    let (site, at) = (rule.parsed.text(), rule.at());
    for field in [Field::Constraint, Field::Preference] {
        let user = job.components[component].get(field);
        if field == Field::Preference && user.is_none() {
            continue;
        }
        let text = user.map_or(&b""[..], |user| &user.value);
        let result = match rule.parsed.merge(text) {
            Merged::Text(merged) => merged,
            // The scheduler says what is wrong with it, in its own words.
            Merged::Invalid => text.to_vec(),
            Merged::Conflict(why) => {
                decision.conflicts.push(constraint_conflict(rule, user, why));
                text.to_vec()
            }
        };
        let (site, user) = (site.to_vec(), user.cloned());
        decision.constraints.push(Choice { component, field, at, site, user, result });
    }
}

#[cold]
fn constraint_conflict(rule: &Constraint, user: Option<&Asked>, why: &str) -> Error {
    let yours = match user {
        Some(Asked { value, option, from }) => format!("{option} '{}' (from {from})", show(value)),
        None => "request".into(),
    };
    // Of several layers, any may be the one in the way.
    let mut site = format!("'{}'", show(rule.parsed.text()));
    if rule.layers.len() > 1 {
        let places: Vec<String> = rule.layers.iter().map(|text| text.at.to_string()).collect();
        site += &format!(" (from {})", places.join(" and "));
    }
    let cause = format!("your {yours} and the site's {site} cannot both hold: {why}");
    Error::new(cause).at(rule.at()).fix("ask for plain features, joined by & and |")
}

/// A step that repeats the text with which its job was submitted must repeat what became of it.
fn constrain_step<'p>(
    rule: Option<&Constraint>,
    at: Origin<'p>,
    job: &Job,
    decision: &mut Decision<'p>,
) {
    let (field, site) = (Field::JobConstraint, rule.map_or(&b""[..], |rule| rule.parsed.text()));
    for (component, fields) in job.components.iter().enumerate() {
        if let Some(user) = fields.get(field)
            && let Some(result) = text_for_step(rule, &user.value, job.parent.as_ref())
        {
            let (site, user) = (site.to_vec(), Some(user.clone()));
            decision.constraints.push(Choice { component, field, at, site, user, result });
        }
    }
}

/// The job may be older than the rule, or may have passed no link. So what the scheduler has
/// counts, and the rule is only a guess for when the scheduler does not answer.
fn text_for_step(rule: Option<&Constraint>, user: &[u8], parent: Option<&Parent>) -> Option<Word> {
    let by_rule = match rule.map(|rule| rule.parsed.merge(user)) {
        Some(Merged::Text(merged)) => Some(merged),
        _ => None,
    };
    let Some(Parent { constraints: Some(of_job), could_come_from, .. }) = parent else {
        return by_rule;
    };
    let unchanged = of_job.iter().find(|text| *text == user);
    let by_this_rule = of_job.iter().find(|text| Some(*text) == by_rule.as_ref());
    let by_another = of_job.iter().find(|text| could_come_from(text, user));
    unchanged.or(by_this_rule).or(by_another).cloned()
}

/// Sends the job to the site's queue. Both sides may write `QUEUE` or `QUEUE@SERVER`, and the user
/// also `@SERVER`.
fn route<'p>(queue: &'p Text<'p>, job: &Job, decision: &mut Decision<'p>) {
    let site = queue.bytes();
    let user = job.components[0].get(Field::Queue);
    let result = match user {
        None => site.to_vec(),
        Some(Asked { value, option, .. }) => {
            let named_with_server = value.cut(b'@').map(|(name, _)| name);
            if named_with_server == Some(b"") && !site.contains(&b'@') {
                [site, value].concat()
            } else if value == site || named_with_server == Some(site) {
                value.clone()
            } else {
                let cause = format!(
                    "your queue '{}' is not the site's '{}', which caps the licensed jobs",
                    show(value),
                    show(site)
                );
                decision.conflicts.push(queue.error(cause).fix(format!("leave {option} out")));
                return;
            }
        }
    };
    let (field, site, user) = (Field::Queue, site.to_vec(), user.cloned());
    decision.queue = Some(Choice { component: 0, field, at: queue.at, site, user, result });
}

/// Where `set` or `defaults` give the same resource a value, the larger count stays.
fn raise<'p>(rule: License<'p>, job: &Job, decision: &mut Decision<'p>) {
    if let Some(changes) = decision.changes.first_mut() {
        let suffices = |change: &Change| {
            change.value.as_deref().and_then(Bytes::number::<f64>) >= Some(rule.count as f64)
        };
        if changes.iter().any(|change| change.key == rule.name && suffices(change)) {
            return;
        }
        changes.retain(|change| change.key != rule.name);
    }
    let resource = job.resource(rule.name);
    let asked = resource.map_or(0, |resource| resource.count);
    let user = resource.map(|resource| resource.asked.clone());
    decision.licenses.push(LicenseChoice {
        rule,
        user,
        count: asked.max(rule.count),
        is_raised: asked < rule.count,
    });
}

/// The user's value of a forwarded list gets the profile's edits. A whole value stays the user's.
fn forward<'p>(rules: &[Forward<'p>], job: &Job) -> Forwarding<'p> {
    let mut forwarding = Forwarding { variables: rules.to_vec(), merged: BTreeMap::new() };
    for (name, user) in &job.exports.values {
        let Some(rule) = forwarding.get(name) else { continue };
        let mut value: Word = user.clone();
        for edit in &rule.edits {
            value = edit.apply(name, Some(&value)).unwrap_or_default();
        }
        if value != *user {
            forwarding.merged.insert(assignment(name, user), value);
        }
    }
    forwarding
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::bytes::lossy;
    use crate::base::list::ListEdit;
    use crate::base::source::somewhere;
    use crate::job::{Component, Merge, Resource, Whence};
    use Field::{JobConstraint, Preference, Queue};

    fn asked(value: &str) -> Asked {
        Asked { value: value.into(), option: "-o", from: Whence::CommandLine }
    }

    fn job(kind: Kind, components: &[&[(Field, &str)]]) -> Job {
        let component = |fields: &&[(Field, &str)]| {
            let mut component = Component::default();
            fields.iter().for_each(|&(field, value)| component.add(field, asked(value)));
            component
        };
        let components = components.iter().map(component).collect();
        Job { components, ..Job::new(kind) }
    }

    #[test]
    fn a_licence_count_is_the_larger_one() {
        let licenses = vec![License { name: b"clc", count: 2, at: somewhere() }];
        let rules = Rules { licenses, ..Rules::default() };
        let cases = [
            ("other", "9", 2, true),
            ("clc", "1", 2, true),
            ("clc", "2", 2, false),
            ("clc", "5", 5, false),
            ("clc", "many", 2, true),
        ];
        for (name, amount, count, is_raised) in cases {
            let mut job = Job::new(Kind::Batch);
            job.resources.insert(name.into(), Resource::counted(asked(amount)));
            let choice = &decide(&rules, &job).licenses[0];
            assert_eq!((choice.count, choice.is_raised), (count, is_raised), "{name}={amount}");
        }
        assert!(decide(&rules, &Job::new(Kind::Step)).licenses.is_empty());
    }

    #[test]
    fn the_sites_queue_is_the_only_one() {
        let cases = [
            ("lic", None, Some("lic")),
            ("lic", Some("lic@two"), Some("lic@two")),
            ("lic", Some("@two"), Some("lic@two")),
            ("lic@one", Some("lic@one"), Some("lic@one")),
            ("lic@one", Some("@two"), None),
            ("lic", Some("fast"), None),
        ];
        for (site, user, result) in cases {
            let queue = Text::from(site);
            let rules = Rules { license_queue: Some(&queue), ..Rules::default() };
            let fields: Vec<_> = user.iter().map(|&user| (Queue, user)).collect();
            let decision = decide(&rules, &job(Kind::Batch, &[&fields]));
            assert_eq!(decision.queue.map(|choice| lossy(&choice.result)).as_deref(), result);
            assert_eq!(decision.conflicts.len(), usize::from(result.is_none()), "{site} {user:?}");
        }
    }

    /// Appends `+site`, unless the user's text says how the merge goes.
    struct Appending;

    impl Merge for Appending {
        fn text(&self) -> &[u8] {
            b"site"
        }

        fn merge(&self, user: &[u8]) -> Merged {
            match user {
                b"invalid" => Merged::Invalid,
                b"conflict" => Merged::Conflict("never"),
                _ => Merged::Text([user, b"+site"].concat()),
            }
        }
    }

    #[test]
    fn a_step_repeats_what_its_job_really_has() {
        let rule = Constraint { layers: vec!["site".into()], parsed: Box::new(Appending) };
        let cases: [(&[&str], Option<&str>); 5] = [
            (&["a|b"], Some("a|b")),
            (&["a|b+old", "a|b+site"], Some("a|b+site")),
            (&["c", "a|b+old"], Some("a|b+old")),
            (&["c|d+site"], None),
            (&[], None),
        ];
        for (of_job, expected) in cases {
            let constraints = Some(of_job.iter().map(|&text| text.into()).collect());
            let parent =
                Parent { id: "1".into(), constraints, could_come_from: <[u8]>::starts_with };
            assert_eq!(text_for_step(Some(&rule), b"a|b", Some(&parent)), expected.map(Word::from));
        }
    }

    #[test]
    fn every_field_that_picks_nodes_gets_the_constraint() {
        let constraint =
            Some(Constraint { layers: vec!["site".into()], parsed: Box::new(Appending) });
        let rules = Rules { constraint, ..Rules::default() };
        let cases = [
            (job(Kind::Batch, &[&[], &[(Field::Constraint, "a")]]), "+site a+site", 0),
            (job(Kind::Batch, &[&[(Preference, "p")]]), "+site p+site", 0),
            (job(Kind::Batch, &[&[(Field::Constraint, "invalid")]]), "invalid", 0),
            (job(Kind::Batch, &[&[(Field::Constraint, "conflict")]]), "conflict", 1),
            (job(Kind::Step, &[&[(Field::Constraint, "a")]]), "", 0),
            (job(Kind::Step, &[&[(JobConstraint, "a|b")]]), "a|b+site", 0),
            (job(Kind::Step, &[&[(JobConstraint, "conflict")]]), "", 0),
        ];
        for (job, results, conflicts) in cases {
            let decision = decide(&rules, &job);
            let found: Vec<_> = decision.constraints.iter().map(|one| lossy(&one.result)).collect();
            assert_eq!((found.join(" ").as_str(), decision.conflicts.len()), (results, conflicts));
        }
    }

    #[test]
    fn a_users_list_gets_the_profiles_edits_and_a_whole_value_stays() {
        let rule = |name, edits| Forward {
            name,
            value: "site".into(),
            needs_value: false,
            edits,
            at: somewhere(),
        };
        let edit = ListEdit { front: vec!["/site".into()], ..ListEdit::default() };
        let forward = vec![rule(b"LIST", vec![edit]), rule(b"WHOLE", Vec::new())];
        let rules = Rules { forward, ..Rules::default() };
        let cases = [
            ("LIST=/mine", Some("LIST=/site:/mine")),
            ("LIST=/site:/mine", None),
            ("LIST", None),
            ("WHOLE=mine", None),
            ("OTHER=/mine", None),
        ];
        for (item, merged) in cases {
            let mut job = Job::new(Kind::Ranks);
            job.exports.add(item.as_bytes());
            let found = decide(&rules, &job).forwarding.merged_item(item.as_bytes());
            assert_eq!(found, merged.map(Word::from), "{item}");
        }
    }
}
