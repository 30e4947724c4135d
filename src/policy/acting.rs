//! Does what a rule that has matched says: refuses, adds its settings, warns, and runs its hook.

use std::rc::Rc;

use super::call::HookOutput;
use super::compute::{self, Computation};
use super::draft::Draft;
use super::dry_run;
use super::evaluation::{Accepted, Notice, RuleOutcome};
use super::evaluator::Evaluator;
use super::submit::{FinalStage, settle_conflict};
use crate::base::bytes::show_lines;
use crate::base::error::{Error, ErrorKind, Result};
use crate::job::{Facts, Forwarding, Job, Reasons, Semantics};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{ComputedValues, Rule, RuleHead, Text};

/// The job, and those of its components, that a rule has matched.
pub struct Match {
    /// The job as the rule's tests saw it, if the rule needed one.
    pub job: Option<Rc<Job>>,
    /// For a rule that tests a heterogeneous job, whether each component passed. Otherwise empty.
    pub components: Vec<bool>,
}

impl Match {
    fn first_component(&self) -> usize {
        self.components.iter().position(|&has_matched| has_matched).unwrap_or(0)
    }
}

impl<'p> Evaluator<'_, 'p> {
    /// Applies a rule that has matched. An error is the rule's refusal. Under `dry_run`,
    /// `try_rules` turns that error into a warning.
    pub fn apply_rule(
        &mut self,
        rule: &Rule<'p>,
        head: &RuleHead<'p>,
        matched: &Match,
    ) -> Result<()> {
        if let Some(message) = rule.refusal() {
            let message = self.message(&message, head, matched)?;
            let text = show_lines(message.trim_end().as_bytes()) + &self.deciding_facts();
            return Err(self.draft.call.refusal(text).at(rule.at).kind(ErrorKind::Rule));
        }
        let warning = head.warn.as_ref().map(|it| self.message(&it.text, head, matched));
        let warning = warning.transpose()?;
        let (computed, conflicts) =
            if head.has_expressions { self.compute(rule, matched)? } else { Default::default() };
        if !head.dry_run {
            self.draft.add_layer(rule, &matched.components, &computed);
        }
        for conflict in conflicts {
            settle_conflict(conflict, &self.draft.settings, &mut Reasons::unwanted())?;
        }
        if head.dry_run {
            if rule.has("submit") && matched.job.is_some() {
                self.try_settings(rule, matched, &computed)?;
            }
            let none = ComputedValues::default();
            let computed = computed.get(matched.first_component()).unwrap_or(&none);
            let effects = dry_run::effects(rule, head, computed, warning.as_deref());
            if !effects.is_empty() {
                let would = effects.join(", and ") + &self.deciding_facts();
                self.warn_of_dry_run(rule, head, &would);
            }
            self.set_outcome(RuleOutcome::WouldApply);
            return Ok(());
        }
        self.is_stopped |= head.stop;
        if let Some(text) = warning.filter(|_| self.shows_warning(head)) {
            let name = rule.name().map(|name| format!(" (rule {name})")).unwrap_or_default();
            self.notices.push(Notice::warning(&(text + &name)));
        }
        // A server must wait for a rule's hook and runs it with the server's rights, so the rule
        // has to ask for that with `via`.
        let may_run = self.draft.call.server.is_none() || head.asks_for_server();
        let Some(hook) = head.hook.as_ref().filter(|_| may_run) else { return Ok(()) };

        let by_hook = |error: Error| error.kind(ErrorKind::Hook);
        let output = match self.current_job().map_err(|error| error.at(rule.at))? {
            Some(job) => {
                let Draft { settings, caller, .. } = &self.draft;
                let facts: Vec<_> = Facts::of_each_component(&job, settings, *caller).collect();
                self.source.run_hook(&hook.value, hook.at, &facts).map_err(by_hook)?
            }
            None if self.is_job_unknown => None,
            None => return Ok(()),
        };
        let Some(HookOutput { layer, stderr }) = output else {
            self.record(RuleOutcome::Unknown, String::new());
            (self.is_incomplete, self.is_stopped) = (true, true);
            return Ok(());
        };
        if !stderr.is_empty() {
            self.notices.push(Notice::FromHook(stderr));
        }
        layer.map_or(Ok(()), |it| self.apply_rule(&it, &it.head(), matched).map_err(by_hook))
    }

    /// Adds the layer of a rule that matches a changed job, although the change does not concern
    /// the rule. Its warning and its hook are skipped, and `Modification` filters out its values.
    /// The layer still counts because it can exempt the job, by `stop` or by overriding an earlier
    /// layer.
    #[cold]
    pub fn add_unconcerned(
        &mut self,
        rule: &Rule<'p>,
        head: &RuleHead,
        matched: &Match,
    ) -> Result<()> {
        let (computed, _) =
            if head.has_expressions { self.compute(rule, matched)? } else { Default::default() };
        let layer = self.draft.next_layer();
        self.draft.modification.iter_mut().for_each(|change| change.unconcerned_layers.push(layer));
        self.draft.add_layer(rule, &matched.components, &computed);
        self.is_stopped |= head.stop;
        if !head.stop {
            self.record(RuleOutcome::Unconcerned, String::new());
        }
        Ok(())
    }

    /// Returns the facts because of which the current rule has matched, in brackets.
    fn deciding_facts(&self) -> String {
        let facts = self.results.last().map_or("", |result| &result.why);
        if facts.is_empty() { String::new() } else { format!(" ({facts})") }
    }

    /// Returns a rule's message, with its expressions worked out for the first component that
    /// matched.
    fn message(&self, text: &Text, head: &RuleHead, matched: &Match) -> Result<String> {
        if !head.has_expressions {
            return Ok(text.text.to_string());
        }
        compute::message(text, &self.subjects(&matched.job)[matched.first_component()])
    }

    /// Computes the rule's `${{ }}` values for each component, or only once if the rule does not
    /// tell components apart. Also returns a conflict for each value that cannot be written.
    #[inline(never)]
    fn compute(&self, rule: &Rule, matched: &Match) -> Result<(Vec<ComputedValues>, Vec<Error>)> {
        let semantics = self.draft.role().job_grammar().map(|it| it as &dyn Semantics);
        let (mut all, mut conflicts) = (Vec::new(), Vec::new());
        let subjects = self.subjects(&matched.job);
        for (index, subject) in subjects.iter().enumerate().take(matched.components.len().max(1)) {
            let mut computed = match matched.components.get(index) {
                Some(false) => Computation::default(),
                _ => compute::values(rule, subject, &self.draft.settings, semantics)?,
            };
            all.push(computed.values);
            conflicts.append(&mut computed.conflicts);
        }
        Ok((all, conflicts))
    }

    /// Whether the caller gets to see the rule's warning, or the warning of its dry run.
    fn shows_warning(&self, head: &RuleHead) -> bool {
        head.warn.as_ref().is_none_or(|warning| !warning.needs_terminal)
            || self.draft.caller.fact(Fact::Terminal) == Some(FactValue::Switch(true))
    }

    /// Fails if the rule's `submit` would end the call, as it does in a conflict with the request.
    /// Nothing of the call changes.
    #[cold]
    fn try_settings(
        &mut self,
        rule: &Rule<'p>,
        matched: &Match,
        computed: &[ComputedValues],
    ) -> Result<()> {
        let mut finish = |layer| {
            let (profile, draft) = (self.profile, &mut self.draft.for_trial(layer));
            let (source, role) = (&mut *self.source, self.draft.role());
            let forwarding = Forwarding::default();
            let stage = FinalStage { profile, draft, source, role, forwarding, records_job: false };
            stage.apply(&mut Accepted::default()).map(drop)
        };
        // A call that fails without the rule does not fail because of it.
        match finish(None) {
            Ok(()) => finish(Some((rule, &matched.components, computed))),
            Err(_) => Ok(()),
        }
    }

    #[cold]
    fn warn_of_dry_run(&mut self, rule: &Rule, head: &RuleHead, would: &str) {
        if self.shows_warning(head) {
            let text = format!("{}: in this dry run, the rule would {would}", rule.label());
            self.notices.push(Notice::warning(&text));
        }
    }

    #[cold]
    pub fn warn_of_dry_refusal(&mut self, rule: &Rule, head: &RuleHead, refusal: &Error) {
        let cause = &refusal.details().cause;
        self.warn_of_dry_run(rule, head, &format!("end the call with: {cause}"));
    }
}
