//! Merges the site's licences and forwarded variables into a request to Grid Engine.

use std::collections::BTreeMap;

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
/// name follows it. If it is for another resource, repeating it does no harm. For the same reason a
/// licence is requested even if the job has enough of it: a later request under the short name
/// might lower it.
pub fn add_licenses<'p>(
    licenses: &[License<'p>],
    options: &JobOptions,
    decision: &mut Decision<'p>,
) {
    let count_of = |resource: &JobOption| amount::whole_part(&resource.value);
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

        let later = options.iter().rev().take_while(|option| option.key != license.name);
        let outranking = later.filter(|option| {
            option.is_resource()
                && could_abbreviate(&option.key, &license.name)
                && count_of(option) >= license.count
        });
        let mut requests: Vec<_> = outranking.map(|it| (&it.key, it.value.clone())).collect();
        requests.push((&license.name, amount));
        let mut spelled = Vec::new();
        for (name, amount) in requests.into_iter().rev() {
            spelled.push(assignment(name, &amount));
            decision.set(0, name, amount, ValueSource::Licenses);
        }
        decision.explain_license(license, requested, &spelled.join(&b','));
    }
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
        decision.conflicts.push(forwarding.conflict("a merged value would hold a comma", fix));
    } else if !items.is_empty() {
        decision.set(0, b"-v", items.join(&b','), ValueSource::Forward);
    }
    forwarding.explain("-v", &mut decision.reasons);
}
