//! Parses a call of Open MPI's mpirun, and adds the forwarded variables to it.
//!
//! `-x` covers one segment, or one line of an app file. Open MPI 4 aborts if it meets `-x` together
//! with `mca_base_env_list` (schizo_ompi.c, `parse_env`), so where that list is in use it is
//! extended instead.

use super::env_list::{self, EnvList};
use super::parameter_file::ParameterFile;
use super::prefix;
use super::segment::{self, MpirunOption, MpirunSegment};
use crate::base::bytes::{Bytes, Word, name_of};
use crate::base::error::Result;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{
    ClientContext, ParseError, Patch, ProgramPrefix, RanksGrammar, RanksRequest, ValuePosition,
};
use crate::job::{Exports, Forwarding};
use crate::mpi::app_file::{AppFile, Dialect};

/// The grammar of mpirun's command line.
pub struct Mpirun;

/// A parsed call, with the positions at which variables can be added or edited.
struct ParsedMpirun<'w> {
    words: &'w [Word],
    segments: Vec<MpirunSegment>,
    app_file: Option<AppFile>,
    /// The segments on each line of `app_file`.
    app_segments: Vec<Vec<MpirunSegment>>,
    /// The items of every `-x`.
    exported: Vec<Word>,
    /// The `-x` items that apply to every segment that has no `-x` of its own for that variable.
    global: Vec<Word>,
    /// The items that the user forwards to all segments by other means than a `-x` argument. Adding
    /// a plain `-x NAME` would override their values.
    common: Vec<Word>,
    /// The user's `mca_base_env_list`, if the forwarded variables must go there instead of in `-x`.
    list: Option<EnvList>,
}

impl RanksGrammar for Mpirun {
    fn parse<'w>(
        &self,
        words: &'w [Word],
        context: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError> {
        let segments = segment::read(words, &|| context.program.map(|_| dialect(context)))?;
        if segments.is_empty() || segments.iter().any(|segment| segment.asks_for_help) {
            return Err(ParseError::NoJob);
        }
        let app_name = segments.iter().find_map(|segment| segment.app_file);
        let app_file = app_name.map(|name| AppFile::read(words, name, dialect(context), context));
        let app_segments = app_file.as_ref().map_or(Ok(Vec::new()), segments_in)?;
        let every_segment = segments.iter().chain(app_segments.iter().flatten());
        let exported: Vec<Word> = every_segment.flat_map(exported_by).collect();

        let mut tuned = ParameterFile::default();
        for file in segments.iter().flat_map(|segment| &segment.parameter_files) {
            tuned.add(&context.read_options(file), env_list::NAME);
        }
        let mut common = tuned.exports;
        let mut list = EnvList::read(words, &segments, tuned.parameters, context);
        // Only Open MPI 5 accepts both a list and `-x`, so if the user has both, one more `-x` is
        // safe.
        if !exported.is_empty()
            && let Some(mut list) = list.take()
        {
            common.append(&mut list.items);
        }

        // Open MPI 5 applies the first program's `-x` to the others too.
        let mut global = Vec::new();
        let has_several = segments.len() + app_segments.len() > 1;
        if has_several && !exported.is_empty() && dialect(context) == Dialect::OpenMpi5 {
            let first_of_file = app_segments.iter().flatten().take(1);
            global = segments[..1].iter().chain(first_of_file).flat_map(exported_by).collect();
        }
        let parsed = ParsedMpirun {
            words,
            segments,
            app_file,
            app_segments,
            exported,
            global,
            common,
            list,
        };
        Ok(Box::new(parsed))
    }
}

impl SecretFinder for Mpirun {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        // The list is treated as one item, which hides everything from its first value on, whatever
        // its delimiter is.
        let position = match segment::read_option(words, index)? {
            MpirunOption::Export(position) => position,
            MpirunOption::Parameter if words.get(index + 1)? == env_list::NAME.as_bytes() => {
                ValuePosition::whole(index + 2)
            }
            MpirunOption::Other(last) => return secret_of_skipped(words, index, last),
            _ => return None,
        };
        Some(Secret { position, form: SecretForm::Item })
    }
}

/// Finds a variable's value in an option of Open MPI 5 that needs no edit, and whose arguments go
/// from `index` to `last`. One of them is `--mca=mca_base_env_list VALUE`: in that spelling the
/// list is accepted, but not forwarded.
fn secret_of_skipped(words: &[Word], index: usize, last: usize) -> Option<Secret> {
    let (name, attached) = words[index].cut(b'=').unwrap_or((&words[index], b""));
    let form = match name.strip_prefix(b"--").unwrap_or(&name[1..]) {
        b"append-env" | b"prepend-env" => SecretForm::Value,
        b"set-env" => SecretForm::Item,
        _ if last > index && attached == env_list::NAME.as_bytes() => SecretForm::Item,
        _ => return None,
    };
    let value = if last == index { attached } else { words.get(last)? };
    Some(Secret { position: ValuePosition::ending(words, last, value), form })
}

fn exported_by(segment: &MpirunSegment) -> Vec<Word> {
    segment.exports.iter().map(|export| export.item.clone()).collect()
}

