//! Writes a decision into the command line of a PBS-like qsub.

use super::resources::{self, Resources};
use super::variables::Variables;
use crate::base::bytes::{Word, assignment};
use crate::grammar::{Patch, Rewrite, Spot, Writer};
use crate::job::{Decision, License, LicenseChoice};

/// What the writing must know of the call as it was read. Each spot is on the command line.
pub struct Layout {
    /// The place behind the last option in front of the script.
    pub end: usize,
    pub queue_spot: Option<Spot>,
    pub variables_spot: Option<Spot>,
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
                self.set("-q", self.queue_spot, &queue.result, &mut rewrite.patch);
            }
        }
        if !decision.licenses.is_empty() {
            self.write_licenses(&decision.licenses, &mut rewrite);
        }
        if !decision.forwarding.is_empty() {
            rewrite.forwarded_by = Some("-v");
            // A `-v` on the command line hides the script's, so the whole list goes there.
            if let Some(list) = self.variables.merged(&decision.forwarding, &mut rewrite)
                && list != self.variables.text
            {
                self.set("-v", self.variables_spot, &list, &mut rewrite.patch);
            }
        }
        rewrite
    }
}

impl Layout {
    /// Replaces the value of the command line's last such option, or adds one.
    fn set(&self, option: &str, typed: Option<Spot>, value: &[u8], patch: &mut Patch) {
        match typed {
            Some(spot) => patch.replace(spot, value),
            None => patch.insert(self.end, [option.as_bytes(), value]),
        }
    }

    /// A smaller count on the command line is raised where it stands, so that no order matters.
    fn write_licenses<'p>(&self, choices: &[LicenseChoice<'p>], rewrite: &mut Rewrite<'p>) {
        let granted: Vec<License> = choices.iter().map(LicenseChoice::granted).collect();
        for (spot, list) in self.resources.raised_lists(&granted) {
            rewrite.patch.replace(spot, list);
        }
        let mut added: Vec<Word> = Vec::new();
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
