//! What the evaluator learns of a logged call: its request, and what it would forward.

use std::rc::Rc;

use super::caller::LoggedCaller;
use crate::base::bytes::{Word, lossy};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::execute::log::line::{LoggedOption, LoggedRequest, LoggedSource};
use crate::family::Starts;
use crate::grammar::secrets::HIDDEN;
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Facts, Forwarding, JobOption, MAX_COMPONENTS, Reasons, Request, ScriptState};
use crate::plan::edits::Edits;
use crate::plan::forward;
use crate::policy::{self, Call, CallSource, HookOutput, Need, Role};
use crate::profile::{Expander, Hook, Scope, Settings};
use crate::server::RuleHookRunner;

/// The `CallSource` for one line of the log.
pub struct LineSource<'s, 'l> {
    pub caller: &'s LoggedCaller<'l>,
    pub call: Call<'l>,
    pub hooks: RuleHookRunner<'l>,
    /// What `prepare` has taken to be forwarded.
    pub forwarding: Forwarding<'l>,
    /// Whether that is a guess, because the line does not say if the caller had some variable.
    pub is_forwarding_guessed: bool,
}

impl<'l> CallSource<'l> for LineSource<'_, 'l> {
    /// Parses the logged arguments, and adds what the line has kept of the script and other files.
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'l>,
        env: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        let (line, call) = (self.caller.line, self.call);
        if line.submits == Some(false) {
            return Err(ParseError::NoJob);
        }
        // A line of release 0.1, which has no `gids`, does not say whether srun ran inside a job.
        if line.gids.is_none() && line.request.is_none() {
            let program = policy::program_name(settings, call.command, call.env);
            let launcher = Role::of(settings, call.command, &program).launcher;
            if launcher.is_some_and(|known| known.launcher.starts == Starts::SessionOrStep) {
                return Err(ParseError::NotRecorded);
            }
        }
        if line.request.as_ref().is_some_and(|logged| logged.scheduler != grammar.title()) {
            return Err(ParseError::NotRecorded);
        }
        let mut scripts = Scripts::default();
        let mut request =
            grammar.parse(words, &ClientContext::without_files(env, settings), &mut scripts)?;
        request.script = scripts.state;
        if let Some(logged) = &line.request {
            add_files(logged, &mut request)?;
        }
        Ok(request)
    }

    fn run_hook(
        &mut self,
        hook: &Hook,
        at: Origin<'l>,
        components: &[Facts],
    ) -> Result<Option<HookOutput<'l>>> {
        let has_script = components[0].job.request.script != ScriptState::Unavailable;
        if !has_script || self.caller.names.user(self.caller.line).is_none() {
            return Ok(None);
        }
        self.hooks.run(hook, at, components, None)
    }

    /// Works out the forwarded variables as the planner does. A variable of the caller's gets a
    /// hidden value, and is assumed to be set unless the line says that it was not.
    fn prepare(
        &mut self,
        settings: &Settings<'l>,
        role: Role,
        _: &mut Reasons<'l>,
    ) -> Result<Forwarding<'l>> {
        let may_forward =
            !settings.forward.is_empty() || settings.libraries.scope_at(Scope::Job).is_some();
        if !may_forward || role.job_grammar().is_none() {
            return Ok(Forwarding::default());
        }
        // An edit may need one of the caller's variables, which the line lacks.
        let edits = Edits::new(settings, &Expander::new(self.call.env));
        self.is_forwarding_guessed = edits.is_err();
        let (edits, mut env) = (edits.unwrap_or_default(), self.call.env.clone());
        for name in settings.forward.iter() {
            let was_set = self.was_set(&name.text);
            if was_set != Some(false) && env.get(name.bytes()).is_none() {
                let is_set_anyway =
                    edits.list.iter().any(|it| it.name == name.bytes() && it.action.sets());
                self.is_forwarding_guessed |= was_set.is_none() && !is_set_anyway;
                env.set(name.to_bytes(), Some(HIDDEN.to_vec()));
            }
        }
        edits.apply(&mut env, false, &mut Reasons::unwanted());
        self.forwarding = forward::forwarding(settings, role, &edits, &env)?;
        Ok(self.forwarding.clone())
    }
}

impl LineSource<'_, '_> {
    /// Whether the caller had this variable, if the line says so.
    fn was_set(&self, name: &str) -> Option<bool> {
        let line = self.caller.line;
        let unmerged = line.request.as_ref().and_then(|request| request.unmerged.as_ref());
        let among_all =
            unmerged.and_then(|it| Some(it.environment.as_ref()?.iter().any(|it| it == name)));
        let among_forwarded = unmerged.and_then(|it| it.forward.get(name).copied());
        among_all.or(among_forwarded).or(line.env.get(name).copied().filter(|&is_given| is_given))
    }
}

/// Adds the logged options of the script and of other files to a request that has none yet.
fn add_files(logged: &LoggedRequest, request: &mut Request) -> Result<(), ParseError> {
    // Release 0.2 logged only the winning values. They stand in for the files and the variables.
    let components = logged.unmerged.as_ref().map_or(&logged.components, |it| &it.files);
    let selectors: Vec<String> = request.selectors.iter().map(|value| lossy(value)).collect();
    let has_other_files = logged.unmerged.as_ref().is_some_and(|it| it.selectors != selectors);
    if has_other_files || !(1..=MAX_COMPONENTS).contains(&components.len()) {
        return Err(ParseError::NotRecorded);
    }
    // The arguments of the two profiles may differ in whether they make the client read a script.
    let reads_script = request.script == ScriptState::Unavailable;
    let did_read_script = logged.unmerged.as_ref().map_or(reads_script, |it| it.script);
    let drops_script = did_read_script && !reads_script;
    if reads_script && did_read_script {
        request.script = ScriptState::Parsed;
    }
    let option = |(key, value, source): &LoggedOption| match source {
        LoggedSource::CommandLine => None,
        LoggedSource::Directive | LoggedSource::ForeignDirective if drops_script => None,
        _ => Some(Rc::new(JobOption::new(key.as_str(), value.as_str(), source.to_source()))),
    };
    let components = &components[..if drops_script { 1 } else { components.len() }];
    let in_files = components.iter().map(|it| it.iter().filter_map(option).collect());
    request.in_files = Rc::new(in_files.collect());
    Ok(())
}
