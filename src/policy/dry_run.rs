//! Describes what a rule with `dry_run` would have done.

use crate::base::bytes::show;
use crate::base::source::LAST_FILE_LAYER;
use crate::profile::{ComputedValues, EntryValue, Rule, RuleHead, Settings};

/// Returns each effect of a rule that does not refuse, as the rest of "the rule would ...".
/// `warning` is the text of its `warn`.
#[cold]
pub fn effects(
    rule: &Rule,
    head: &RuleHead,
    computed: &ComputedValues,
    warning: Option<&str>,
) -> Vec<String> {
    let (mut own, layer) = (Settings::default(), LAST_FILE_LAYER + 1);
    own.add_rule(rule, layer);
    own.fill_in(computed, layer);
    let mut effects = Vec::new();
    for (entries, verb) in [(&own.submit.set, "set"), (&own.submit.defaults, "give the default")] {
        for entry in entries {
            let value = match &entry.value {
                EntryValue::Text(text) => show(text.bytes()).to_string(),
                EntryValue::Switch(is_on) => is_on.to_string(),
                EntryValue::Computed { value: Some(value), .. } => show(value).to_string(),
                EntryValue::Computed { value: None, .. } => continue,
            };
            effects.push(format!("{verb} {} = {value}", entry.key));
        }
    }
    let submit = &own.submit;
    effects.extend(submit.constraint.iter().map(|it| format!("add the constraint {}", it.text)));
    effects.extend(submit.licenses.iter().map(|it| format!("add the licence {}", it.name.text)));
    effects.extend(submit.license_queue.iter().map(|it| format!("require the queue {}", it.text)));
    let others = rule.setting_keys().filter(|&key| key != "submit");
    effects.extend(others.map(|key| format!("apply its `{key}`")));
    effects.extend(head.hook.iter().map(|it| format!("run the hook {}", it.value.words()[0].text)));
    effects.extend(head.stop.then(|| "skip the later rules".into()));
    effects.extend(warning.map(|text| format!("warn: {text}")));
    effects
}
