//! Hydra, the mpiexec of MPICH, MVAPICH and Intel MPI.
//!
//! `-genv NAME VALUE` reaches every rank, even under `-genvnone` and `-genvlist`. Only Intel's
//! `-envnone` and `-envlist` keep such a variable from a program, which then needs an `-env` of its
//! own. Intel's `-envexcl` overrides even that, so the forwarded names are removed from its list.

use super::hydra_options::{self, HydraOption, HydraSegment, OptionValue, VariableOption};
use super::{config_file, prefix};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, ParseError, Patch, ProgramPrefix, RanksGrammar, RanksRequest};
use crate::job::{Exports, Forwarding};
use crate::mpi::app_file::AppFile;

/// The grammar of Hydra's command line.
pub struct Hydra;

/// A parsed call, with the positions at which variables can be added or edited.
struct ParsedHydra<'w> {
    words: &'w [Word],
    /// The segments of the command line, one for each program.
    typed: Vec<HydraSegment>,
    config_file: Option<AppFile>,
    /// The segments on each line of `config_file`.
    in_file: Vec<Vec<HydraSegment>>,
}

impl RanksGrammar for Hydra {
    fn parse<'w>(
        &self,
        words: &'w [Word],
        context: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError> {
        let typed = hydra_options::read(words)?;
        let asks_for_help = named(&typed, "h help version info").next().is_some();
        // Intel MPI prints its version for -V, where MPICH uses -v.
        if asks_for_help || words == [b"-V"] {
            return Err(ParseError::NoJob);
        }
        let config_name = values(&typed, "configfile").last();
        let read = config_name.map(|name| config_file::read(words, name.position, context));
        let (config_file, in_file) = read.transpose()?.unzip();
        let in_file = in_file.unwrap_or_default();
        Ok(Box::new(ParsedHydra { words, typed, config_file, in_file }))
    }
}

impl SecretFinder for Hydra {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        let variable = hydra_options::read_option(words, index)?.variable?;
        Some(Secret { position: variable.position, form: SecretForm::Value })
    }
}

/// Yields the options that have one of these space-separated names.
fn named<'s>(
    segments: &'s [HydraSegment],
    names: &'s str,
) -> impl Iterator<Item = &'s HydraOption> {
    let options = segments.iter().flat_map(|segment| &segment.options);
    options.filter(|option| option.name.is_one_of(names))
}

fn values<'s>(
    segments: &'s [HydraSegment],
    names: &'s str,
) -> impl Iterator<Item = &'s OptionValue> {
    named(segments, names).filter_map(|option| option.value.as_ref())
}

fn variables<'s>(
    segments: &'s [HydraSegment],
    names: &'s str,
) -> impl Iterator<Item = &'s VariableOption> {
    named(segments, names).filter_map(|option| option.variable.as_ref())
}

fn add_exports(segments: &[HydraSegment], exports: &mut Exports) {
    if named(segments, "genvnone genvlist").next().is_some() {
        exports.all = false;
    }
    for list in values(segments, "genvlist envlist") {
        list.text.fields(b',').for_each(|name| exports.add(name));
    }
    for variable in variables(segments, "genv env") {
        exports.values.push((variable.name.clone(), variable.value.clone()));
    }
}

impl RanksRequest for ParsedHydra<'_> {
    fn exports(&self) -> Exports {
        let mut exports = Exports { all: true, ..Exports::default() };
        for segments in [&self.typed].into_iter().chain(&self.in_file) {
            add_exports(segments, &mut exports);
        }
        exports
    }

    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)> {
        let mut patch = Patch::default();
        for variable in &forwarding.variables {
            // Nothing is added to a call without arguments, so that Hydra still prints its usage.
            if self.users_global(&variable.name).is_none() && !self.words.is_empty() {
                patch.insert(0, [&b"-genv"[..], &variable.name, &variable.value]);
            }
        }
        patch = self.patch_for(&self.typed, forwarding, patch);
        if let Some(file) = &self.config_file {
            let patches =
                self.in_file.iter().map(|line| self.patch_for(line, forwarding, Patch::default()));
            file.rewrite(patches.collect(), &mut patch)
                .map_err(|it| forwarding.conflict(it.why, it.fix))?;
        }
        Ok((patch, "-genv"))
    }

    fn add_prefix(
        &self,
        prefix: &ProgramPrefix,
        patch: Patch,
        context: &ClientContext,
    ) -> Result<Patch> {
        let file = self.config_file.as_ref().map(|file| (file, &self.in_file[..]));
        prefix::add_prefix(prefix, (self.words, &self.typed), file, patch, context)
    }
}

