//! Runs the text for other callers than the real one, to see what it takes from each.
//!
//! A variable of theirs holds a marker. Wherever that turns up afterwards, the text has copied it.

use std::ffi::OsStr;

use super::shell::{self, Differences, Names, Run, Tracing, Variables};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::sys::matches_pattern;

/// What the shell and the module systems keep for themselves.
const BOOKKEEPING: &str = "_ __* _ml* SHLVL PWD OLDPWD PS[0-4] BASH* SHELLOPTS ENV FPATH hpcshim_* \
    LOADEDMODULES _LMFILES_* MODULEPATH* MODULESHOME MODULE_VERSION* MODULES_* *_modshare \
    *_modquar LMOD_* _ModuleTable* IFS UID EUID PPID RANDOM SECONDS LINENO FUNCNAME OPTARG OPTIND \
    ZSH_* KSH_*";
/// The text's own programs need entries here, which go between the marker and `LAST_ENTRY`.
const SEARCHED: &str = "PATH LD_LIBRARY_PATH";
const LAST_ENTRY: &[u8] = b"/dev/null/hpcshim.last";
const SYSTEM_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
/// So many of the variables that it reads are also tried one by one.
const MOST_SINGLES: usize = 24;

/// What the text did for one caller.
pub struct Sample {
    pub before: Variables,
    pub after: Variables,
}

pub struct Samples {
    /// The variables that the text sets or unsets, for any of the callers.
    pub written: Names,
    /// Those that have a marker in `marked`.
    pub varied: Names,
    /// Those with whose marker the text fails.
    pub pinned: Names,
    /// Those that it compares with some value, which none of the callers may have had.
    pub compared: Names,
    pub real: Sample,
    pub marked: Sample,
    pub others: Vec<Sample>,
}

/// It looks like a directory, but nothing can be made there. It holds no list's separator.
pub fn marker(name: &[u8]) -> Word {
    [b"/dev/null/hpcshim.of.", name, b".end"].concat()
}

fn is_bookkeeping(name: &[u8]) -> bool {
    BOOKKEEPING.as_bytes().words().any(|pattern| matches_pattern(pattern, name))
}

impl Sample {
    fn of(run: Run) -> Option<Self> {
        Some(Self { before: run.before, after: run.after.ok()? })
    }

    fn changed(&self) -> impl Iterator<Item = Word> {
        let names = self.before.keys().chain(self.after.keys());
        names.filter(|&name| self.before.get(name) != self.after.get(name)).cloned()
    }
}

struct Sampler<'s> {
    text: &'s OsStr,
    /// The entries of the `SEARCHED` lists.
    searched: Variables,
}

impl Sampler<'_> {
    fn with_markers<'n>(&self, names: impl IntoIterator<Item = &'n Word>) -> Differences {
        let value = |name: &Word| match self.searched.get(name) {
            Some(entries) => [&marker(name)[..], entries, LAST_ENTRY].join(&b':'),
            None => marker(name),
        };
        names.into_iter().map(|name| (name.clone(), Some(value(name)))).collect()
    }

    /// Without PATH the text could start no program.
    fn without<'n>(&self, names: impl IntoIterator<Item = &'n Word>) -> Differences {
        names.into_iter().filter(|name| *name != b"PATH").map(|it| (it.clone(), None)).collect()
    }

    fn trace(&self, differences: &Differences) -> Result<Run> {
        shell::run(self.text, differences, Tracing::On)
    }
}

pub fn sample(text: &OsStr, real: Sample) -> Result<Samples> {
    // With the real entries, the text may skip one that it would add for others.
    let mut sampler = Sampler { text, searched: [(b"PATH".into(), SYSTEM_PATH.into())].into() };
    if sampler.trace(&sampler.with_markers(sampler.searched.keys()))?.after.is_err() {
        sampler.searched = real.before.clone();
        sampler.searched.retain(|name, _| name.is_one_of(SEARCHED));
    }
    let is_wanted = |name: &Word| !is_bookkeeping(name);
    let first = sampler.trace(&Differences::new())?;
    let mut written: Names = real.changed().chain(first.written()).filter(is_wanted).collect();
    let read: Names = first.read().into_iter().filter(is_wanted).collect();

    // Another caller may lead the text to a branch with further variables.
    let named = &written | &read;
    let mut runs = vec![first];
    for differences in [sampler.without(&named), sampler.with_markers(&named)] {
        runs.push(sampler.trace(&differences)?);
    }
    written.extend(runs.iter().flat_map(Run::written).filter(is_wanted));

    let (mut varied, mut pinned) = (&written | &read, Names::new());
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
    for name in read.intersection(&varied).take(MOST_SINGLES) {
        let mut all_but_one = sampler.with_markers(&varied);
        all_but_one.extend(sampler.without([name]));
        callers.push(all_but_one);
    }
    // Those of the first round differ from these in the pinned variables too.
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

/// A test for an empty value is none: some of the callers have had both.
fn is_compared(name: &[u8], marked: &Run) -> bool {
    let marker = marker(name);
    marked.commands().any(|quoted| {
        let words: Vec<Word> =
            quoted.iter().map(|it| it.fields(b'\'').flatten().copied().collect()).collect();
        let has = |wanted: &str| words.iter().any(|word| word.is_one_of(wanted));
        let holds = |part: &[u8]| words.iter().any(|word| word.find(part).is_some());
        let is_with_empty = words.iter().any(Word::is_empty) || has("x X");
        match words.first().map(Word::as_slice) {
            // The trace has this one as it was written.
            Some(b"case") => holds(&[b"$", name].concat()) || holds(&[b"${", name].concat()),
            Some(b"[" | b"[[" | b"test") => {
                holds(&marker) && has("= == != =~ -eq -ne -lt -gt -le -ge") && !is_with_empty
            }
            _ => false,
        }
    })
}
