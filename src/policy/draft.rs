//! The settings and the job of a call while the rules are being tried.

use std::borrow::Cow;
use std::rc::Rc;

use super::assign::assign;
use super::call::{Call, CallSource, Need};
use super::modification::Modification;
use super::on_server::drop_settings_of_link;
use super::role::{Role, program_name};
use super::site_args::{self, SiteArgs};
use super::values::{SiteValue, read_values};
use super::variables::client_environment;
use crate::base::bytes::Bytes;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::LAST_FILE_LAYER;
use crate::grammar::{JobGrammar, ParseError};
use crate::job::{Caller, Decision, Job, Reasons, Request};
use crate::profile::{ComputedValues, Rule, Settings};
use crate::sys::matches_pattern;

/// A call as the layers so far leave it.
///
/// The evaluator adds each rule that matches as a layer, and asks the draft for the job whenever a
/// test or the final decision needs it. The job is derived in stages: parse, merge, assign values.
/// Each stage is computed on demand and kept until a layer changes one of its inputs. So the job is
/// always the same function of the layers, whichever rules have looked at it in between.
pub struct Draft<'d, 'p> {
    pub call: Call<'p>,
    pub caller: &'d dyn Caller,
    /// The sum of the profile's files and of the rules that have matched.
    pub settings: Box<Settings<'p>>,
    /// The `submit`, `args` and `args_before_program` of each component of a heterogeneous job.
    /// This stays empty until a rule that tests the job has matched, because only such a rule can
    /// treat components differently.
    pub component_settings: Vec<Settings<'p>>,
    /// The rules that have matched, and after a hook's rule the layer that the hook printed.
    pub layers: Vec<Rule<'p>>,
    /// On a server, the job before and after a change, if the call is one.
    pub modification: Option<Box<Modification<'d>>>,
    /// The name of the real program, which determines the grammar.
    program: Cow<'p, [u8]>,
    /// The result of `job_grammar`, kept because every rule that tests the job asks for it.
    grammar: Option<Option<&'static dyn JobGrammar>>,

    /// The caller's environment with the profile's edits of the variables that set options.
    env: Option<Environment<'p>>,
    /// The parsed request, and the profile's arguments that it includes.
    parsed: Option<(SiteArgs, Result<Request, ParseError>)>,
    has_new_args: bool,
    /// The job before `set` and `defaults`, and the outcome of adding the components' `args`.
    merged: Option<(Rc<Job>, Decision<'p>)>,
    /// The values of `set` and `defaults`: one list for each entry of `component_settings`, or else
    /// one.
    pub values: Vec<Vec<SiteValue<'p>>>,
    /// The changes that give the job those values.
    assigned: Option<Decision<'p>>,
    /// The job after those changes, which is the job that rules see.
    current: Option<Rc<Job>>,
}

impl<'d, 'p> Draft<'d, 'p> {
    pub fn new(mut settings: Box<Settings<'p>>, call: Call<'p>, caller: &'d dyn Caller) -> Self {
        if call.server.is_some() {
            drop_settings_of_link(&mut settings);
        }
        Self {
            program: program_name(&settings, call.command, call.env),
            grammar: None,
            call,
            caller,
            settings,
            component_settings: Vec::new(),
            layers: Vec::new(),
            modification: None,
            env: None,
            parsed: None,
            has_new_args: false,
            merged: None,
            values: Vec::new(),
            assigned: None,
            current: None,
        }
    }

    /// Adds a rule's settings as one more layer. If the rule tests a heterogeneous job, `matched`
    /// says for each component whether it passed. Otherwise `matched` is empty. `computed` has the
    /// values of the rule's expressions, for each component or once for all, if it has any.
    pub fn add_layer(&mut self, rule: &Rule<'p>, matched: &[bool], computed: &[ComputedValues]) {
        let layer = self.next_layer();
        if !matched.is_empty() && self.component_settings.is_empty() {
            let mut shared =
                Settings { submit: self.settings.submit.clone(), ..Settings::default() };
            shared.args_before_program = self.settings.args_before_program.clone();
            self.component_settings = vec![shared; matched.len()];
        }
        // A rule's `args` go either to the components that matched, or to the whole call.
        for (index, component) in self.component_settings.iter_mut().enumerate() {
            if matched.is_empty() {
                add_without_args(component, rule, layer);
            } else if matched.get(index) == Some(&true) {
                component.add_rule(rule, layer);
            }
            if let Some(computed) = computed.get(index).or(computed.first()) {
                component.fill_in(computed, layer);
            }
        }
        let variable_count = self.settings.env.len();
        if matched.is_empty() {
            self.settings.add_rule(rule, layer);
        } else {
            add_without_args(&mut self.settings, rule, layer);
        }
        if let Some(computed) = computed.first() {
            self.settings.fill_in(computed, layer);
        }
        self.layers.push(*rule);
        if self.call.server.is_some() {
            drop_settings_of_link(&mut self.settings);
        }

        let changes_parse = rule.has("args_after")
            || rule.has("remote")
            || rule.has("env") && self.parse_depends_on_variables(variable_count);
        if changes_parse {
            self.parsed = None;
        }
        if rule.has("env") {
            self.env = None;
        }
        self.has_new_args |= rule.has("args");
        if changes_parse || ["args", "env", "resource_names"].iter().any(|key| rule.has(key)) {
            (self.merged, self.assigned, self.current) = (None, None, None);
        }
        if rule.has("submit") || rule.has("resource_names") {
            (self.values, self.assigned, self.current) = (Vec::new(), None, None);
        }
    }

