//! `forward` under Open MPI's mpirun.
//!
//! `-x` covers one segment, or one line of an app file. Open MPI 4 aborts if it meets `-x` together
//! with `mca_base_env_list`, so where that list is in use it is extended instead.

pub mod parameters;
mod segment;

use super::app_file::{lines_of, rewrite_file};
use super::forward::variable_name;
use super::script::directive_words;
use super::{Forwarded, Launch, Patch, Work};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use parameters::Parameters;
use segment::Segment;

const LIST: &str = "mca_base_env_list";

#[inline(never)]
pub(super) fn apply(args: &[Word], launch: &mut Launch) -> Result<Patch> {
    let mut patch = Patch::default();
    let segments = segment::read(args);
    if segments.is_empty() || segments.iter().any(|segment| segment.asks_for_help) {
        return Ok(patch);
    }
    launch.outcome.work = Work::Interactive { asks_for_terminal: false };
    let app_file = segments.iter().find_map(|segment| segment.app_file);
    let app_lines =
        app_file.map(|index| lines_of(&launch.read_options(&args[index]))).unwrap_or_default();
    let app_segments: Vec<Vec<Segment>> =
        app_lines.iter().map(|words| segment::read(words)).collect();
    let typed: Vec<&[u8]> = segments
        .iter()
        .chain(app_segments.iter().flatten())
        .flat_map(|segment| &segment.exports)
        .map(|&(_, value)| value)
        .collect();
    launch.export_named(&typed);

    // What the user forwards for every segment. A later `-x NAME` of ours would beat it.
    let mut common: Vec<Word> = segments
        .iter()
        .flat_map(|segment| &segment.tune_files)
        .flat_map(|file| tuned(&launch.read_options(file)))
        .collect();
    if let Some(list) = EnvList::read(args, &segments, launch) {
        launch.export_named(&list.items);
        if typed.is_empty() {
            list.extend(&common, launch, &mut patch)?;
            return Ok(patch);
        }
        common.extend(list.items);
    }

    // Open MPI 5 takes the first `-x` of a name for all segments.
    let is_global = !typed.is_empty()
        && segments.len() + app_lines.len() > 1
        && launch.program.is_some_and(is_version_5);
    let added = |own: &Segment| -> Vec<Word> {
        let own: Vec<&[u8]> = own.exports.iter().map(|&(_, value)| value).collect();
        to_add(&launch.forwarded, if is_global { &typed } else { &own }, &common)
    };
    let edit = |words: &[Word], segments: &[Segment]| {
        let mut patch = Patch::default();
        for segment in segments.iter().filter(|segment| segment.app_file.is_none()) {
            patch.insert(
                segment.start,
                added(segment).into_iter().flat_map(|export| [b"-x".to_vec(), export]),
            );
        }
        for &(index, value) in segments.iter().flat_map(|segment| &segment.exports) {
            if let Some(merged) = launch.forwarded.merge_assignment(value) {
                patch.replace(
                    index,
                    [&words[index][..words[index].len() - value.len()], &merged].concat(),
                );
            }
        }
        patch
    };
    patch = edit(args, &segments);
    let app_patches: Vec<Patch> = app_lines
        .iter()
        .zip(&app_segments)
        .map(|(words, segments)| edit(words, segments))
        .collect();
    if let Some(index) = app_file {
        rewrite_file(
            index,
            app_lines.iter().cloned().zip(app_patches).collect(),
            launch,
            &mut patch,
        )?;
    }
    launch.note_forwarding("-x");
    Ok(patch)
}

/// `NAME`, or `NAME=VALUE` with the user's common value merged, for each that `given` lacks.
fn to_add(forwarded: &Forwarded, given: &[impl AsRef<[u8]>], common: &[Word]) -> Vec<Word> {
    let export = |name: &[u8]| match common.iter().rfind(|word| variable_name(word) == name) {
        Some(word) => forwarded.merge_assignment(word).unwrap_or_else(|| word.clone()),
        None => name.to_vec(),
    };
    forwarded.missing_from(given).into_iter().map(export).collect()
}

/// What a `--tune` file forwards.
fn tuned(text: &[u8]) -> Vec<Word> {
    let words: Vec<Word> = text.fields(b'\n').flat_map(directive_words).collect();
    words
        .windows(2)
        .filter(|pair| pair[0].is_one_of("-x --x"))
        .map(|pair| pair[1].clone())
        .collect()
}

fn is_version_5(mpirun: &[u8]) -> bool {
    mpirun.as_path().canonicalize().is_ok_and(|real| !real.with_file_name("orted").exists())
}

/// `mca_base_env_list`.
struct EnvList {
    items: Vec<Word>,
    delimiter: u8,
    /// The place of its value, if it is on the command line.
    index: Option<usize>,
}

impl EnvList {
    fn read(args: &[Word], segments: &[Segment], launch: &Launch) -> Option<Self> {
        let places = || segments.iter().flat_map(|segment| &segment.parameters).copied();
        let typed = places().map(|place| (args[place].clone(), args[place + 1].clone())).collect();
        let parameters =
            Parameters::read(LIST, typed, &launch.env, launch.program.map(Bytes::as_path));
        let delimiter = parameters
            .get("mca_base_env_list_delimiter")
            .and_then(|text| text.first().copied())
            .unwrap_or(b';');
        let items = parameters
            .get(LIST)?
            .fields(delimiter)
            .filter(|item| !item.is_empty())
            .map(<[u8]>::to_vec)
            .collect();
        Some(Self {
            items,
            delimiter,
            index: places().find(|&place| args[place] == LIST.as_bytes()).map(|place| place + 1),
        })
    }

    fn extend(&self, common: &[Word], launch: &mut Launch, patch: &mut Patch) -> Result<()> {
        let forwarded = &launch.forwarded;
        let mut items: Vec<Word> = self
            .items
            .iter()
            .map(|item| forwarded.merge_assignment(item).unwrap_or_else(|| item.clone()))
            .collect();
        items.extend(to_add(forwarded, &self.items, common));
        if items.iter().any(|item| item.contains(&self.delimiter)) {
            return launch.cannot_forward(
                format!("a value holds the delimiter of {LIST}"),
                "set mca_base_env_list_delimiter to another character",
            );
        }
        let list = items.join(&self.delimiter);
        match self.index {
            _ if items == self.items => {}
            Some(index) => patch.replace(index, list),
            None => patch.insert(0, [b"--mca".to_vec(), LIST.into(), list]),
        }
        launch.note_forwarding(LIST);
        Ok(())
    }
}
