//! Works out which rules and settings judge a change of a job that exists.
//!
//! The job may be older than the profile, or an administrator may have changed it. So a user who
//! renames it must not be refused, or have it changed, because of something else in it.

use super::on_server::{ServerCall, is_told, unknown_variable_in_test};
use super::values::SiteValue;
use crate::base::bytes::Bytes;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::{LAST_FILE_LAYER, Origin};
use crate::family::Constraints;
use crate::grammar::JobGrammar;
use crate::job::{Caller, Facts, Force, Job, Request};
use crate::profile::fact::{Fact, JobFact};
use crate::profile::{Rule, RuleHead, Settings};

/// A job before and after a user's change, without anything from the profile.
#[derive(Clone)]
pub struct Modification<'d> {
    pub server: &'d ServerCall<'d>,
    pub caller: &'d dyn Caller,
    pub grammar: &'static dyn JobGrammar,
    /// This is `None` if the server tells only the change.
    pub before: Option<Request>,
    pub after: Request,
    /// The layer numbers of the rules that match the job although the change does not concern them
    /// (see `concerns`). Such a rule is still added as a layer, because it may stop later rules or
    /// override an earlier layer's values.
    pub unconcerned_layers: Vec<u32>,
}

impl Modification<'_> {
    /// Whether the change concerns the rule, which then judges it. That is so if the rule tests or
    /// sets a fact that the user changes, or that earlier rules have changed in `current`, the job
    /// as they have left it. A rule that tests `modifies` and no fact of the job judges every
    /// change.
    pub fn concerns(&self, rule: &Rule, head: &RuleHead, current: &Job, all: &Settings) -> bool {
        let own = Settings::of_rule(rule);
        let submit = &own.submit;
        let has_effect = !submit.set.is_empty()
            || !submit.constraint.is_empty()
            || !submit.licenses.is_empty()
            || head.hook.is_some()
            || rule.refusal().is_some();
        // A change gets no defaults. So a rule that only gives defaults is skipped, together with
        // its warning, which might announce a default that the job does not get.
        if !has_effect && !submit.defaults.is_empty() {
            return false;
        }
        let mut named: Vec<Fact> = head.tests().flat_map(|test| test.facts()).copied().collect();
        if !submit.set.is_empty() {
            named.extend(head.facts_in_templates());
        }
        let of_job = |fact: &Fact<'_>| matches!(fact, Fact::Job(_));
        if named.contains(&Fact::Modifies) && !named.iter().any(of_job) {
            return true;
        }
        named.extend(submit.set.iter().map(|entry| Fact::Job(entry.key.fact())));
        named.into_iter().any(|fact| {
            matches!(fact, Fact::Job(fact)
                if self.touches(fact, all) || self.differs_in(current, fact, all))
        })
    }

    /// Whether the changed job gets one of the profile's values. It never gets a default. It gets a
    /// value of `set` if the change concerns that value's rule, or touches its fact or its option.
    pub fn applies_value(&self, value: &SiteValue, settings: &Settings) -> bool {
        let value_in = |request: &Request| {
            self.grammar.merge(request)[0].get(&value.translated.key).map(|it| it.value.clone())
        };
        value.force == Force::Set
            && (self.is_from_concerned_rule(value.at)
                || self.touches(value.key.fact(), settings)
                || self.before.as_ref().and_then(value_in) != value_in(&self.after))
    }

    /// Removes the profile's constraint and licences from `settings`. Each is kept only if the
    /// user's change touches it, or concerns the rule that it comes from.
    pub fn drop_untouched(&self, settings: &mut Settings, constraints: Option<&Constraints>) {
        let is_touched = |it: &Constraints| {
            it.options.iter().any(|name| self.touches(JobFact::Option(name), settings))
        };
        let is_concerned =
            settings.submit.constraint.iter().any(|text| self.is_from_concerned_rule(text.at));
        if !is_concerned && !constraints.is_some_and(is_touched) {
            settings.submit.constraint.0.clear();
        }
        let mut licenses = std::mem::take(&mut settings.submit.licenses);
        licenses.retain(|license| {
            self.is_from_concerned_rule(license.name.at)
                || self.touches(JobFact::Resource(&license.name.text), settings)
        });
        settings.submit.licenses = licenses;
    }

    /// Refuses a change that may take away a licence of this rule, when the change does not show
    /// whether the rule matches the job. `bmod -Rn` drops all resources, and names no queue.
    pub fn check_licenses_are_kept(
        &self,
        rule: &Rule,
        head: &RuleHead,
        current: &Job,
        settings: &Settings,
    ) -> Result<()> {
        let names = &settings.resource_names;
        let own = Settings::of_rule(rule);
        for license in own.submit.licenses.iter().filter(|_| !head.dry_run) {
            let (name, count) = (&license.name.text, license.value.0);
            let kept = self.grammar.resource(name.as_bytes(), &current.own[0], names);
            let is_kept = kept.and_then(|it| it.number()).is_some_and(|it: f64| it >= count as f64);
            if !is_kept && self.touches(JobFact::Resource(name), settings) {
                let cause = format!("the change may take the site's licence {name} from the job");
                let fix = format!(
                    "keep {name}={count} among its resources, or give its {} in the same command",
                    self.unknown_facts(head, settings)
                );
                return Err(Error::new(cause).at(rule.at).fix(fix).kind(ErrorKind::Conflict));
            }
        }
        Ok(())
    }

    /// Whether the server would be told all that the rule needs, if the job were a new one.
    pub fn judges_new_jobs(&self, head: &RuleHead, settings: &Settings) -> bool {
        head.facts().all(|fact| is_told(self.server.hook, fact, &settings.resource_names))
            && head.tests().all(|test| unknown_variable_in_test(test).is_none())
    }

    /// Lists the rule's facts that are unknown for this change, for a message.
    pub fn unknown_facts(&self, head: &RuleHead, settings: &Settings) -> String {
        let unknown = head.facts().filter(|&it| !self.server.knows(it, &settings.resource_names));
        unknown.map(|fact| fact.to_string()).collect::<Vec<_>>().join(" and ")
    }

    fn is_from_concerned_rule(&self, at: Origin) -> bool {
        at.layer() > LAST_FILE_LAYER && !self.unconcerned_layers.contains(&at.layer())
    }

    fn touches(&self, fact: JobFact, settings: &Settings) -> bool {
        self.differs_in(&Job::merge(self.grammar, self.after.clone()), fact, settings)
    }

    /// Whether a fact of this job is not what it was before the change.
    fn differs_in(&self, job: &Job, fact: JobFact, settings: &Settings) -> bool {
        let Some(before) = &self.before else {
            return self.server.knows(Fact::Job(fact), &settings.resource_names);
        };
        let value_in = |job| {
            let facts = Facts { job, component: 0, settings, caller: self.caller };
            // Two unreadable values are told apart by their spellings.
            let spellings =
                || facts.options_behind(fact).map(|it| it.spelled()).collect::<Vec<_>>();
            facts.get(fact).map_err(|_| spellings())
        };
        value_in(&Job::merge(self.grammar, before.clone())) != value_in(job)
    }
}
