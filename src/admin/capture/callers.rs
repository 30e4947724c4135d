//! Runs the text for simulated callers, to find out how its result depends on the environment.
//!
//! A simulated caller's variable is either unset or set to a marker, which is a unique value
//! derived from the variable's name. Wherever a marker appears after the run, the text has copied
//! that variable's value.

use std::ffi::OsStr;

use super::shell::{self, Differences, ShellRun, Tracing, VariableNames, Variables};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::sys::matches_pattern;

/// Patterns for the variables that the shell and the module systems use internally. These variables
/// are left out of the profile.
const BOOKKEEPING: &str = "_ __* _ml* SHLVL PWD OLDPWD PS[0-4] BASH* SHELLOPTS ENV FPATH hpcshim_* \
    LOADEDMODULES _LMFILES_* MODULEPATH* MODULESHOME MODULE_VERSION* MODULES_* *_modshare \
    *_modquar LMOD_* _ModuleTable* IFS UID EUID PPID RANDOM SECONDS LINENO FUNCNAME OPTARG OPTIND \
    ZSH_* KSH_*";
/// The search paths that need real entries, because the text's own programs depend on them. The
/// real entries go between the marker and `LAST_ENTRY`.
const SEARCHED: &str = "PATH LD_LIBRARY_PATH";
/// The entry that shows where the caller's own part of a `SEARCHED` list ends.
const LAST_ENTRY: &[u8] = b"/dev/null/hpcshim.last";
const SYSTEM_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
/// The maximum number of variables that get an extra run in which only that variable is unset. The
/// candidates are the variables that the text reads.
const MAX_SINGLES: usize = 24;

/// The environment of one caller before and after a successful run of the text.
pub struct Sample {
    pub before: Variables,
    pub after: Variables,
}

/// Everything that was learned from running the text for the real and the simulated callers.
///
/// The function `sample` collects it, and `captured_edit::find` infers each variable's edit from
/// it.
pub struct Samples {
    /// The variables that the text sets or unsets for any of the callers.
    pub written: VariableNames,
    /// The variables that are set to a marker in the `marked` sample.
    pub varied: VariableNames,
    /// The variables that must keep their real value, because the text fails with a marker in them.
    pub pinned: VariableNames,
    /// The variables that the text compares with some value. It is possible that no sampled caller
    /// had that value, so the text may have a branch that was never run.
    pub compared: VariableNames,
    /// The sample of the user who runs `capture`.
    pub real: Sample,
    /// The sample in which every `varied` variable is set to its marker.
    pub marked: Sample,
    /// The remaining successful runs: a traced run for the real caller, and runs with one or all of
    /// the `varied` variables unset. They serve to verify an edit and to find its fallbacks.
    pub others: Vec<Sample>,
}

/// Returns the marker of the variable `name`. A marker looks like a directory, but nothing can be
/// created under it. It contains no list separator, so it stays a single entry in any list.
pub fn marker(name: &[u8]) -> Word {
    [b"/dev/null/hpcshim.of.", name, b".end"].concat()
}

fn is_bookkeeping(name: &[u8]) -> bool {
    BOOKKEEPING.as_bytes().words().any(|pattern| matches_pattern(pattern, name))
}

impl Sample {
    /// Converts a run into a sample. Returns `None` if the text did not run to its end.
    fn of(run: ShellRun) -> Option<Self> {
        Some(Self { before: run.before, after: run.after.ok()? })
    }

    /// Returns the names of the variables that the run set, changed or unset. A name may repeat.
    fn changed(&self) -> impl Iterator<Item = Word> {
        let names = self.before.keys().chain(self.after.keys());
        names.filter(|&name| self.before.get(name) != self.after.get(name)).cloned()
    }
}

/// Builds the environments of simulated callers, and runs the text in them.
struct Sampler<'s> {
    text: &'s OsStr,
    /// The real entries that the `SEARCHED` lists get in addition to their markers.
    searched: Variables,
}

impl Sampler<'_> {
    /// Describes a caller for whom each of the named variables is set to its marker.
    fn with_markers<'n>(&self, names: impl IntoIterator<Item = &'n Word>) -> Differences {
        let value = |name: &Word| match self.searched.get(name) {
            Some(entries) => [&marker(name)[..], entries, LAST_ENTRY].join(&b':'),
            None => marker(name),
        };
        names.into_iter().map(|name| (name.clone(), Some(value(name)))).collect()
    }

    /// Describes a caller for whom the named variables are unset. PATH is never unset, because the
    /// text could not start any program without it.
    fn without<'n>(&self, names: impl IntoIterator<Item = &'n Word>) -> Differences {
        names.into_iter().filter(|name| *name != b"PATH").map(|it| (it.clone(), None)).collect()
    }

    fn trace(&self, differences: &Differences) -> Result<ShellRun> {
        shell::run(self.text, differences, Tracing::On)
    }
}

