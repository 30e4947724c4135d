//! Writes a decision into a call of sbatch, srun or salloc.
//!
//! The user's words stay. What a rule needs goes behind a component's last option, where it wins.

use std::ops::RangeInclusive;

use super::client::Client;
use super::export::Export;
use super::fields;
use super::licenses::Licenses;
use super::memory;
use super::request::Request;
use crate::base::bytes::{Word, assignment};
use crate::grammar::{Patch, Rewrite, Writer};
use crate::job::{Ask, Change, Decision, Field};

/// What the writing must know of the call as it was read.
pub struct Layout<'w> {
    components: Vec<Slot<'w>>,
    /// So many components, from the first, would be handed a later one's `--prefer`.
    exposed_to_preference: usize,
    licenses: Licenses,
    export: Export,
    stale_memory_variables: Vec<Word>,
}

/// Where one component's words go.
struct Slot<'w> {
    /// The place of the first of its options on the command line.
    start: usize,
    /// Those options, up to where ours go.
    options: &'w [Word],
    /// The key of each, with the places of its words.
    typed: Vec<(Word, RangeInclusive<usize>)>,
    /// Whether only the script has this component, so that the options are the last segment's.
    is_borrowed: bool,
}

/// What is to be done to one component's options.
struct Edit<'e> {
    in_front: &'e [Word],
    behind: Vec<Word>,
    removed_keys: Vec<&'e [u8]>,
}

impl<'w> Layout<'w> {
    pub fn new(words: &'w [Word], request: &Request, licenses: Licenses, export: Export) -> Self {
        let mut components = Vec::new();
        for component in 0..request.components.len() {
            let segment = request.line.segment(component);
            let typed =
                segment.given.iter().map(|it| (fields::key_of(it.name), it.index..=it.spot.index));
            components.push(Slot {
                start: segment.words.start,
                options: &words[segment.words.start..segment.insert_at],
                typed: typed.collect(),
                is_borrowed: component >= request.line.segments.len(),
            });
        }
        // A --prefer in the script's second component is that component's alone. Once its merged
        // text is on the command line, sbatch hands it back to the first (`typed_later`).
        let mut exposed_to_preference = 0;
        let is_preference = |ask: Ask| ask.key == fields::PREFER.spelled.as_bytes();
        if request.client == Client::Sbatch && !request.typed_later().any(is_preference) {
            let prefers = |&component: &usize| request.asked(component, fields::PREFER).is_some();
            exposed_to_preference = (0..components.len()).find(prefers).unwrap_or(0);
        }
        let stale_memory_variables = memory::inherited_variables(request);
        Self { components, exposed_to_preference, licenses, export, stale_memory_variables }
    }

    /// The last segment of the command line applies to all further components of the script. So
    /// each gets a copy of it, or they would share their additions: `-n1` becomes `-n1 A : -n1 B`.
    fn apply(&self, edits: Vec<Edit>, patch: &mut Patch) {
        if edits.iter().all(|edit| edit.in_front.is_empty() && edit.behind.is_empty()) {
            return;
        }
        for (slot, edit) in self.components.iter().zip(edits) {
            let is_removed = |(key, _): &&(Word, _)| edit.removed_keys.contains(&key.as_slice());
            let removed: Vec<usize> =
                slot.typed.iter().filter(is_removed).flat_map(|(_, it)| it.clone()).collect();
            let end = slot.start + slot.options.len();
            if slot.is_borrowed {
                let kept =
                    (slot.start..).zip(slot.options).filter(|(index, _)| !removed.contains(index));
                patch.insert(end, [":"]);
                patch.insert(end, edit.in_front.iter().chain(kept.map(|(_, word)| word)).cloned());
            } else {
                patch.insert(slot.start, edit.in_front.to_vec());
                patch.remove(removed);
            }
            patch.insert(end, edit.behind);
        }
    }
}

impl Writer for Layout<'_> {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let mut rewrite = Rewrite::default();
        let mut additions = vec![Vec::new(); self.components.len()];
        for choice in &decision.constraints {
            let option =
                if choice.field == Field::Preference { fields::PREFER } else { fields::CONSTRAINT };
            let words = &mut additions[choice.component];
            rewrite.note_choice(option.name(), choice);
            if choice.changes_request() {
                words.push(option.with(&choice.result));
            }
            // To prefer its own constraint changes nothing, and keeps the later preference out.
            if choice.field == Field::Constraint && choice.component < self.exposed_to_preference {
                words.push(fields::PREFER.with(&choice.result));
            }
        }
        if let Some(list) = self.licenses.write(&decision.licenses, &mut rewrite) {
            additions[0].push(fields::LICENSES.with(&list));
        }
        for (changes, words) in decision.changes.iter().zip(&mut additions) {
            for Change { key, value } in changes {
                words.extend(value.as_ref().map(|value| match value.as_slice() {
                    [] => key.clone(),
                    value => assignment(key, value),
                }));
            }
        }
        if memory::has_default(decision) {
            rewrite.unset.clone_from(&self.stale_memory_variables);
        }
        if !decision.forwarding.is_empty() {
            self.export.write(&decision.forwarding, &mut additions, &mut rewrite);
        }
        let edit = |(component, behind)| {
            let changes: &[Change] = decision.changes.get(component).map_or(&[], Vec::as_slice);
            let removed = changes.iter().filter(|change| change.value.is_none());
            let in_front = decision.args.get(component).map_or(&[][..], Vec::as_slice);
            Edit { in_front, behind, removed_keys: removed.map(|change| &change.key[..]).collect() }
        };
        self.apply(additions.into_iter().enumerate().map(edit).collect(), &mut rewrite.patch);
        rewrite
    }
}

