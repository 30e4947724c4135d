//! `submit.constraint` on each component of a job, and on a step.

use super::constraint::{Merged, SiteConstraint};
use super::request::{Asked, Request};
use super::{Additions, Client, expression, option};
use crate::base::bytes::{Word, show};
use crate::base::error::{Error, Result};
use crate::launchers::Launch;

pub(super) fn add<'a>(
    site: &SiteConstraint<'a>,
    request: &Request,
    launch: &mut Launch<'a, '_>,
    additions: &mut Additions,
) -> Result<()> {
    let first_preferring = (0..request.components())
        .find(|&component| request.asked(component, "prefer", &launch.env).is_some());
    for (component, words) in additions.iter_mut().enumerate() {
        let asked = request.asked(component, "constraint", &launch.env);
        let constraint = merge("constraint", asked, site, launch, words)?;
        // --prefer replaces the constraint whenever it can be met, as an empty one always can.
        let preferred = request.asked(component, "prefer", &launch.env);
        if preferred.is_some() {
            merge("prefer", preferred, site, launch, words)?;
        } else if request.client == Client::Sbatch
            && !request.is_typed_later("prefer")
            && first_preferring.is_some_and(|first| component < first)
        {
            // A later component's would come here, once it has been put on the command line.
            words.push(option("prefer", &constraint));
        }
    }
    Ok(())
}

/// Adds the merged option unless it is the user's own, and returns its value.
fn merge<'a>(
    name: &str,
    asked: Option<Asked>,
    site: &SiteConstraint<'a>,
    launch: &mut Launch<'a, '_>,
    words: &mut Vec<Word>,
) -> Result<Word> {
    let user = asked.as_ref().map_or(&b""[..], |asked| &asked.value);
    let result = match site.merge(user) {
        Merged::Text(text) => text,
        Merged::Invalid => user.to_vec(),
        Merged::Conflict(why) => {
            let from = asked.as_ref().map(|asked| asked.from.to_string()).unwrap_or_default();
            let cause = format!(
                "your --{name} '{}' (from {from}) and the site's '{}' cannot both hold: {why}",
                show(user),
                show(site.text)
            );
            launch.conflict(
                Error::new(cause).at(site.at).fix("ask for plain features, joined by & and |"),
            )?;
            user.to_vec()
        }
    };
    launch.note(site.at, name, Asked::described(&asked), site.text, &result);
    words.extend((result != user).then(|| option(name, &result)));
    Ok(result)
}

/// A step's `-C` must be one feature or its job's very text, which has been through the merge.
pub(super) fn repeat_for_step(
    request: &Request,
    launch: &mut Launch,
    additions: &mut Additions,
) -> Result<()> {
    for (component, words) in additions.iter_mut().enumerate() {
        let asked = request.asked(component, "constraint", &launch.env);
        let Some(user) = asked
            .as_ref()
            .map(|asked| &asked.value)
            .filter(|user| !launch.is_bypassed && expression::is_expression(user))
        else {
            continue;
        };
        let rule = launch.profile.settings(b"sbatch").submit.constraint.or(launch
            .settings
            .submit
            .constraint
            .clone());
        let Some(rule) = rule else { continue };
        if let Merged::Text(result) = SiteConstraint::new(&rule)?.merge(user) {
            launch.note(rule.at, "constraint", Asked::described(&asked), rule.bytes(), &result);
            words.extend((result != *user).then(|| option("constraint", &result)));
        }
    }
    Ok(())
}
