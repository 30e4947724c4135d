//! Reads the files in blocks of whole lines, so that they may have any length, and shows the
//! progress on a terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::bufread::MultiGzDecoder;

use crate::base::bytes::{Word, show_path};
use crate::base::error::{Error, Result, Stderr};

/// No valid line is this long. A line has a call's arguments twice, and Linux limits a program's
/// arguments to a few MiB.
const MAX_LINE_BYTES: u64 = 32 << 20;
const BLOCK_BYTES: usize = 64 << 10;
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);

const GZIP: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// The first bytes of formats that are not read, each with its name and a command that converts it.
const OTHER_FORMATS: [(&[u8], &str, &str); 5] = [
    (b"\xfd7zXZ", "compressed with xz", "xzcat"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"),
    (b"BZh9", "compressed with bzip2", "bzcat"),
    (b"\xff\xfe", "in UTF-16", "iconv -f UTF-16 -t UTF-8"),
    (b"\xfe\xff", "in UTF-16", "iconv -f UTF-16 -t UTF-8"),
];

/// The files of one replay, which are read one after the other.
pub struct Input<'i> {
    paths: &'i [PathBuf],
    is_sacct: bool,
    /// The index of the file that is open, or else of the next one.
    file: usize,
    reader: Option<Box<dyn BufRead + Send>>,
    blocks: u64,
    progress: Progress,
}

/// Some whole lines of one file.
pub struct Block {
    pub text: Word,
    /// The file's index among the arguments.
    pub file: usize,
    /// How many blocks came before this one, in all files.
    pub number: u64,
}

impl<'i> Input<'i> {
    /// All sizes are read first, so that a mistyped name is reported at once and not after a long
    /// wait.
    pub fn new(paths: &'i [PathBuf], is_sacct: bool) -> Result<Self> {
        let size =
            |path: &PathBuf| size_of(path).map_err(|error| unreadable(path, is_sacct, error));
        let progress = Progress::new(paths.iter().map(size).collect::<Result<_>>()?);
        Ok(Self { paths, is_sacct, file: 0, reader: None, blocks: 0, progress })
    }

    pub fn path(&self, file: usize) -> &'i Path {
        &self.paths[file]
    }

    pub fn next_block(&mut self) -> Result<Option<Block>> {
        while let Some(path) = self.paths.get(self.file) {
            let is_first = self.reader.is_none();
            let mut text = self.read(path).map_err(|it| unreadable(path, self.is_sacct, it))?;
            if is_first {
                reject_other_format(path, &text)?;
                if text.starts_with(BYTE_ORDER_MARK) {
                    text.drain(..BYTE_ORDER_MARK.len());
                }
            }
            if !text.is_empty() {
                self.progress.advance(self.file, &text);
                self.blocks += 1;
                return Ok(Some(Block { text, file: self.file, number: self.blocks - 1 }));
            }
            (self.file, self.reader) = (self.file + 1, None);
        }
        Ok(None)
    }

    /// Returns the next lines, or nothing at the end of the file. Of a line that is too long, only
    /// the start is returned.
    fn read(&mut self, path: &Path) -> io::Result<Word> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none if path == "-" => none.insert(decompressed(io::stdin())?),
            none => {
                let file = File::open(path)?;
                self.progress.file = file.try_clone().ok();
                none.insert(decompressed(file)?)
            }
        };
        let mut text = Vec::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8);
        if reader.take(BLOCK_BYTES as u64).read_to_end(&mut text)? == BLOCK_BYTES {
            let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut text)?;
            if length as u64 == MAX_LINE_BYTES && !text.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
        }
        Ok(text)
    }
}

impl Block {
    /// Iterates over the lines, without their line feeds.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.text[..];
        std::iter::from_fn(move || {
            // `skip_until` searches several bytes at a time, and so is faster than `split`.
            let (start, length) = (rest, rest.skip_until(b'\n').ok().filter(|&it| it > 0)?);
            Some(start[..length].strip_suffix(b"\n").unwrap_or(&start[..length]))
        })
    }
}

fn size_of(path: &Path) -> io::Result<u64> {
    if path == "-" { Ok(0) } else { Ok(path.metadata()?.len()) }
}

/// Gzip is recognised by its first bytes, because standard input has no name.
fn decompressed(mut raw: impl Read + Send + 'static) -> io::Result<Box<dyn BufRead + Send>> {
    let mut start = Vec::new();
    raw.by_ref().take(GZIP.len() as u64).read_to_end(&mut start)?;
    let is_gzip = start == GZIP;
    let whole = BufReader::new(io::Cursor::new(start).chain(raw));
    Ok(if is_gzip { Box::new(BufReader::new(MultiGzDecoder::new(whole))) } else { Box::new(whole) })
}

fn reject_other_format(path: &Path, text: &[u8]) -> Result<()> {
    let Some((_, format, command)) = OTHER_FORMATS.iter().find(|it| text.starts_with(it.0)) else {
        return Ok(());
    };
    Err(Error::new(format!("{} is {format}", show_path(path)))
        .fix(format!("pipe it through `{command}`, and name - as the file")))
}

fn unreadable(path: &Path, is_sacct: bool, error: io::Error) -> Error {
    let (noun, writer) = if is_sacct { ("export", "sacct") } else { ("log", "`log.file`") };
    // Only the decoder makes errors that do not come from the system.
    if error.raw_os_error().is_none() {
        let path = show_path(path);
        return Error::new(format!(
            "the compressed {noun} {path} is cut short or damaged: {error}"
        ))
        .fix("copy it again, or pipe what `zcat` can still read into replay");
    }
    Error::io(&format!("read the {noun}"), path, error)
        .fix(format!("name a file that {writer} has written, or - for standard input"))
}

/// The progress line on standard error. It is erased when this value is dropped.
struct Progress {
    /// The size of each file. Standard input counts as zero, since its size is not known.
    sizes: Vec<u64>,
    /// The file that is being read. Its offset tells the progress even if it is compressed.
    file: Option<File>,
    lines: usize,
    /// When to redraw the line. This is `None` unless standard error is a terminal.
    next_update: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    fn new(sizes: Vec<u64>) -> Self {
        let next_update = io::stderr().is_terminal().then(|| Instant::now() + UPDATE_INTERVAL);
        Self { sizes, file: None, lines: 0, next_update, is_shown: false }
    }

    fn advance(&mut self, file: usize, text: &[u8]) {
        let Some(next_update) = self.next_update else { return };
        self.lines += text.iter().filter(|&&byte| byte == b'\n').count();
        if next_update <= Instant::now() {
            let percent = self.percent(file).map(|it| format!(", {it}%")).unwrap_or_default();
            let _ = Stderr.write_all(format!("\r{} lines{percent}\x1b[K", self.lines).as_bytes());
            (self.next_update, self.is_shown) = (Some(Instant::now() + UPDATE_INTERVAL), true);
        }
    }

    fn percent(&mut self, file: usize) -> Option<u64> {
        let offset = self.file.as_mut().filter(|_| self.sizes[file] > 0)?.stream_position().ok()?;
        let done = self.sizes[..file].iter().sum::<u64>() + offset.min(self.sizes[file]);
        Some(done * 100 / self.sizes.iter().sum::<u64>())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = Stderr.write_all(b"\r\x1b[K");
        }
    }
}