impl ParsedHydra<'_> {
    /// Returns the value of the user's last `-genv` for this variable, in the command line or the
    /// file.
    fn users_global(&self, name: &[u8]) -> Option<&[u8]> {
        let lines = [&self.typed].into_iter().chain(&self.in_file);
        let globals = lines.flat_map(|segments| variables(segments, "genv"));
        globals.filter(|variable| variable.name == name).last().map(|variable| &variable.value[..])
    }

    /// Adds to `patch` the edits that the command line, or one line of the file, needs.
    fn patch_for(
        &self,
        segments: &[HydraSegment],
        forwarding: &Forwarding,
        mut patch: Patch,
    ) -> Patch {
        for variable in variables(segments, "genv env") {
            if let Some(merged) = forwarding.merged_value(&variable.name, &variable.value) {
                patch.replace(variable.position, merged);
            }
        }
        for list in values(segments, "envexcl") {
            let others: Vec<&[u8]> =
                list.text.fields(b',').filter(|name| !forwarding.contains(name)).collect();
            if others.join(&b',') != list.text {
                patch.replace(list.position, others.join(&b','));
            }
        }
        for segment in segments {
            let alone = std::slice::from_ref(segment);
            if named(alone, "envnone envlist").next().is_none() {
                continue;
            }
            let own: Vec<&Word> = variables(alone, "env").map(|variable| &variable.name).collect();
            for variable in forwarding.missing_from(&own) {
                let name = &variable.name;
                let value = match self.users_global(name) {
                    Some(user) => forwarding.merged_value(name, user).unwrap_or(user.to_vec()),
                    None => variable.value.clone(),
                };
                patch.insert(segment.start, [b"-env".to_vec(), name.clone(), value]);
            }
        }
        patch
    }
}

#[cfg(test)]
mod tests {
    use super::Hydra;
    use crate::grammar::testing::{forwarded_to_ranks, parse_error};

    #[test]
    fn every_spelling_of_a_variable_is_merged() {
        let cases = [
            ("-n 2 app -genv V x", "", "-genv V site -n 2 app -genv V x"),
            ("-genv V x app", "", "-genv V site:x app"),
            ("-genv V=x app", "", "-genv V=site:x app"),
            ("-l --genv=V x app", "", "-l --genv=V site:x app"),
            ("one : -env=V=x two", "", "-genv V site one : -env=V=site:x two"),
            ("---GENV V x app", "", "---GENV V site:x app"),
            ("-silent-abort app -genv V x", "", "-genv V site -silent-abort app -genv V x"),
            ("-odd 1 app", "", "-genv V site -odd 1 app"),
            ("one : -envnone two", "", "-genv V site one : -env V site -envnone two"),
            ("-genv V x -envlist A app", "", "-env V site:x -genv V site:x -envlist A app"),
            ("-envexcl A,V app", "", "-genv V site -envexcl A app"),
            ("-configfile job", "app \\\n-genv V x", "-genv V site -configfile job"),
            ("-configfile job", "-n 1 app", "-genv V site -configfile job"),
            ("-configfile job", "# note\n-genv V x app", "-configfile <-genv V site:x app>"),
        ];
        for (line, file, expected) in cases {
            assert_eq!(forwarded_to_ranks(&Hydra, line, file), expected);
        }
        assert_eq!(parse_error(&Hydra, "--version", ""), "NoJob");
        assert_eq!(parse_error(&Hydra, "-odd app -genv V x", ""), "unknown -odd");
    }
}
