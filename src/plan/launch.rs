//! Makes the last edits to a launcher's arguments: it adds the variables that an MPI must forward,
//! and `args_before_program`. Both concern the processes that the launcher starts, and not what a
//! job asks for.

use super::planned::{ClientCall, Launch};
use super::prefix;
use super::source::ProcessSource;
use crate::base::error::Result;
use crate::grammar::{Grammar, Patch, Prefix, RanksGrammar, TasksGrammar};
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
        let prefixes = if has_prefix { self.prefixes()? } else { Vec::new() };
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
    fn prefixes(&self) -> Result<Vec<Option<Prefix<'p>>>> {
        let call = self.source.call;
        if call.is_bypassed() || call.is_repeat || !self.role.takes_prefix(self.settings)? {
            return Ok(Vec::new());
        }
        let whole = std::slice::from_ref(self.settings);
        let each = if self.component_settings.is_empty() { whole } else { self.component_settings };
        each.iter().map(|it| prefix::expand(it, self.source.caller.expander())).collect()
    }

    fn edit_ranks(
        &mut self,
        grammar: &dyn RanksGrammar,
        prefix: Option<&Prefix<'p>>,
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
                        patch = extended;
                        prefix::explain(prefix, reasons);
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
                self.client.apply(patch, self.start);
                Ok(())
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
        prefixes: &[Option<Prefix<'p>>],
    ) -> Result<()> {
        let (settings, words) = (self.settings, &self.client.args[self.start..]);
        let mut distinct: Vec<&Prefix> = prefixes.iter().flatten().collect();
        distinct.dedup_by(|later, earlier| later.words == earlier.words);
        let parsed = self
            .source
            .in_context(settings, |context, _| grammar.add_prefixes(prefixes, words, context));
        match parsed {
            Ok(Ok(patch)) => {
                if !patch.is_empty() {
                    distinct.iter().for_each(|prefix| prefix::explain(prefix, self.reasons));
                }
                self.client.apply(patch, self.start);
                Ok(())
            }
            Ok(Err(conflict)) => policy::settle_conflict(conflict, settings, self.reasons),
            Err(why) => {
                let at = distinct.first().map(|prefix| prefix.at);
                policy::settle_parse_error(why, self.role, settings, at, self.reasons)
            }
        }
    }
}
