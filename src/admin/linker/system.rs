//! Finds out how this machine's dynamic loader is configured, and caches the ELF files that have
//! been read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use super::object::{Architecture, Object};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::children::output_within;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A program that every machine has and that is native to it. Its ELF headers give the machine's
/// architecture and the path of the system's loader.
const SHELL: &str = "/bin/sh";

type ReadResult = Result<Rc<Object>, Rc<io::Error>>;

/// The inputs of the loader's search that depend on the machine, and not on the program.
///
/// A subcommand creates one with `probe` and shares it among all its surveys, so that each file is
/// parsed only once.
pub struct System {
    /// The machine's architecture, or `None` if `SHELL` cannot be read.
    pub architecture: Option<Architecture>,
    /// The subdirectories that the loader tries below each search directory, in order of
    /// preference. The last is the empty path, which stands for the directory itself.
    subdirectories: Vec<PathBuf>,
    pub default_directories: Vec<PathBuf>,
    /// The value of `$LIB` in a search path.
    pub lib: Word,
    /// The value of `$PLATFORM` in a search path.
    pub platform: Word,
    /// The paths that ld.so.cache lists for each library name.
    pub cache: BTreeMap<Word, Vec<PathBuf>>,
    /// The content of /etc/ld.so.preload.
    pub preload: Word,
    /// The cached results of `object`, keyed by path.
    objects: RefCell<BTreeMap<Word, ReadResult>>,
    /// The cached results of `search_directories`, keyed by directory.
    directories: RefCell<BTreeMap<Word, Rc<[PathBuf]>>>,
}

impl System {
    /// Queries the system's own loader and ldconfig. No program that is being inspected is run.
    pub fn probe() -> Self {
        let shell = Object::read(Path::new(SHELL)).ok();
        let loader = shell.as_ref().and_then(|shell| shell.interpreter.as_ref());
        let trace = loader.map(|loader| trace_of(loader.as_path())).unwrap_or_default();
        // The first search path in the trace is the one that `trace_of` passed to the loader, and
        // the second is the loader's default.
        let mut paths = trace.fields(b'\n').filter_map(|line| {
            line[line.find(b"search path=")?..].cut(b'=')?.1.fields(b'\t').next()
        });
        let (given, default) = (
            paths.next().unwrap_or_default(),
            paths.next().unwrap_or(b"/lib64:/usr/lib64:/lib:/usr/lib"),
        );
        let below = |prefix: &'static [u8]| {
            given.fields(b':').filter_map(move |path| path.strip_prefix(prefix))
        };

        let mut subdirectories: Vec<PathBuf> =
            below(b"/dev/null/3/").map(|path| path.as_path().into()).collect();
        let is_plain =
            |path: &&Path| !subdirectories.iter().any(|subdirectory| path.ends_with(subdirectory));
        let default_directories =
            default.fields(b':').map(Bytes::as_path).filter(is_plain).map(PathBuf::from).collect();
        subdirectories.push(PathBuf::new());
        Self {
            architecture: shell.map(|shell| shell.architecture),
            subdirectories,
            default_directories,
            lib: below(b"/dev/null/1/").next_back().unwrap_or(b"lib64").to_vec(),
            platform: below(b"/dev/null/2/")
                .next_back()
                .unwrap_or(std::env::consts::ARCH.as_bytes())
                .to_vec(),
            cache: read_cache(),
            preload: std::fs::read("/etc/ld.so.preload").unwrap_or_default(),
            objects: RefCell::default(),
            directories: RefCell::default(),
        }
    }

    /// Returns the parsed ELF file at `path`. The result is cached, even if it is an error.
    pub fn object(&self, path: &Path) -> ReadResult {
        let mut objects = self.objects.borrow_mut();
        objects
            .entry(path_bytes(path).to_vec())
            .or_insert_with(|| Object::read(path).map(Rc::new).map_err(Rc::new))
            .clone()
    }

    /// Returns the directories that the loader tries for one entry of a search path: the existing
    /// subdirectories for this processor, followed by `directory` itself.
    pub fn search_directories(&self, directory: &Path) -> Rc<[PathBuf]> {
        let places = || {
            let all = self.subdirectories.iter().map(|subdirectory| directory.join(subdirectory));
            all.filter(|place| place == directory || place.is_dir()).collect()
        };
        self.directories
            .borrow_mut()
            .entry(path_bytes(directory).to_vec())
            .or_insert_with(places)
            .clone()
    }
}

/// Returns the loader's debug output for a library path of three directories that cannot exist. The
/// output shows how `$LIB` and `$PLATFORM` expand, and which subdirectories the loader tries below
/// each directory.
fn trace_of(loader: &Path) -> Word {
    let probes = "/dev/null/1/$LIB:/dev/null/2/$PLATFORM:/dev/null/3";
    let mut command = Command::new(loader);
    command.env_clear().env("LD_DEBUG", "libs");
    command.args(["--inhibit-cache", "--library-path", probes, "--list", SHELL]);
    output_within(command.stdin(Stdio::null()), TIME_LIMIT)
        .map(|output| output.stderr)
        .unwrap_or_default()
}

/// Reads ld.so.cache by parsing the output of `ldconfig -p`, which has lines such as
/// `libz.so.1 (libc6,x86-64) => /lib/libz.so.1`.
fn read_cache() -> BTreeMap<Word, Vec<PathBuf>> {
    let listing = output_within(
        Command::new("/sbin/ldconfig").env_clear().arg("-p").stdin(Stdio::null()),
        TIME_LIMIT,
    )
    .map(|output| output.stdout)
    .unwrap_or_default();
    let mut cache = BTreeMap::<_, Vec<_>>::new();
    for line in listing.fields(b'\n') {
        if let (Some(name), Some(arrow)) = (line.words().next(), line.find(b" => ")) {
            cache.entry(name.to_vec()).or_default().push(line[arrow + 4..].as_path().into());
        }
    }
    cache
}
