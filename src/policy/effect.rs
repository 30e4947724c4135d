//! What a profile does to one call, as a list of texts. The log keeps it, so that `replay` can tell
//! whether another profile would do the same.

use super::verdict::Verdict;
use super::view::{View, expanded_args};
use super::world::{Creates, World};
use crate::base::bytes::{Bytes, fingerprint, lossy};
use crate::base::error::Result;
use crate::job::{Asks, Submission, Whence};
use crate::profile::{Expander, Rule, Settings};

/// The keys of a rule that change how the command runs. Their values may be secrets.
const KEYS_OF_COMMAND: [&str; 6] =
    ["target", "args_after", "forward", "libraries", "env", "remote"];

pub fn changes_command(rule: &Rule) -> bool {
    KEYS_OF_COMMAND.iter().any(|key| rule.has(key))
}

/// Sorted. It holds no value that is forwarded.
pub fn effect(verdict: &Verdict, world: &dyn World, expander: &Expander) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for rule in &verdict.layers {
        let of_key = |key: &&str| Some(format!("{key} {:08x}", rule.fingerprint(key)? as u32));
        texts.extend(KEYS_OF_COMMAND.iter().filter_map(of_key));
    }
    let Some(submission) = verdict.creates.as_ref().and_then(Creates::submission) else {
        let args = expanded_args(&verdict.settings, expander)?;
        if !args.is_empty() {
            texts.push(format!("args {:08x}", fingerprint(&args) as u32));
        }
        texts.sort();
        return Ok(texts);
    };
    let view = View::new(submission, &verdict.settings, &verdict.components, world, expander)?;
    for (index, (before, after)) in
        submission.whole_components().iter().zip(&view.components).enumerate()
    {
        let mut own = differences(before, after, submission);
        own.extend(constraints(verdict.components.get(index).unwrap_or(&verdict.settings)));
        let prefix = if index == 0 { String::new() } else { format!("component {}: ", index + 1) };
        texts.extend(own.into_iter().map(|text| prefix.clone() + &text));
    }
    let submit = &verdict.settings.submit;
    texts.extend(
        submit
            .licenses
            .iter()
            .map(|license| format!("license {}:{}", license.name.text, license.value.0)),
    );
    texts.extend(submit.license_queue.iter().map(|queue| format!("license_queue {}", queue.text)));
    texts.sort();
    Ok(texts)
}

fn differences(before: &Asks, after: &Asks, submission: &Submission) -> Vec<String> {
    let is_ours =
        |from: &Whence| matches!(from, Whence::Arguments | Whence::Set(_) | Whence::Default(_));
    let mut texts = Vec::new();
    for ask in after.iter().filter(|ask| is_ours(&ask.from)) {
        if ask.key.is_one_of(submission.vocabulary.secret_keys()) {
            texts.push(lossy(&ask.key));
        } else if before.get(&ask.key).is_none_or(|own| own.value != ask.value) {
            texts.push(lossy(&ask.spelled()));
        }
    }
    let removed = before.iter().filter(|ask| after.get(&ask.key).is_none());
    texts.extend(removed.map(|ask| format!("no {}", lossy(&ask.key))));
    texts
}

fn constraints<'s>(settings: &'s Settings) -> impl Iterator<Item = String> + 's {
    settings.submit.constraint.iter().map(|text| format!("constraint {}", text.text))
}