    pub fn next_layer(&self) -> u32 {
        LAST_FILE_LAYER + 1 + self.layers.len() as u32
    }

    /// Returns a copy on which a dry run can be tried, with a further layer if one is given. The
    /// copy keeps the parsed request as it is, so it never has the caller's script read again.
    pub fn for_trial(&self, layer: Option<(&Rule<'p>, &[bool], &[ComputedValues])>) -> Self {
        let mut copy = Self {
            component_settings: self.component_settings.clone(),
            layers: self.layers.clone(),
            modification: self.modification.clone(),
            program: self.program.clone(),
            ..Self::new(self.settings.clone(), self.call, self.caller)
        };
        if let Some((rule, matched, computed)) = layer {
            copy.add_layer(rule, matched, computed);
        }
        Self { parsed: self.parsed.clone(), has_new_args: false, ..copy }
    }

    /// Sets the real program. Everything that was derived under another program is discarded.
    pub fn set_program(&mut self, program: Cow<'p, [u8]>) {
        if program != self.program {
            (self.program, self.grammar) = (program, None);
            (self.env, self.parsed, self.merged) = (None, None, None);
            (self.values, self.assigned, self.current) = (Vec::new(), None, None);
        }
    }

    pub fn role(&self) -> Role<'_> {
        Role::of(&self.settings, self.call.command, &self.program)
    }

    /// Returns the grammar of the command, or `None` if the command is no scheduler's client.
    pub fn job_grammar(&mut self) -> Result<Option<&'static dyn JobGrammar>> {
        if self.grammar.is_none() {
            let role = self.role();
            if role.job_grammar().is_none() {
                role.reject_ambiguous_client()?;
            }
            self.grammar = Some(role.job_grammar());
        }
        Ok(self.grammar.flatten())
    }

