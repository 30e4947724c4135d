//! Writes a decision into the command line of a PBS-like qsub.

use crate::base::bytes::{Bytes, Word, name_of};
use crate::grammar::getopt::Short;
use crate::grammar::variable_list::{self, VariableList};
use crate::grammar::{Patch, Rewrite, Spot, Writer};
use crate::job::{Decision, Forwarding, LicenseChoice};

/// What the writing must know of the call as it was read. Each spot is on the command line.
pub struct Layout {
    /// The place behind the last option in front of the script.
    pub end: usize,
    pub queue_spot: Option<Spot>,
    pub variables_spot: Option<Spot>,
    /// The list that counts, wherever it was given.
    pub variables: VariableList,
    pub resource_lists: Vec<ResourceList>,
}

/// One `-l`.
pub struct ResourceList {
    spot: Spot,
    items: Vec<Word>,
}

impl ResourceList {
    pub fn new(option: &Short) -> Self {
        Self { spot: option.spot, items: variable_list::split(option.value) }
    }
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
            self.write_variables(&decision.forwarding, &mut rewrite);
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
        for list in &self.resource_lists {
            let raise = |item: &Word| raised(item, choices).unwrap_or_else(|| item.clone());
            let items: Vec<Word> = list.items.iter().map(raise).collect();
            if items != list.items {
                rewrite.patch.replace(list.spot, items.join(&b','));
            }
        }
        let mut added = Vec::new();
        for choice in choices {
            let request = choice.granted().request();
            let mut typed = self.resource_lists.iter().flat_map(|list| &list.items);
            let is_typed = typed.any(|item| is_request_for(item, choice.rule.name));
            if !is_typed {
                added.push(request.clone());
            }
            rewrite.note_license(choice, request);
        }
        if !added.is_empty() {
            rewrite.patch.insert(self.end, [b"-l".to_vec(), added.join(&b',')]);
        }
    }

    /// A `-v` on the command line may hide the script's, so the whole list goes there.
    fn write_variables(&self, forwarding: &Forwarding, rewrite: &mut Rewrite) {
        rewrite.forwarded_by = Some("-v");
        let Some(items) = self.variables.merged(forwarding, rewrite) else { return };
        let mut last_of_each_name = Vec::new();
        for (place, item) in items.iter().enumerate() {
            if items[place + 1..].iter().all(|later| name_of(later) != name_of(item)) {
                last_of_each_name.push(item.clone());
            }
        }
        if last_of_each_name.iter().any(|item| !self.variables.items.contains(item)) {
            let list = last_of_each_name.join(&b',');
            self.set("-v", self.variables_spot, &list, &mut rewrite.patch);
        }
    }
}

/// What replaces `NAME=COUNT`, if it asks for fewer of a licence than the site does.
fn raised(item: &[u8], choices: &[LicenseChoice]) -> Option<Word> {
    let (name, count) = item.cut(b'=')?;
    let choice = choices.iter().find(|choice| choice.rule.name == name.trim_ascii())?;
    if count.trim_ascii().number::<u64>()? < choice.rule.count {
        return Some(choice.granted().request());
    }
    None
}

fn is_request_for(item: &[u8], resource: &[u8]) -> bool {
    item.cut(b'=').is_some_and(|(name, _)| name.trim_ascii() == resource)
}
