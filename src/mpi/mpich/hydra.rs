//! Hydra, the mpiexec of MPICH, MVAPICH and Intel MPI.
//!
//! `-genv NAME VALUE` reaches every rank, even under `-genvnone` and `-genvlist`. Only Intel's
//! `-envnone` and `-envlist` keep it from a program, which then needs an `-env`. Its `-envexcl`
//! beats that too, and so loses the forwarded names.

use super::hydra_options::{self, Given, Segment, Value, Variable};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{
    Form, Grammar, Patch, Read, Rewrite, Scripts, Secret, Surroundings, Unread, Writer,
};
use crate::job::{Decision, Exports, Forwarding, Job, Kind};
use crate::mpi::app_file::AppFile;

pub struct Hydra;

/// What the writing must know of the call as it was read.
struct Layout {
    typed: Vec<Segment>,
    config_file: Option<AppFile>,
    /// For each line of that file.
    in_file: Vec<Vec<Segment>>,
}

impl Grammar for Hydra {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        _: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let typed = hydra_options::read(words)?;
        // -V is Intel's --version, where MPICH's is -v.
        if typed.is_empty()
            || named(&typed, "h help version info").next().is_some()
            || words == [b"-V"]
        {
            return Err(Unread::NoJob);
        }
        let config_name = values(&typed, "configfile").last();
        let config_file =
            config_name.map(|name| AppFile::read(words, name.spot, around).with_lines_continued());

        let mut job = Job::new(Kind::Ranks);
        job.exports.all = true;
        add_exports(&typed, &mut job.exports);
        let mut in_file = Vec::new();
        for line in config_file.iter().flat_map(|file| &file.lines) {
            let segments = hydra_options::read(line)?;
            add_exports(&segments, &mut job.exports);
            in_file.push(segments);
        }
        Ok(Read { job, writer: Box::new(Layout { typed, config_file, in_file }) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        let variable = hydra_options::read_option(words, index)?.variable?;
        Some(Secret { spot: variable.spot, form: Form::Value })
    }
}

/// The options that have one of these names.
fn named<'s>(segments: &'s [Segment], names: &'s str) -> impl Iterator<Item = &'s Given> {
    let options = segments.iter().flat_map(|segment| &segment.options);
    options.filter(|given| given.name.is_one_of(names))
}

fn values<'s>(segments: &'s [Segment], names: &'s str) -> impl Iterator<Item = &'s Value> {
    named(segments, names).filter_map(|given| given.value.as_ref())
}

fn variables<'s>(segments: &'s [Segment], names: &'s str) -> impl Iterator<Item = &'s Variable> {
    named(segments, names).filter_map(|given| given.variable.as_ref())
}

fn add_exports(segments: &[Segment], exports: &mut Exports) {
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

impl Writer for Layout {
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p> {
        let forwarding = &decision.forwarding;
        let mut rewrite = Rewrite { forwarded_by: Some("-genv"), ..Rewrite::default() };
        for variable in &forwarding.variables {
            if self.users_global(variable.name).is_none() {
                rewrite.patch.insert(0, [b"-genv", variable.name, &variable.value]);
            }
        }
        rewrite.patch.append(self.patch_for(&self.typed, forwarding));
        if let Some(file) = &self.config_file {
            let patches = self.in_file.iter().map(|line| self.patch_for(line, forwarding));
            file.rewrite(patches.collect(), forwarding, &mut rewrite);
        }
        rewrite
    }
}

impl Layout {
    /// The value of the user's last `-genv` of that name.
    fn users_global(&self, name: &[u8]) -> Option<&[u8]> {
        let lines = [&self.typed].into_iter().chain(&self.in_file);
        let given = lines.flat_map(|segments| variables(segments, "genv"));
        given.filter(|variable| variable.name == name).last().map(|variable| &variable.value[..])
    }

    /// For the command line, or for one line of the file.
    fn patch_for(&self, segments: &[Segment], forwarding: &Forwarding) -> Patch {
        let mut patch = Patch::default();
        for variable in variables(segments, "genv env") {
            if let Some(merged) = forwarding.merged_value(&variable.name, &variable.value) {
                patch.replace(variable.spot, merged);
            }
        }
        for list in values(segments, "envexcl") {
            let others: Vec<&[u8]> =
                list.text.fields(b',').filter(|name| !forwarding.contains(name)).collect();
            if others.join(&b',') != list.text {
                patch.replace(list.spot, others.join(&b','));
            }
        }
        for segment in segments {
            let alone = std::slice::from_ref(segment);
            if named(alone, "envnone envlist").next().is_none() {
                continue;
            }
            let own: Vec<&Word> = variables(alone, "env").map(|variable| &variable.name).collect();
            for variable in forwarding.missing_from(&own) {
                let value = match self.users_global(variable.name) {
                    Some(user) => forwarding.merged_value(variable.name, user).unwrap_or(user),
                    None => &variable.value,
                };
                patch.insert(segment.start, [b"-env", variable.name, value]);
            }
        }
        patch
    }
}

#[cfg(test)]
mod tests {
    use super::Hydra;
    use crate::grammar::testing::{forward_v, summary, written};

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
            assert_eq!(written(&Hydra, line, file, forward_v), expected);
        }
        assert_eq!(summary(&Hydra, "--version", ""), "NoJob");
        assert_eq!(summary(&Hydra, "-odd app -genv V x", ""), "unknown -odd");
    }
}
