//! Writes a decision behind the user's options, where it wins: of two requests for a resource or a
//! variable the last counts (libs/sgeobj/sge_centry.c, `centry_list_remove_duplicates`).

use std::collections::{BTreeMap, BTreeSet};

use super::request::{HardRequest, Request};
use super::{amount, options};
use crate::base::bytes::{Bytes, Word, assignment, name_of};
use crate::grammar::{Patch, Rewrite, Writer};
use crate::job::{Change, Decision, Forwarding, LicenseChoice};

/// What the writing must know of the call as it was read.
pub struct Layout<'w> {
    /// The command line up to its operand.
    pub options: &'w [Word],
    pub request: Request,
    /// A login session takes no variables.
    pub is_login: bool,
}

impl Writer for Layout<'_> {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let mut rewrite = Rewrite::default();
        let end = self.options.len();
        self.write_changes(decision.first_changes(), &mut rewrite.patch);
        if !self.is_login {
            let items = variable_items(&self.request, &decision.forwarding);
            if items.iter().any(|item| item.contains(&b',')) {
                let why = "a merged value would hold a comma";
                let fix = "export that variable, and give -v its name alone";
                rewrite.cannot_forward(&decision.forwarding, why, fix);
            } else {
                rewrite.patch.insert(end, variable_words(&items));
            }
            rewrite.forwarded_by = Some("-v");
        }
        for choice in &decision.licenses {
            rewrite.note_license(choice, requests_for(choice, &self.request).join(&b','));
        }
        // Even a count that suffices is repeated: a later request under a short name may lower it.
        let words = license_words(&decision.licenses, &self.request);
        if !self.options.ends_with(&words) {
            rewrite.patch.insert(end, words);
        }
        rewrite
    }
}

impl Layout<'_> {
    /// A typed option of the same name goes: a second -q would add to it, and of others qsub warns.
    fn write_changes(&self, changes: &[Change], patch: &mut Patch) {
        let (mut index, mut is_soft) = (0, false);
        while let Some(Ok(option)) =
            self.options.get(index..).filter(|rest| !rest.is_empty()).map(options::first)
        {
            is_soft = option[0] == b"-soft" || is_soft && !option[0].is_one_of("-hard -clear");
            let is_wish = is_soft && option[0] == b"-q";
            if !is_wish && changes.iter().any(|change| change.key == option[0]) {
                patch.remove(index..index + option.len());
            }
            index += option.len();
        }
        if is_soft && !changes.is_empty() {
            patch.insert(index, ["-hard"]);
        }
        for Change { key, value } in changes {
            let value = value.as_deref().unwrap_or_default();
            match options::value_count(key) {
                None => patch.insert(index, [b"-l".to_vec(), assignment(key, value)]),
                Some(1) => patch.insert(index, [key, value]),
                Some(_) => patch.insert(index, [&key[..]].into_iter().chain(value.words())),
            }
        }
    }
}

/// An item for each forwarded variable, but those that the user's `-v` has as they should be.
pub fn variable_items(request: &Request, forwarding: &Forwarding) -> Vec<Word> {
    let last: BTreeMap<_, _> = request.variables.iter().map(|item| (name_of(item), item)).collect();
    let mut items = Vec::new();
    for variable in &forwarding.variables {
        let item = match last.get(variable.name) {
            Some(own) => forwarding.merged_item(own),
            None => Some(variable.item()),
        };
        items.extend(item);
    }
    items
}

pub fn variable_words(items: &[Word]) -> Vec<Word> {
    if items.is_empty() { Vec::new() } else { vec![b"-v".to_vec(), items.join(&b',')] }
}

pub fn license_words(choices: &[LicenseChoice], request: &Request) -> Vec<Word> {
    if choices.is_empty() {
        return Vec::new();
    }
    let requests: Vec<_> =
        choices.iter().flat_map(|choice| requests_for(choice, request)).collect();
    vec![b"-hard".to_vec(), b"-l".to_vec(), requests.join(&b',')]
}

/// The request under the licence's full name, and behind it those that may outrank it.
///
/// Only the server knows a resource's short name. `-l cgw=5` may well mean five of clcgridworker,
/// which `clcgridworker=1` behind it would undo. So a later request that suffices is repeated,
/// under any name that could be the short one. If it is another resource's, that does no harm.
fn requests_for(choice: &LicenseChoice, request: &Request) -> Vec<Word> {
    let rule = choice.rule;
    let later = request.resources.iter().rev().take_while(|resource| resource.name != rule.name);
    let (mut requests, mut seen) = (Vec::new(), BTreeSet::new());
    for HardRequest { name, asked } in later.filter(|it| could_abbreviate(&it.name, rule.name)) {
        let is_last_of_its_name = seen.insert(name);
        if is_last_of_its_name && amount::whole_part(&asked.value) >= rule.count {
            requests.push(assignment(name, &asked.value));
        }
    }
    requests.push(assignment(rule.name, &choice.amount()));
    requests.reverse();
    requests
}

/// Whether the letters of `short` stand in `name`, in their order.
pub fn could_abbreviate(short: &[u8], name: &[u8]) -> bool {
    let mut letters = name.iter();
    !short.is_empty() && short.iter().all(|letter| letters.any(|found| found == letter))
}

#[cfg(test)]
mod tests {
    use super::super::read::Client::{Batch, Interactive};
    use crate::grammar::testing::{forward_v, two_licenses, written};

    #[test]
    fn the_licence_goes_behind_the_users_options() {
        let cases = [
            ("-soft job -l x", "", "-soft -hard -l clc=2 job -l x"),
            ("job", "#$ -l clc=5", "-hard -l clc=5 job"),
            ("-hard -l clc=2 job", "", "-hard -l clc=2 job"),
            ("-l cc=5,mem=9 job", "", "-l cc=5,mem=9 -hard -l clc=2,cc=5 job"),
            ("-l cc=5,cc=1 job", "", "-l cc=5,cc=1 -hard -l clc=2 job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Batch, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn a_forwarded_variable_gets_a_v_of_its_own() {
        let cases = [
            (Batch, "-v A job", "", "-v A -v V job"),
            (Batch, "-v V job", "", "-v V job"),
            (Batch, "job", "#$ -v V=x", "-v V=site:x job"),
            (Batch, "-v \"V='x,y'\" job", "", "conflict"),
            (Interactive, "app", "", "-v V app"),
            (Interactive, "-now n", "", "-now n"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(&client, line, script, forward_v), expected);
        }
    }
}
