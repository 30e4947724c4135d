//! This machine's side of the loader's search, and the files that have been read so far.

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
/// A program that every machine has, and that is the machine's own.
const SHELL: &str = "/bin/sh";

type Reading = Result<Rc<Object>, Rc<io::Error>>;

pub struct System {
    pub architecture: Option<Architecture>,
    /// Tried below each directory, best first. The last is empty.
    subdirectories: Vec<PathBuf>,
    pub default_directories: Vec<PathBuf>,
    /// What `$LIB` and `$PLATFORM` stand for.
    pub lib: Word,
    pub platform: Word,
    /// ld.so.cache, by library name.
    pub cache: BTreeMap<Word, Vec<PathBuf>>,
    pub preload: Word,
    objects: RefCell<BTreeMap<Word, Reading>>,
    existing: RefCell<BTreeMap<Word, Rc<[PathBuf]>>>,
}

impl System {
    /// Asks the system's own loader and ldconfig. Nothing that is being inspected is run.
    pub fn probe() -> Self {
        let shell = Object::read(Path::new(SHELL)).ok();
        let loader = shell.as_ref().and_then(|shell| shell.interpreter.as_ref());
        let trace = loader.map(|loader| trace_of(loader.as_path())).unwrap_or_default();
        // The first search path is the one that it was given, and the second its own.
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
            existing: RefCell::default(),
        }
    }

    pub fn object(&self, path: &Path) -> Reading {
        let mut objects = self.objects.borrow_mut();
        objects
            .entry(path_bytes(path).to_vec())
            .or_insert_with(|| Object::read(path).map(Rc::new).map_err(Rc::new))
            .clone()
    }

    /// The directory itself, after those of its subdirectories for this processor that exist.
    pub fn places_in(&self, directory: &Path) -> Rc<[PathBuf]> {
        let places = || {
            let all = self.subdirectories.iter().map(|subdirectory| directory.join(subdirectory));
            all.filter(|place| place == directory || place.is_dir()).collect()
        };
        self.existing
            .borrow_mut()
            .entry(path_bytes(directory).to_vec())
            .or_insert_with(places)
            .clone()
    }
}

/// What the loader says of its search, given three directories that cannot exist. It shows how the
/// two tokens expand, and which subdirectories it tries below each.
fn trace_of(loader: &Path) -> Word {
    let probes = "/dev/null/1/$LIB:/dev/null/2/$PLATFORM:/dev/null/3";
    let mut command = Command::new(loader);
    command.env_clear().env("LD_DEBUG", "libs");
    command.args(["--inhibit-cache", "--library-path", probes, "--list", SHELL]);
    output_within(command.stdin(Stdio::null()), TIME_LIMIT)
        .map(|output| output.stderr)
        .unwrap_or_default()
}

/// From lines such as `libz.so.1 (libc6,x86-64) => /lib/libz.so.1`.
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