/// Returns the segments on each line of an app file.
fn segments_in(file: &AppFile) -> Result<Vec<Vec<MpirunSegment>>, ParseError> {
    let release = &|| Some(file.dialect);
    let of_line = |line: &Vec<Word>| match file.dialect {
        Dialect::OpenMpi4 => Ok(vec![MpirunSegment::read(line, 0, release)?]),
        _ => segment::read(line, release),
    };
    file.lines.iter().map(of_line).collect()
}

/// Returns whether this mpirun belongs to Open MPI 4 or 5. Version 5 has no orted beside mpirun,
/// because it uses prted. Version 4 is assumed if the program's path is not known.
fn dialect(context: &ClientContext) -> Dialect {
    match context.program.and_then(|mpirun| mpirun.as_path().canonicalize().ok()) {
        Some(real) if !real.with_file_name("orted").exists() => Dialect::OpenMpi5,
        _ => Dialect::OpenMpi4,
    }
}

impl RanksRequest for ParsedMpirun<'_> {
    fn exports(&self) -> Exports {
        let mut exports = Exports::default();
        let listed = self.list.iter().flat_map(|list| &list.items);
        self.exported.iter().chain(&self.common).chain(listed).for_each(|item| exports.add(item));
        exports
    }

    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)> {
        if let Some(list) = &self.list {
            let patch = list.patch(self.items_lacking(&list.items, forwarding), forwarding)?;
            return Ok((patch, env_list::NAME));
        }
        let mut patch = self.patch_for(&self.segments, forwarding);
        if let Some(file) = &self.app_file {
            if file.is_stream && !forwarding.is_empty() {
                let why = "the file of --app is not a regular file, and can be read only once";
                return Err(forwarding.conflict(why, "name a regular file that has the programs"));
            }
            let patches = self.app_segments.iter().map(|line| self.patch_for(line, forwarding));
            file.rewrite(patches.collect(), &mut patch)
                .map_err(|it| forwarding.conflict(it.why, it.fix))?;
        }
        Ok((patch, "-x"))
    }

    fn add_prefix(
        &self,
        prefix: &ProgramPrefix,
        patch: Patch,
        context: &ClientContext,
    ) -> Result<Patch> {
        let app_file = self.app_file.as_ref().map(|file| (file, &self.app_segments[..]));
        prefix::add_prefix(prefix, (self.words, &self.segments), app_file, patch, context)
    }
}

impl ParsedMpirun<'_> {
    /// Returns the edits that the command line, or one line of an app file, needs.
    fn patch_for(&self, segments: &[MpirunSegment], forwarding: &Forwarding) -> Patch {
        let mut patch = Patch::default();
        for segment in segments {
            for export in &segment.exports {
                if let Some(merged) = forwarding.merged_item(&export.item) {
                    patch.replace(export.position, merged);
                }
            }
            // This segment's programs are in the app file, each of whose lines gets its own `-x`.
            if segment.app_file.is_some() {
                continue;
            }
            let present = [exported_by(segment), self.global.clone()].concat();
            for item in self.items_lacking(&present, forwarding) {
                patch.insert(segment.start, [b"-x".to_vec(), item]);
            }
        }
        patch
    }

    /// Returns an item for each forwarded variable that `present` lacks. That is the user's item
    /// from `common` with the site's value merged in, or else the variable's own item.
    fn items_lacking(&self, present: &[Word], forwarding: &Forwarding) -> Vec<Word> {
        let mut items = Vec::new();
        for variable in forwarding.missing_from(present) {
            items.push(match self.common.iter().rfind(|item| name_of(item) == variable.name) {
                Some(item) => forwarding.merged_item(item).unwrap_or_else(|| item.clone()),
                None => variable.item(),
            });
        }
        items
    }
}

#[cfg(test)]
mod tests {
    use super::Mpirun;
    use crate::grammar::testing::{forwarded_to_ranks, parse_error};

    #[test]
    fn every_segment_gets_the_variable() {
        let cases = [
            ("-n 2 app -x V=x", "", "-x V -n 2 app -x V=x"),
            ("--oversubscribe -x V=x app", "", "--oversubscribe -x V=site:x app"),
            ("one : -xV=x two", "", "-x V one : -xV=site:x two"),
            ("--app job", "-n 1 app # note", "--app <-x V -n 1 app # note>"),
            ("--tune job app", "-x V=x", "-x V=site:x --tune job app"),
            (
                "--tune job app",
                "mca_base_env_list = A",
                "--mca mca_base_env_list A;V --tune job app",
            ),
            (
                "--tune=job app",
                "--mca mca_base_env_list A",
                "--mca mca_base_env_list A;V --tune=job app",
            ),
            ("--app=job", "app", "--app=<-x V app>"),
            ("--oversub app -x V=x", "", "-x V --oversub app -x V=x"),
            ("--odd 1 app", "", "-x V --odd 1 app"),
            ("--mca mca_base_env_list A app", "", "--mca mca_base_env_list A;V app"),
            ("OMPI_MCA_mca_base_env_list=V=x app", "", "--mca mca_base_env_list V=site:x app"),
        ];
        for (line, file, expected) in cases {
            assert_eq!(forwarded_to_ranks(&Mpirun, line, file), expected);
        }
        assert_eq!(parse_error(&Mpirun, "-n 2 --help", ""), "NoJob");
        assert_eq!(parse_error(&Mpirun, "--odd app -x V=x", ""), "unknown --odd");
    }
}