#[cfg(test)]
mod tests {
    use super::Client::{Sbatch, Srun};
    use super::*;
    use crate::base::source::somewhere;
    use crate::grammar::testing::{forward_v, forward_v_by_value, two_licenses, written};
    use crate::job::{Choice, Job};

    /// The decision that the constraint and any preference of component N become `cN`.
    fn numbered_constraints(job: &Job) -> Decision<'static> {
        let mut decision = Decision::default();
        for (component, fields) in job.components.iter().enumerate() {
            for field in [Field::Constraint, Field::Preference] {
                let (user, result) = (fields.get(field).cloned(), format!("c{component}").into());
                if field == Field::Constraint || user.is_some() {
                    let (at, site) = (somewhere(), Word::new());
                    decision.constraints.push(Choice { component, field, at, site, user, result });
                }
            }
        }
        decision
    }

    #[test]
    fn each_component_gets_its_own_words() {
        let two = "#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -n2";
        let later_preference = "#SBATCH -C c0\n#SBATCH hetjob\n#SBATCH -C c1 --prefer p";
        let cases = [
            (Sbatch, "-C a job -x", "", "-C a --constraint=c0 job -x"),
            (Sbatch, "-C c0 job", "", "-C c0 job"),
            (Sbatch, "-H -- job", "", "-H --constraint=c0 -- job"),
            (Sbatch, "-H job", two, "-H --constraint=c0 : -H --constraint=c1 job"),
            (Sbatch, "job", later_preference, "--prefer=c0 : --prefer=c1 job"),
            (Srun, "one -n1 : -n2 two", "", "--constraint=c0 one -n1 : -n2 --constraint=c1 two"),
            (Srun, "-n1 --plugin", "", "-n1 --constraint=c0 --plugin"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(&client, line, script, numbered_constraints), expected);
        }
    }

    #[test]
    fn other_licences_and_larger_counts_stay() {
        let cases = [
            ("other", "other,clc:2"),
            ("clc;other:3", "other:3,clc:2"),
            ("clc:0", "clc:2"),
            ("clc:5", ""),
            ("clc=3", ""),
            ("clc,clc", ""),
            ("clc:2|clc:3", ""),
            ("other|clc", "clc:2"),
            ("clc:2|other", "clc:2"),
            ("clcx:9,clc@db:9", "clcx:9,clc@db:9,clc:2"),
            ("clc:-1", "clc:-1,clc:2"),
        ];
        for (user, merged) in cases {
            let added = if merged.is_empty() { "".into() } else { format!(" --licenses={merged}") };
            let result = written(&Srun, &format!("-L '{user}'"), "", two_licenses);
            assert_eq!(result, format!("-L {user}{added}"));
        }
        assert_eq!(written(&Srun, "app", "", two_licenses), "--licenses=clc:2 app");
        assert_eq!(written(&Srun, "-L 'clc:3|other'", "", two_licenses), "conflict");
    }

    #[test]
    fn the_total_is_the_larger_one_and_a_second_merge_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(4);
        let total = |line: &str, name: &str| -> u64 {
            let items = line.rsplit("--licenses=").next().unwrap().split(',');
            let counts = items.filter_map(|item| item.strip_prefix(name)?.strip_prefix(':'));
            counts.map(|count| count.parse::<u64>().unwrap()).sum()
        };
        for _ in 0..500 {
            let items = (0..random.usize(..5))
                .map(|_| format!("{}:{}", ["clc", "other"][random.usize(..2)], random.u8(..3)));
            let user = format!("--licenses={}", items.collect::<Vec<_>>().join(","));
            let once = written(&Srun, &user, "", two_licenses);
            assert_eq!(total(&once, "clc"), total(&user, "clc").max(2), "{user}");
            assert_eq!(total(&once, "other"), total(&user, "other"), "{user}");
            assert_eq!(written(&Srun, &once, "", two_licenses), once);
        }
    }

    #[test]
    fn a_forwarded_variable_joins_the_users_list() {
        let cases = [
            (Sbatch, "job", "", "job"),
            (Sbatch, "--export=ALL job", "", "--export=ALL job"),
            (Sbatch, "job", "#SBATCH --export=NONE", "--export=V job"),
            (Sbatch, "SBATCH_EXPORT=A,V=x job", "", "--export=A,V=site:x job"),
            (Sbatch, "--export=NIL job", "", "conflict"),
            (Sbatch, "--export-file=f job", "", "conflict"),
            (Srun, "--export=A,NONE,B app", "", "--export=A,NONE,B --export=A,V app"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(&client, line, script, forward_v), expected, "{line}");
        }
        for (line, list) in
            [("", "ALL,V=site"), ("--export=V", "V=site"), ("--export=ALL,V=x", "ALL,V=site:x")]
        {
            let found = written(&Srun, &format!("{line} app"), "", forward_v_by_value);
            assert_eq!(found, format!("{line} --export={list} app").trim_start());
        }
    }
}
