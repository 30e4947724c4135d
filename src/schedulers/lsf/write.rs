//! Writes a decision into bsub's command line. An option there hides the script's of that name, so
//! the script's is repeated with it.

use super::rusage;
use crate::base::bytes::{Word, assignment, show};
use crate::base::error::Error;
use crate::grammar::variable_list::VariableList;
use crate::grammar::{Rewrite, Spot, Writer};
use crate::job::{Change, Decision, Forwarding, LicenseChoice, Whence};

/// What the writing must know of the call as it was read.
pub struct Layout {
    /// The place behind the last option.
    pub end: usize,
    /// Each option's name, with the place of its value.
    pub typed: Vec<(Word, Spot)>,
    /// Every `-R` that counts. All are typed, or none is.
    pub requirements: Vec<Winning>,
    /// The `-env` that counts, and its items.
    pub env: Option<(Winning, VariableList)>,
}

/// The value of an option that counts.
pub struct Winning {
    pub value: Word,
    /// `None` for a directive's.
    pub typed_at: Option<Spot>,
}

impl Winning {
    pub fn from(&self) -> Whence {
        if self.typed_at.is_some() { Whence::CommandLine } else { Whence::Elsewhere("a directive") }
    }
}

impl Writer for Layout {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let mut rewrite = Rewrite { forwarded_by: Some("-env"), ..Rewrite::default() };
        let mut resources = Vec::new();
        for Change { key, value } in decision.first_changes() {
            let typed_at = self.typed.iter().rfind(|(name, _)| name == key).map(|&(_, spot)| spot);
            match value {
                Some(value) if !key.starts_with(b"-") => resources.push((key, value)),
                Some(flag) if flag.is_empty() => rewrite.patch.insert(self.end, [key.clone()]),
                Some(value) => self.set(key, typed_at, value.clone(), &mut rewrite),
                None => {}
            }
        }
        if !(resources.is_empty() && decision.licenses.is_empty()) {
            self.write_requirements(&resources, decision, &mut rewrite);
        }
        if !decision.forwarding.is_empty() {
            self.write_variables(&decision.forwarding, &mut rewrite);
        }
        rewrite
    }
}

impl Layout {
    fn write_requirements<'p>(
        &self,
        values: &[(&Word, &Word)],
        decision: &Decision<'p>,
        rewrite: &mut Rewrite<'p>,
    ) {
        let before: Vec<Word> = self.requirements.iter().map(|it| it.value.clone()).collect();
        // bsub rejects this in its own words.
        if before.iter().any(|requirement| rusage::is_unclosed(requirement)) {
            return;
        }
        if let Some(compound) = before.iter().find(|requirement| rusage::is_compound(requirement)) {
            let licenses =
                decision.licenses.iter().map(|choice| (choice.rule.request(), choice.rule.at));
            let of_values = decision
                .values
                .iter()
                .map(|choice| &choice.rule)
                .filter(|rule| !rule.spelled.key.starts_with(b"-"));
            let mut site =
                licenses.chain(of_values.map(|rule| (rule.key.to_string().into(), rule.at)));
            let Some((request, at)) = site.next() else { return };
            let cause = format!(
                "your -R '{}' has alternatives or parts, and the site's {} cannot be added to them",
                show(compound),
                show(&request)
            );
            rewrite.conflicts.push(Error::new(cause).at(at).fix("ask for one of them"));
            return;
        }

        let mut after = before.clone();
        for (resource, value) in values {
            rusage::set(&mut after, resource, value);
        }
        let granted: Vec<_> = decision.licenses.iter().map(LicenseChoice::granted).collect();
        rusage::raise(&mut after, &granted);
        for choice in &decision.licenses {
            rewrite.note_license(choice, assignment(choice.rule.name, &choice.amount()));
        }
        if after == before {
            return;
        }
        for (place, requirement) in after.into_iter().enumerate() {
            let typed_at = self.requirements.get(place).and_then(|it| it.typed_at);
            self.set(b"-R", typed_at, requirement, rewrite);
        }
    }

    /// Without `-env` the job gets every variable. With it, `none` and `~NAME` keep some out.
    fn write_variables(&self, forwarding: &Forwarding, rewrite: &mut Rewrite) {
        let all = (Winning { value: "all".into(), typed_at: None }, VariableList::all("all"));
        let (given, list) = self.env.as_ref().unwrap_or(&all);
        let keeps_out = |item: &[u8]| {
            item.eq_ignore_ascii_case(b"none")
                || item.strip_prefix(b"~").is_some_and(|name| forwarding.contains(name))
        };
        let mut items = list.items.clone();
        items.retain(|item| !keeps_out(item.trim_ascii()));
        let list = VariableList { items, has_all: list.has_all };
        if let Some(items) = list.merged(forwarding, rewrite)
            && items.join(&b',') != given.value
        {
            self.set(b"-env", given.typed_at, items.join(&b','), rewrite);
        }
    }

    fn set(&self, option: &[u8], typed_at: Option<Spot>, value: Word, rewrite: &mut Rewrite) {
        match typed_at {
            Some(spot) => rewrite.patch.replace(spot, value),
            None => rewrite.patch.insert(self.end, [option.into(), value]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::read::Bsub;
    use crate::grammar::testing::{forward_v, forward_v_by_value, two_licenses, written};

    #[test]
    fn the_licence_joins_the_requirements_that_count() {
        let cases = [
            ("job", "", "-R rusage[clc=2] job"),
            ("-R span[hosts=1] job", "", "-R span[hosts=1] rusage[clc=2] job"),
            ("-R rusage[mem=9] -R big job", "", "-R rusage[mem=9:clc=2] -R big job"),
            ("-R rusage[mem=9:duration=5] job", "", "-R rusage[mem=9:duration=5,clc=2] job"),
            ("-R rusage[clc=1/job] job", "", "-R rusage[clc=2/job] job"),
            ("-Zs job", "#BSUB -R big", "-Zs -R big rusage[clc=2] job"),
            ("-Zs job", "#BSUB -R rusage[clc=5]", "-Zs job"),
            ("-R rusage[mem=9 job", "", "-R rusage[mem=9 job"),
            ("-R 'rusage[a=1||b=1]' job", "", "conflict"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Bsub, line, script, two_licenses), expected);
        }
    }

    #[test]
    fn nothing_keeps_a_forwarded_variable_out() {
        let cases = [
            ("job", "", "job"),
            ("-env none job", "", "-env V job"),
            ("-env all,~V,~A job", "", "-env all,~A job"),
            ("-Zs job", "#BSUB -env V=x", "-Zs -env V=site:x job"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(written(&Bsub, line, script, forward_v), expected);
        }
        assert_eq!(written(&Bsub, "job", "", forward_v_by_value), "-env all,V=site job");
    }
}
