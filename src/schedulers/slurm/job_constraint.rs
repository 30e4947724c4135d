//! Adds the site's constraint to each component of a job, and to a step that repeats its job's
//! constraint.

use super::constraint::{self, MergeResult, SiteConstraint};
use super::expression;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::family::AskClient;
use crate::job::{Decision, Job, JobOption, ValueSource};
use crate::profile::Text;

const CONSTRAINT: &str = "--constraint";
/// The features of this option replace the constraint whenever they are available, so they must
/// include the site's.
const PREFER: &str = "--prefer";

/// Decides the changes for a job. `site_texts` has the site's constraints for each component.
pub fn add_to_job<'p>(
    job: &Job,
    site_texts: &[&[Text<'p>]],
    decision: &mut Decision<'p>,
) -> Result<()> {
    let sharing_count = count_sharing_preference(job);
    let all_have_constraint =
        site_texts[..sharing_count].iter().all(|site_texts| !site_texts.is_empty());
    for (component, (options, &site_texts)) in job.own.iter().zip(site_texts).enumerate() {
        if site_texts.is_empty() {
            continue;
        }
        let site = SiteConstraint::of_layers(site_texts)?;
        for key in [CONSTRAINT, PREFER] {
            let user = options.get(key);
            if key == PREFER && user.is_none() {
                continue;
            }
            let own = user.map_or(&b""[..], |user| &user.value);
            let result = match site.merge(own) {
                MergeResult::Text(merged)
                    if key == PREFER && !all_have_constraint && merged != own =>
                {
                    let why = "sbatch would give the merged preference to the first component too";
                    decision.conflicts.push(conflict(&site, site_texts, user, why));
                    own.to_vec()
                }
                MergeResult::Text(merged) => merged,
                // Slurm will say what is wrong with the user's text.
                MergeResult::Invalid => own.to_vec(),
                MergeResult::Conflict(why) => {
                    decision.conflicts.push(conflict(&site, site_texts, user, why));
                    own.to_vec()
                }
            };
            let at = site_texts[site_texts.len() - 1].at;
            record(component, key, user, (site.text(), at), &result, decision);
            // A component that would share a later preference gets its own constraint as its
            // preference. That selects the same nodes, and stops the component from taking the
            // later preference.
            if component < sharing_count && all_have_constraint {
                decision.set(component, PREFER.as_bytes(), result, ValueSource::Constraint);
            }
        }
    }
    Ok(())
}

/// Returns how many components, from the first, would wrongly get a later component's preference.
///
/// A `--prefer` in the script's second component is that component's alone. But once its merged
/// text stands on the command line, sbatch gives it to the first component as well.
fn count_sharing_preference(job: &Job) -> usize {
    let is_shared_already = job.components()[0].get(PREFER).is_some();
    if is_shared_already || !job.semantics.is_shared_with_first(PREFER.as_bytes(), &job.own[0]) {
        return 0;
    }
    job.own.iter().position(|options| options.get(PREFER).is_some()).unwrap_or(0)
}

/// Records the reason for `explain`, and adds a change if `result` differs from the user's text.
fn record<'p>(
    component: usize,
    key: &str,
    user: Option<&JobOption>,
    (site, at): (&[u8], Origin<'p>),
    result: &[u8],
    decision: &mut Decision<'p>,
) {
    let user = user.map(|user| (&user.value[..], &user.source));
    decision.reasons.add_merge(at, &&key["--".len()..], user, site, result);
    if result != user.map_or(&b""[..], |(value, _)| value) {
        decision.set(component, key.as_bytes(), result.to_vec(), ValueSource::Constraint);
    }
}

#[cold]
fn conflict(
    site: &SiteConstraint,
    site_texts: &[Text],
    user: Option<&JobOption>,
    why: &str,
) -> Error {
    let yours = match user {
        Some(JobOption { key, value, source, .. }) => {
            format!("{} '{}' (from {source})", show(key), show(value))
        }
        None => "request".into(),
    };
    // If the site has several constraints, any of them may be the cause.
    let mut sites = format!("'{}'", show(site.text()));
    if site_texts.len() > 1 {
        let places: Vec<String> = site_texts.iter().map(|text| text.at.to_string()).collect();
        sites += &format!(" (from {})", places.join(" and "));
    }
    let cause = format!("your {yours} and the site's {sites} cannot both be met: {why}");
    site_texts[site_texts.len() - 1].error(cause).fix("ask for plain features, joined by & and |")
}

/// Whether a step asks for more than one feature. Slurm allows that only if the text is exactly its
/// job's constraint, as when a job with `-C 'a|b'` runs `srun -C 'a|b'` (slurmctld/step_mgr.c,
/// `_pick_step_nodes`).
pub fn step_repeats_job(step: &Job) -> bool {
    step.own.iter().any(|options| options.value(CONSTRAINT).is_some_and(expression::is_expression))
}

/// Decides the changes for a step that repeats the constraint with which its job was submitted. The
/// step must ask for the merged constraint, since that is what the job has.
#[cold]
pub fn add_to_step<'p>(
    step: &Job,
    job_id: Option<&[u8]>,
    (site_texts, at): (&[Text], Origin<'p>),
    ask: AskClient,
    decision: &mut Decision<'p>,
) -> Result<()> {
    let site =
        if site_texts.is_empty() { None } else { Some(SiteConstraint::of_layers(site_texts)?) };
    let typed_id = step.own.iter().rev().find_map(|options| options.value("--jobid"));
    let of_job = typed_id.or(job_id).and_then(|id| constraints_of_job(id, ask));
    for (component, options) in step.own.iter().enumerate() {
        if let Some(user) = options.get(CONSTRAINT)
            && expression::is_expression(&user.value)
            && let Some(result) = text_for_step(site.as_ref(), &user.value, of_job.as_deref())
        {
            let site = site.as_ref().map_or(&b""[..], SiteConstraint::text);
            record(component, CONSTRAINT, Some(user), (site, at), &result, decision);
        }
    }
    Ok(())
}

/// Picks the job's constraint that the user's text stands for.
///
/// The job may be older than the site's constraint, or may not have passed through a link. So the
/// controller's answer counts, and merging again is only a guess for when there is no answer.
fn text_for_step(
    site: Option<&SiteConstraint>,
    user: &[u8],
    of_job: Option<&[Word]>,
) -> Option<Word> {
    let merged = match site.map(|site| site.merge(user)) {
        Some(MergeResult::Text(merged)) => Some(merged),
        _ => None,
    };
    let Some(of_job) = of_job else { return merged };
    let unchanged = of_job.iter().find(|text| *text == user);
    let by_this_profile = of_job.iter().find(|text| Some(*text) == merged.as_ref());
    let by_another = of_job.iter().find(|text| constraint::could_come_from(text, user));
    unchanged.or(by_this_profile).or(by_another).cloned()
}

/// Asks the controller for the constraint of each component of a job. scontrol prints one line for
/// each, with a word such as `Features=a&b`.
fn constraints_of_job(id: &[u8], ask: AskClient) -> Option<Vec<Word>> {
    id.number::<u32>()?;
    let answer = ask(&[b"scontrol", b"-o", b"show", b"job", id])?;
    let texts = answer.words().filter_map(|word| word.strip_prefix(b"Features="));
    Some(texts.map(<[u8]>::to_vec).collect())
}

#[cfg(test)]
mod tests {
    use super::super::options::Client::{Sbatch, Srun};
    use super::*;
    use crate::grammar::testing::written;

    #[test]
    fn a_step_repeats_what_its_job_really_has() {
        let site = SiteConstraint::new(&"s".into()).unwrap();
        let cases: [(&[&str], Option<&str>); 5] = [
            (&["a|b"], Some("a|b")),
            (&["a&old|b&old", "a&s|b&s"], Some("a&s|b&s")),
            (&["c", "a&old|b&old"], Some("a&old|b&old")),
            (&["c&s|d&s"], None),
            (&[], None),
        ];
        for (of_job, expected) in cases {
            let of_job: Vec<Word> = of_job.iter().map(|&text| text.into()).collect();
            assert_eq!(text_for_step(Some(&site), b"a|b", Some(&of_job)), expected.map(Word::from));
        }
    }

    #[test]
    fn every_option_that_picks_nodes_gets_the_constraint() {
        let site_texts = [Text::from("s")];
        let for_job = |job: &Job, decision: &mut Decision<'static>| {
            add_to_job(job, &[&site_texts, &site_texts], decision).unwrap();
        };
        for (line, expected) in [
            (": -Ca", "--constraint=s : -Ca --constraint=a&s"),
            ("--prefer=p", "--prefer=p --constraint=s --prefer=p&s"),
            ("-C(a", "-C(a"),
            ("-Ca*2", "conflict"),
        ] {
            assert_eq!(written(&Srun, line, "", for_job), expected);
        }
        let for_step = |step: &Job, decision: &mut Decision<'static>| {
            add_to_step(step, None, (&site_texts, site_texts[0].at), &|_| None, decision).unwrap();
        };
        for (line, expected) in
            [("-Ca", "-Ca"), ("-Ca|b", "-Ca|b --constraint=a&s|b&s"), ("-Ca*2", "-Ca*2")]
        {
            assert_eq!(written(&Srun, line, "", for_step), expected);
        }
    }

    #[test]
    fn a_preference_is_not_merged_if_it_would_reach_an_unconstrained_component() {
        let for_second = |job: &Job, decision: &mut Decision<'static>| {
            add_to_job(job, &[&[], &[Text::from("s")]], decision).unwrap();
        };
        let script = "#SBATCH -n1\n#SBATCH hetjob\n#SBATCH --prefer p";
        assert_eq!(written(&Sbatch, "job", script, for_second), "conflict");
    }
}
