//! Makes the last edits to a launcher's arguments: it adds the variables that an MPI must forward,
//! and `args_before_program`. Both concern the processes that the launcher starts, and not what a
//! job asks for.

use super::planned::{ClientCall, Launch};
use super::prefix;
use super::source::{Destination, ProcessSource};
use crate::base::error::{Error, Result};
use crate::grammar::{Grammar, ParseError, Patch, ProgramPrefix, RanksGrammar, TasksGrammar};
use crate::job::{Caller, Reasons};
use crate::policy::{self, Reading, Role};
use crate::profile::Settings;

/// An accepted call, whose arguments have all the changes that the evaluator decided on.
pub struct LauncherCall<'l, 's, 'p> {
    pub role: Role<'l>,
    pub settings: &'l Settings<'p>,
    /// See `Evaluation::component_settings`.
    pub component_settings: &'l [Settings<'p>],
    pub source: &'l mut ProcessSource<'s, 'p>,
    pub client: &'l mut ClientCall,
    /// The index at which the launcher's own arguments begin, behind those of a `target`.
    pub start: usize,
    pub reasons: &'l mut Reasons<'p>,
}

impl<'p> LauncherCall<'_, '_, 'p> {
    /// Edits the arguments. A call that needs no edit is not parsed.
    pub fn edit(mut self) -> Result<()> {
        let has_prefix = !self.settings.args_before_program.is_empty()
            || self.component_settings.iter().any(|it| !it.args_before_program.is_empty());
        let prefixes = match if has_prefix { self.prefixes() } else { Ok(Vec::new()) } {
            Err(error) if error.details().is_unset_variable && self.starts_no_program() => {
                Vec::new()
            }
            prefixes => prefixes?,
        };
        if self.source.call.reading == Reading::Nothing {
            return Ok(());
        }
        match self.role.launcher.map(|known| known.launcher.grammar) {
            Some(Grammar::Ranks(grammar)) => {
                self.edit_ranks(grammar, prefixes.first().and_then(Option::as_ref))
            }
            Some(Grammar::Job(grammar)) if prefixes.iter().any(Option::is_some) => {
                grammar.tasks().map_or(Ok(()), |tasks| self.edit_tasks(tasks, &prefixes))
            }
            _ => Ok(()),
        }
    }

