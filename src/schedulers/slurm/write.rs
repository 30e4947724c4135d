//! Spells changes on the command line of sbatch, srun or salloc.
//!
//! The user's words stay unless an option must be removed. A new value goes after the component's
//! last option, where it overrides the others.

use std::rc::Rc;

use super::{mail, options};
use crate::base::bytes::{Word, assignment};
use crate::job::{Change, JobOption, Request, Segment, ValueSource};

pub fn write(changes: &[Vec<Change>], request: &mut Request) {
    request.separate_components();
    for (segment, changes) in request.segments.iter_mut().zip(changes) {
        // The order means nothing to Slurm. It only keeps command lines and logs comparable.
        let is_merged =
            |it: &&Change| matches!(it.source, ValueSource::Constraint | ValueSource::Licenses);
        let others = changes.iter().filter(|it| !is_merged(it));
        for Change { key, value, .. } in changes.iter().filter(is_merged).chain(others) {
            // A second --mail-type would add to the first.
            if value.is_none() || key == mail::KEY {
                remove(key, segment);
            }
            if let Some(value) = value {
                segment.push(key, value, long_option(key, value));
            }
        }
    }
}

fn long_option(key: &[u8], value: &[u8]) -> Vec<Word> {
    let is_flag = value.is_empty() && !options::needs_value(key);
    vec![if is_flag { key.to_vec() } else { assignment(key, value) }]
}

/// Removes an option. If it shares a word with others, as in `-Hc4`, they get words of their own.
fn remove(key: &[u8], segment: &mut Segment) {
    for bundle in segment.options.split_inclusive_mut(|option| !option.words.is_empty()) {
        if bundle.iter().any(|option| option.key == key) {
            for option in bundle.iter_mut().map(Rc::<JobOption>::make_mut) {
                option.words = long_option(&option.key, &option.value);
            }
        }
    }
    segment.options.retain(|option| option.key != key);
}

#[cfg(test)]
mod tests {
    use super::super::job_constraint;
    use super::super::options::Client::{Sbatch, Srun};
    use super::*;
    use crate::grammar::testing::{forward_v, forward_v_by_value, two_licenses, written};
    use crate::job::{Decision, Job};
    use crate::profile::Text;

    /// Gives component N the site's constraint `cN`.
    fn numbered_constraints(job: &Job, decision: &mut Decision<'static>) {
        let (first, second) = ([Text::from("c0")], [Text::from("c1")]);
        job_constraint::add_to_job(job, &[&first, &second], decision).unwrap();
    }

    #[test]
    fn each_component_gets_its_own_words() {
        let two = "#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -n2";
        let later_preference = "#SBATCH -C c0\n#SBATCH hetjob\n#SBATCH -C c1 --prefer p";
        let cases = [
            (&Sbatch, "-C a job -x", "", "-C a --constraint=a&c0 job -x"),
            (&Sbatch, "-C c0 job", "", "-C c0 job"),
            (&Sbatch, "-H -- job", "", "-H --constraint=c0 -- job"),
            (&Sbatch, "-H job", two, "-H --constraint=c0 : -H --constraint=c1 job"),
            (&Sbatch, "job", later_preference, "--prefer=c0 : --prefer=p&c1 job"),
            (&Srun, "one -n1 : -n2 two", "", "--constraint=c0 one -n1 : -n2 --constraint=c1 two"),
            (&Srun, "-n1 --plugin", "", "-n1 --constraint=c0 --plugin"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(client, line, script, numbered_constraints), expected);
        }
    }

    #[test]
    fn the_other_options_of_a_bundle_survive_a_removal() {
        let without = |key: &'static str| {
            move |_: &Job, decision: &mut Decision| {
                let source = ValueSource::SiteArgs;
                decision.changes[0].push(Change { key: key.into(), value: None, source });
            }
        };
        assert_eq!(written(&Srun, "-Hc 4 -On1 x", "", without("--cpus-per-task")), "--hold -On1 x");
        assert_eq!(written(&Srun, "-sn4 x", "", without("--oversubscribe")), "--ntasks=4 x");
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
            (&Sbatch, "job", "", "job"),
            (&Sbatch, "--export=ALL job", "", "--export=ALL job"),
            (&Sbatch, "job", "#SBATCH --export=NONE", "--export=V job"),
            (&Sbatch, "SBATCH_EXPORT=A,V=x job", "", "--export=A,V=site:x job"),
            (&Sbatch, "--export=NIL job", "", "conflict"),
            (&Sbatch, "--export-file=f job", "", "conflict"),
            (&Srun, "--export=A,NONE,B app", "", "--export=A,NONE,B --export=A,V app"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(written(client, line, script, forward_v), expected, "{line}");
        }
        for (line, list) in
            [("", "ALL,V=site"), ("--export=V", "V=site"), ("--export=ALL,V=x", "ALL,V=site:x")]
        {
            let found = written(&Srun, &format!("{line} app"), "", forward_v_by_value);
            assert_eq!(found, format!("{line} --export={list} app").trim_start());
        }
    }
}
