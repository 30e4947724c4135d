//! Writes a decision into the command line of a PBS-like qsub.

use std::collections::BTreeMap;

use super::resources::{self, Resources};
use super::variables::Variables;
use crate::base::bytes::{Word, assignment};
use crate::grammar::{Patch, Rewrite, Spot, Writer};
use crate::job::{Change, Decision, LicenseChoice};

/// What the writing must know of the call as it was read. Each spot is on the command line.
pub struct Layout {
    /// The place behind the last option in front of the script.
    pub end: usize,
    /// The letter of each option, with the place of its value.
    pub typed: Vec<(u8, Spot)>,
    /// The list that counts, wherever it was given.
    pub variables: Variables,
    pub resources: Resources,
}

impl Writer for Layout {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let mut rewrite = Rewrite::default();
        if let Some(queue) = &decision.queue {
            rewrite.note_choice("license_queue", queue);
            if queue.changes_request() {
                self.set(b"-q", &queue.result, &mut rewrite.patch);
            }
        }
        let mut resources = Vec::new();
        for Change { key, value } in decision.first_changes() {
            match value {
                Some(value) if key.starts_with(b"-") => self.set(key, value, &mut rewrite.patch),
                Some(value) => resources.push((key.as_slice(), value)),
                None => {}
            }
        }
        self.write_resources(&resources, &decision.licenses, &mut rewrite);
        if !decision.forwarding.is_empty() {
            rewrite.forwarded_by = Some("-v");
            // A `-v` on the command line hides the script's, so the whole list goes there.
            if let Some(list) = self.variables.merged(&decision.forwarding, &mut rewrite)
                && list != self.variables.text
            {
                self.set(b"-v", &list, &mut rewrite.patch);
            }
        }
        rewrite
    }
}

impl Layout {
    /// Replaces the value of the command line's last such option, or adds one.
    fn set(&self, option: &[u8], value: &[u8], patch: &mut Patch) {
        match self.typed.iter().rfind(|(letter, _)| option[1..] == [*letter]) {
            // A second -W adds to the first.
            Some(&(_, spot)) if option != b"-W" => patch.replace(spot, value),
            _ if value.is_empty() => patch.insert(self.end, [option]),
            _ => patch.insert(self.end, [option, value]),
        }
    }

    /// A value on the command line is changed where it stands, so that no order matters.
    fn write_resources<'p>(
        &self,
        values: &[(&[u8], &Word)],
        choices: &[LicenseChoice<'p>],
        rewrite: &mut Rewrite<'p>,
    ) {
        let counts: BTreeMap<Word, u64> =
            choices.iter().map(|it| (self.resources.key(it.rule.name), it.count)).collect();
        let new_value = |key: &[u8], own: &[u8]| {
            let raised = counts.get(key).filter(|&&count| resources::is_below(own, count));
            let raised = raised.map(|count| count.to_string().into_bytes());
            raised.or(values.iter().find(|(name, _)| *name == key).map(|(_, value)| value.to_vec()))
        };
        for (spot, list) in self.resources.edited_lists(new_value) {
            rewrite.patch.replace(spot, list);
        }
        let mut added: Vec<Word> = Vec::new();
        for (key, value) in values {
            added.extend(
                self.resources.names_to_add(key).iter().map(|name| assignment(name, value)),
            );
        }
        for choice in choices {
            let amount = match &choice.user {
                // The server says what is wrong with it, in its own words.
                Some(user) if resources::amount(&user.value).is_none() => user.value.clone(),
                _ => {
                    let names = self.resources.names_to_add(choice.rule.name);
                    added.extend(names.iter().map(|name| assignment(name, &choice.amount())));
                    choice.amount()
                }
            };
            rewrite.note_license(choice, assignment(choice.rule.name, &amount));
        }
        if !added.is_empty() {
            rewrite.patch.insert(self.end, [b"-l".to_vec(), added.join(&b',')]);
        }
    }
}