    /// Returns the prefix of each component of a heterogeneous job, or else one for the whole call.
    #[inline(never)]
    fn prefixes(&self) -> Result<Vec<Option<ProgramPrefix<'p>>>> {
        let call = self.source.call;
        if call.is_bypassed() || call.is_repeat || !self.role.takes_prefix(self.settings)? {
            return Ok(Vec::new());
        }
        let whole = std::slice::from_ref(self.settings);
        let each = if self.component_settings.is_empty() { whole } else { self.component_settings };
        each.iter().map(|it| prefix::expand(it, self.source.caller.expander())).collect()
    }

    /// Whether the call has no place for any prefix, as `mpirun --version` has none. Such a call
    /// does not need the variables in `args_before_program`.
    #[cold]
    fn starts_no_program(&mut self) -> bool {
        let mut all_settings = [self.settings].into_iter().chain(self.component_settings);
        let first = all_settings.find_map(|it| it.args_before_program.first());
        let (Some(first), Some(known)) = (first, self.role.launcher) else { return false };
        if self.source.call.reading == Reading::Nothing {
            return false;
        }
        // No argument can contain a zero byte, so every program lacks this prefix.
        let probe = ProgramPrefix { words: vec![vec![0]], at: first.at };
        let words = &self.client.args[self.start..];
        let patch =
            self.source.in_context(self.settings, |context, _| match known.launcher.grammar {
                Grammar::Ranks(grammar) => {
                    Ok(grammar.parse(words, context)?.add_prefix(&probe, Patch::default(), context))
                }
                Grammar::Job(grammar) => {
                    let tasks = grammar.tasks().ok_or(ParseError::NoJob)?;
                    tasks.add_prefixes(&[Some(probe.clone())], words, context)
                }
            });
        match patch {
            Ok(patch) => patch.is_ok_and(|it| it.is_empty()),
            Err(why) => matches!(why, ParseError::NoJob | ParseError::Rejected),
        }
    }

    /// Applies a patch to the launcher's own arguments.
    fn apply(&mut self, patch: Patch) -> Result<()> {
        let destination = self.source.prepared.as_ref().map(|it| &it.destination);
        if patch.has_file_copy() && matches!(destination, Some(Destination::Remote(_))) {
            let cause = "the file that names the programs must be edited, \
                and the remote host cannot read a copy that is made here";
            let error = Error::new(cause).fix("give the programs on the command line");
            return Err(error.at_if_known(self.settings.remote.as_ref().map(|it| it.at)));
        }
        self.client.apply(patch, self.start);
        Ok(())
    }

    #[inline(never)]
    fn edit_ranks(
        &mut self,
        grammar: &dyn RanksGrammar,
        prefix: Option<&ProgramPrefix<'p>>,
    ) -> Result<()> {
        let (settings, reasons) = (self.settings, &mut *self.reasons);
        let forwarding = self.source.prepared.as_ref().map(|it| it.forwarding.clone());
        let forwarding = forwarding.unwrap_or_default();
        if forwarding.is_empty() && prefix.is_none() && settings.remote.is_none() {
            return Ok(());
        }
        let words = &self.client.args[self.start..];
        let parsed = self.source.in_context(settings, |context, _| {
            let request = grammar.parse(words, context)?;
            let mut patch = Patch::default();
            match request.forward(&forwarding) {
                Ok((forwarded, means)) => {
                    patch = forwarded;
                    forwarding.explain(means, reasons);
                }
                Err(conflict) => policy::settle_conflict(conflict, settings, reasons)?,
            }
            if let Some(prefix) = prefix {
                match request.add_prefix(prefix, patch.clone(), context) {
                    Ok(extended) => {
                        if extended.edit_count() > patch.edit_count() {
                            prefix::explain(prefix, reasons);
                        }
                        patch = extended;
                    }
                    Err(conflict) => policy::settle_conflict(conflict, settings, reasons)?,
                }
            }
            Ok((request.exports(), patch))
        });
        match parsed {
            Ok((exports, patch)) => {
                let launch = Launch { is_batch: false, wants_terminal: false, exports };
                self.client.launch = Some(launch);
                self.apply(patch)
            }
            Err(why) => {
                let at = forwarding.variables.first().map(|variable| variable.at);
                let at = at.or(prefix.map(|prefix| prefix.at));
                policy::settle_parse_error(why, self.role, settings, at, reasons)
            }
        }
    }

    #[inline(never)]
    fn edit_tasks(
        &mut self,
        grammar: &dyn TasksGrammar,
        prefixes: &[Option<ProgramPrefix<'p>>],
    ) -> Result<()> {
        let (settings, words) = (self.settings, &self.client.args[self.start..]);
        let mut distinct: Vec<&ProgramPrefix> = prefixes.iter().flatten().collect();
        distinct.dedup_by(|later, earlier| later.words == earlier.words);
        let parsed = self
            .source
            .in_context(settings, |context, _| grammar.add_prefixes(prefixes, words, context));
        match parsed {
            Ok(Ok(patch)) => {
                if !patch.is_empty() {
                    distinct.iter().for_each(|prefix| prefix::explain(prefix, self.reasons));
                }
                self.apply(patch)
            }
            Ok(Err(conflict)) => policy::settle_conflict(conflict, settings, self.reasons),
            Err(why) => {
                let at = distinct.first().map(|prefix| prefix.at);
                policy::settle_parse_error(why, self.role, settings, at, self.reasons)
            }
        }
    }
}