/// Runs the text for a series of simulated callers, and returns the results together with `real`,
/// the sample of the real caller.
pub fn sample(text: &OsStr, real: Sample) -> Result<Samples> {
    // Prefer a plain system PATH: given the real entries, the text may skip an entry that is
    // already there but that it would add for other callers. The real entries are used only if the
    // text fails without them.
    let mut sampler = Sampler { text, searched: [(b"PATH".into(), SYSTEM_PATH.into())].into() };
    if sampler.trace(&sampler.with_markers(sampler.searched.keys()))?.after.is_err() {
        sampler.searched = real.before.clone();
        sampler.searched.retain(|name, _| name.is_one_of(SEARCHED));
    }
    let is_wanted = |name: &Word| !is_bookkeeping(name);
    let first = sampler.trace(&Differences::new())?;
    let mut written: VariableNames =
        real.changed().chain(first.written_variables()).filter(is_wanted).collect();
    let read: VariableNames = first.read_variables().into_iter().filter(is_wanted).collect();

    // A different environment may send the text down a branch that writes further variables.
    let named = &written | &read;
    let mut runs = vec![first];
    for differences in [sampler.without(&named), sampler.with_markers(&named)] {
        runs.push(sampler.trace(&differences)?);
    }
    written.extend(runs.iter().flat_map(ShellRun::written_variables).filter(is_wanted));

    // Give every variable its marker. If the text then fails, pin the variables that cause the
    // failure, and as a last resort pin all of them.
    let (mut varied, mut pinned) = (&written | &read, VariableNames::new());
    let mut marked = sampler.trace(&sampler.with_markers(&varied))?;
    if marked.after.is_err() {
        for name in &varied {
            if sampler.trace(&sampler.with_markers([name]))?.after.is_err() {
                pinned.insert(name.clone());
            }
        }
        varied = &varied - &pinned;
        marked = sampler.trace(&sampler.with_markers(&varied))?;
    }
    if marked.after.is_err() {
        pinned.append(&mut varied);
        marked = sampler.trace(&Differences::new())?;
    }

    let mut callers = vec![sampler.without(&varied)];
    for name in read.intersection(&varied).take(MAX_SINGLES) {
        let mut all_but_one = sampler.with_markers(&varied);
        all_but_one.extend(sampler.without([name]));
        callers.push(all_but_one);
    }
    // Drop the two exploratory runs above, because they also varied the pinned variables.
    runs.truncate(1);
    for differences in &callers {
        runs.push(sampler.trace(differences)?);
    }
    let compared = varied.iter().filter(|name| is_compared(name, &marked)).cloned().collect();
    let marked = Sample::of(marked)
        .unwrap_or(Sample { before: real.before.clone(), after: real.after.clone() });
    let others = runs.into_iter().filter_map(Sample::of).collect();
    Ok(Samples { written, varied, pinned, compared, real, marked, others })
}

/// Returns whether the trace of `marked` shows the text comparing the variable `name` with a value,
/// in a `case` or a test command.
///
/// A test for an empty value, including the form `[ x$A = x ]`, does not count: the sampled callers
/// already cover both of its outcomes.
fn is_compared(name: &[u8], marked: &ShellRun) -> bool {
    let marker = marker(name);
    marked.commands().any(|quoted| {
        let words: Vec<Word> =
            quoted.iter().map(|it| it.fields(b'\'').flatten().copied().collect()).collect();
        let has = |wanted: &str| words.iter().any(|word| word.is_one_of(wanted));
        let mentions = |part: &[u8]| words.iter().any(|word| word.find(part).is_some());
        let is_with_empty = words.iter().any(Word::is_empty) || has("x X");
        match words.first().map(Word::as_slice) {
            // bash traces a `case` unexpanded, so the trace has the name and not the marker.
            Some(b"case") => mentions(&[b"$", name].concat()) || mentions(&[b"${", name].concat()),
            Some(b"[" | b"[[" | b"test") => {
                mentions(&marker) && has("= == != =~ -eq -ne -lt -gt -le -ge") && !is_with_empty
            }
            _ => false,
        }
    })
}
