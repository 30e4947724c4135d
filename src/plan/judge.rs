//! The first half of planning: which rules match this call, and so what its settings are.

use std::io::{IsTerminal, stdin};

use super::call::{Call, Purpose, Reading};
use super::planned::Plan;
use super::planner;
use super::request::Earlier;
use super::world::RealWorld;
use crate::base::error::Result;
use crate::job::Submission;
use crate::policy::{self, Creates, Sieve, Verdict, World};
use crate::profile::{Expander, Profile, Rule, Settings};

pub struct Judgement<'p> {
    pub verdict: Verdict<'p>,
    pub world: RealWorld<'p>,
    /// Whether the real call would have read its request for the rules or the log.
    is_read: bool,
}

pub fn judge<'p>(profile: &'p Profile<'p>, call: Call<'p>) -> Judgement<'p> {
    let world = RealWorld::new(profile, call);
    let files = || profile.settings(world.command());
    let mut verdict = Verdict { settings: files(), ..Verdict::default() };
    if !verdict.settings.rule.is_empty() {
        verdict = through_rules(verdict.settings, &files, &world, call);
    }
    let is_logged = call.is_judged() && verdict.settings.log.is_on();
    let is_read = verdict.creates.is_some() || is_logged;
    if verdict.creates.is_none()
        && (is_logged || call.is_judged() && call.purpose == Purpose::Explain)
    {
        read_for_record(&mut verdict, &world);
    }
    Judgement { verdict, world, is_read }
}

impl<'p> Judgement<'p> {
    pub fn plan(&'p self, profile: &'p Profile<'p>, call: Call<'p>) -> Result<Plan<'p>> {
        if let Some(refusal) = &self.verdict.refusal {
            return Err(refusal.clone());
        }
        let reading = self.world.reading.borrow();
        let has_drained_pipe = reading.script.as_ref().is_some_and(|script| script.is_stream);
        let earlier = Earlier {
            script: reading.script.clone(),
            components: &self.verdict.components,
            needs_second_reading: self.is_read
                && (has_drained_pipe
                    || call.purpose == Purpose::Explain && !self.verdict.trials.is_empty()),
        };
        planner::plan_after(earlier, profile, &self.verdict.settings, call)
    }

    /// Those of each component, under the profile's names for resources.
    pub fn facts_of(&self, submission: &Submission) -> Vec<serde_json::Value> {
        submission.to_json(&self.verdict.settings.resource_names, &self.world)
    }

    /// What the profile does to the call, for the log.
    pub fn effect(&self, call: Call) -> Vec<String> {
        policy::effect(&self.verdict, &self.world, &Expander::new(call.env)).unwrap_or_default()
    }
}

#[inline(never)]
fn through_rules<'p>(
    mut settings: Settings<'p>,
    files: &dyn Fn() -> Settings<'p>,
    world: &RealWorld,
    call: Call,
) -> Verdict<'p> {
    let expander = &Expander::new(call.env);
    if call.is_judged() {
        let rules: Vec<_> = settings.rule.iter().map(|rule| (*rule, rule.head())).collect();
        let wants_reasons = call.wants_reasons;
        // They are needed until the process is replaced or ends.
        let outputs = Box::leak(Box::default());
        let sieve = Sieve { files, rules: &rules, outputs, world, expander, wants_reasons };
        return sieve.judge(settings);
    }
    // The program must be found where the rules would have put it.
    let says_where = |rule: &Rule| {
        rule.has("target") || rule.has("remote") || call.is_bypassed() && rule.has("env")
    };
    let refusal = policy::add_callers_rules(&mut settings, world, expander, says_where).err();
    Verdict { settings, refusal, ..Verdict::default() }
}

/// No rule needs the request, so one that cannot be read is left to the client.
#[inline(never)]
fn read_for_record(verdict: &mut Verdict, world: &RealWorld) {
    // Nobody should type a script only to be refused.
    let is_refused = verdict.refusal.is_some() || verdict.settings.refuse.is_some();
    let reading =
        if is_refused && stdin().is_terminal() { Reading::NoInput } else { world.call.reading };
    let creates = world.read_with(&verdict.settings, reading);
    let read = world.reading.borrow();
    verdict.creates = Some(match creates {
        Err(error) if read.has_lost_input => {
            verdict.refusal.get_or_insert(error);
            Creates::Unknown
        }
        Ok(creates) if reading == world.call.reading || !read.has_skipped_script => creates,
        _ => Creates::Unknown,
    });
}