    /// Returns the caller's environment with the profile's edits of the variables that set options.
    pub fn env(&mut self, grammar: &dyn JobGrammar) -> Result<&Environment<'p>> {
        if self.env.is_none() {
            let is_read = |name: &[u8]| grammar.key_of_variable(name).is_some();
            let expander = self.caller.expander();
            let env = || client_environment(&self.settings, self.call, expander, &is_read);
            self.env = Some(expander.without_charging_budget(env)?);
        }
        Ok(self.env.as_ref().expect("it has just been computed"))
    }

    /// Returns the request with the profile's arguments so far, and parses it if necessary. The
    /// outer error means that the profile's `args` or `env` cannot be expanded.
    pub fn request(
        &mut self,
        grammar: &dyn JobGrammar,
        source: &mut dyn CallSource<'p>,
        need: Need,
    ) -> Result<Result<&Request, &ParseError>> {
        if self.parsed.is_none() || self.has_new_args {
            let (settings, expander) = (&self.settings, self.caller.expander());
            let args = || SiteArgs::of(settings, self.call, expander, &mut Reasons::unwanted());
            let args = expander.without_charging_budget(args)?;
            let updated = self.parsed.take().and_then(|(earlier, request)| {
                let mut request = request.ok()?;
                args.insert_added(&earlier, &mut request, grammar, settings).then_some(request)
            });
            let request = match updated {
                Some(request) => Ok(request),
                None => self.parse(&args, grammar, source, need)?,
            };
            (self.parsed, self.has_new_args) = (Some((args, request)), false);
        }
        Ok(self.parsed.as_ref().expect("it has just been parsed").1.as_ref())
    }

    pub fn is_parsed(&self) -> bool {
        self.parsed.is_some()
    }

    /// Whether arguments lead from a `target` to the client, as in `docker exec slurm sbatch`.
    pub fn has_target_args(&self) -> bool {
        self.parsed.as_ref().is_some_and(|(args, _)| !args.for_target.is_empty())
    }

    pub fn update_values(&mut self, grammar: &dyn JobGrammar) -> Result<()> {
        if self.values.is_empty() {
            let whole = std::slice::from_ref(&*self.settings);
            let settings =
                if self.component_settings.is_empty() { whole } else { &self.component_settings };
            let read = |own: &Settings<'p>| {
                read_values(&own.submit, &self.settings, grammar, self.caller.expander())
            };
            self.values = settings.iter().map(read).collect::<Result<_>>()?;
            if let Some(server) = self.call.server {
                self.values[0].retain(|value| {
                    (server.hook.why_cannot_set)(&value.translated.key, value.force).is_none()
                        && self
                            .modification
                            .as_ref()
                            .is_none_or(|it| it.applies_value(value, &self.settings))
                });
            }
        }
        Ok(())
    }

    /// Returns the job as the layers so far leave it. `request` must have succeeded.
    pub fn job(&mut self, grammar: &'static dyn JobGrammar) -> Result<Rc<Job>> {
        if self.current.is_none() {
            let (job, decision) = self.assign_values(grammar)?;
            let is_changed = decision.changes.iter().any(|changes| !changes.is_empty());
            self.current =
                Some(if is_changed { job.changed(&decision.changes).into() } else { job });
        }
        Ok(self.current.clone().expect("it has just been computed"))
    }

    /// Returns the job before `set` and `defaults`, and the decision so far, for the evaluator to
    /// complete. `request` must have succeeded.
    pub fn take_decision(
        &mut self,
        grammar: &'static dyn JobGrammar,
        reasons: &mut Reasons<'p>,
    ) -> Result<(Rc<Job>, Decision<'p>)> {
        self.assign_values(grammar)?;
        let (job, of_args) = self.merged.take().expect("the values were assigned to it");
        let mut decision = self.assigned.take().expect("it has just been computed");
        decision.conflicts.splice(..0, of_args.conflicts);
        reasons.append(of_args.reasons);
        Ok((job, decision))
    }

    fn assign_values(
        &mut self,
        grammar: &'static dyn JobGrammar,
    ) -> Result<(Rc<Job>, &Decision<'p>)> {
        if self.merged.is_none() {
            self.merged = Some(self.merge(grammar)?);
        }
        self.update_values(grammar)?;
        let job = self.merged.as_ref().expect("it has just been computed").0.clone();
        let (values, names) = (&self.values, &self.settings.resource_names);
        let (wants_reasons, hook) = (self.call.wants_reasons, self.call.server.map(|it| it.hook));
        let decision =
            self.assigned.get_or_insert_with(|| assign(&job, values, names, hook, wants_reasons));
        Ok((job, decision))
    }

    fn merge(&mut self, grammar: &'static dyn JobGrammar) -> Result<(Rc<Job>, Decision<'p>)> {
        let variables = grammar.variables_in(self.env(grammar)?);
        let Some((_, Ok(request))) = &self.parsed else { unreachable!("the request was parsed") };
        let mut request = Request { variables, ..request.clone() };
        let mut decision = Decision::new(0, Reasons::new(self.call.wants_reasons));
        if !self.call.is_repeat && !self.component_settings.is_empty() {
            decision.conflicts = site_args::insert_for_components(
                &self.component_settings,
                &mut request,
                grammar,
                &self.settings,
                self.caller.expander(),
                &mut decision.reasons,
            )?;
        }
        Ok((Job::merge(grammar, request).into(), decision))
    }

    fn parse(
        &mut self,
        args: &SiteArgs,
        grammar: &dyn JobGrammar,
        source: &mut dyn CallSource<'p>,
        need: Need,
    ) -> Result<Result<Request, ParseError>> {
        self.env(grammar)?;
        let env = self.env.as_ref().expect("it has just been computed");
        let mut parsed =
            source.parse(grammar, &args.around(self.call.args), &self.settings, env, need);
        if let Ok(request) = &mut parsed {
            let typed = args.before.len()..args.before.len() + self.call.args.len();
            request.mark_site_args(|index| !typed.contains(&index));
        }
        Ok(parsed)
    }

    /// Whether the newest layer touches a variable on which the parse depended. Before that layer,
    /// the settings had `earlier_count` variables.
    fn parse_depends_on_variables(&self, earlier_count: usize) -> bool {
        let names = match &self.parsed {
            Some((_, Ok(request))) => request.depends_on,
            // A script that was not found may be on another PATH.
            _ => "PATH",
        };
        // `env = false` drops the earlier entries, whatever their names were.
        self.settings.env.get(earlier_count..).is_none_or(|added| {
            let is_used = |pattern| names.as_bytes().words().any(|it| matches_pattern(pattern, it));
            added.iter().any(|variable| is_used(variable.name.bytes()))
        })
    }
}

fn add_without_args<'p>(settings: &mut Settings<'p>, rule: &Rule<'p>, layer: u32) {
    let args = std::mem::take(&mut settings.args);
    settings.add_rule(rule, layer);
    settings.args = args;
}
