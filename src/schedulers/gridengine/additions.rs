//! Merges the site's licences and forwarded variables into a request to Grid Engine.

use std::collections::{BTreeMap, BTreeSet};

use super::amount;
use super::resources::could_abbreviate;
use super::scope::Scope;
use crate::base::bytes::{Word, assignment, name_of};
use crate::job::{Decision, Forwarding, JobOption, JobOptions, License, ValueSource};

/// Adds a request for each licence under its full name, and then repeats each of the user's
/// requests that may be for the same licence and must win.
///
/// Only the server knows a resource's short name. `-l cgw=5` may well mean five of clcgridworker,
/// which an added `clcgridworker=1` would override. So a user's request is repeated after the
/// site's if it is large enough, its name could be the short one, and no request under the full
/// name follows it. If it is for another resource, what overrode it is repeated too. Likewise a
/// licence is requested even if the job has enough of it: a later request under the short name
/// might lower it.
pub fn add_licenses<'p>(
    licenses: &[License<'p>],
    options: &JobOptions,
    decision: &mut Decision<'p>,
) {
    let count_of = |resource: &JobOption| amount::whole_part(&resource.value);
    // A group is the request for one licence, followed by the requests that are repeated for it.
    let mut groups: Vec<Vec<(&Word, Word)>> = Vec::new();
    let mut list: Vec<(&Word, Word)> = Vec::new();
    let mut listed_names = BTreeSet::new();
    for license in licenses {
        // The master would reject a global request beside one in another scope.
        let requested = Scope::ALL.iter().find_map(|scope| options.get(scope.key(&license.name)));
        let count = requested.map_or(0, count_of);
        let Some(amount) = decision.license_amount(license, requested, count) else { continue };
        if let Some(scoped) = requested.filter(|option| option.key != license.name) {
            decision.explain_license(license, requested, &assignment(&license.name, &amount));
            if amount != scoped.value {
                decision.set(0, &scoped.key, amount, ValueSource::Licenses);
            }
            continue;
        }

        let repeated = to_repeat(license, licenses, options);
        let repeated = repeated.iter().map(|it| (&it.key, it.value.clone()));
        let group: Vec<_> = [(&license.name, amount)].into_iter().chain(repeated).collect();
        let spelled: Vec<_> = group.iter().map(|(name, amount)| assignment(name, amount)).collect();
        decision.explain_license(license, requested, &spelled.join(&b','));

        // A repeated request may instead be for an earlier licence, which it must not lower.
        let may_be_lowered = |earlier: &&Vec<(&Word, Word)>| {
            let is_new = |name: &Word| earlier.iter().all(|it| it.0 != name);
            group[1..].iter().any(|(name, _)| is_new(name) && could_abbreviate(name, earlier[0].0))
        };
        let earlier_groups = if group.len() > 1 { &groups[..] } else { &[] };
        for request in group.iter().chain(earlier_groups.iter().filter(may_be_lowered).flatten()) {
            // Within one `-l`, a name that is given twice would keep its first place.
            if !listed_names.insert(request.0) {
                list.retain(|(name, _)| *name != request.0);
            }
            list.push(request.clone());
        }
        groups.push(group);
    }
    for (name, amount) in list {
        decision.set(0, name, amount, ValueSource::Licenses);
    }
}

/// Returns the user's requests that must follow the site's request for a licence, in their order.
fn to_repeat<'o>(
    license: &License,
    all: &[License],
    options: &'o JobOptions,
) -> Vec<&'o JobOption> {
    let mut later: Vec<_> = options.iter().rev().take_while(|it| it.key != license.name).collect();
    later.retain(|option| option.is_resource() && Scope::split(&option.key).0 == Scope::Global);
    let mut repeated: Vec<&JobOption> = Vec::new();
    for option in later.into_iter().rev() {
        let outranks = could_abbreviate(&option.key, &license.name)
            && amount::whole_part(&option.value) >= license.count;
        // In `-l cd=4 -l card=5`, a repeated `cd` would override the user's own later request.
        let may_be_overridden = all.iter().all(|license| license.name != option.key)
            && repeated.iter().any(|short| could_abbreviate(&short.key, &option.key));
        if outranks || may_be_overridden {
            repeated.push(option);
        }
    }
    repeated
}

/// Adds one more `-v`, with each forwarded variable that the user's lists lack or whose value must
/// be merged with the site's.
pub fn forward<'p>(forwarding: &Forwarding<'p>, user_items: &[Word], decision: &mut Decision<'p>) {
    let last: BTreeMap<_, _> = user_items.iter().map(|item| (name_of(item), item)).collect();
    let mut items = Vec::new();
    for variable in &forwarding.variables {
        items.extend(match last.get(&variable.name[..]) {
            Some(own) => forwarding.merged_item(own),
            None => Some(variable.item()),
        });
    }
    if items.iter().any(|item| item.contains(&b',')) {
        let fix = "export that variable, and give -v its name alone";
        decision.conflicts.push(forwarding.conflict("a merged value would contain a comma", fix));
    } else if !items.is_empty() {
        decision.set(0, b"-v", items.join(&b','), ValueSource::Forward);
    }
    forwarding.explain("-v", &mut decision.reasons);
}
