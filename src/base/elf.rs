//! Reads the two things that a wrapped call needs from an ELF file: which dynamic loader starts the
//! program, and whether the program is hpcshim itself.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache};

use crate::base::bytes::Word;
use crate::sys::MARK;

/// How the kernel starts a program.
pub enum Startup {
    Dynamic {
        loader: Word,
    },
    Static,
    /// The file is not ELF, so it is most likely a script.
    NotElf,
}

/// Reads the headers of `program` to find out how it is started.
pub fn startup(program: &Path) -> io::Result<Startup> {
    let data = &ReadCache::new(File::open(program)?);
    let loader = match FileKind::parse(data) {
        Ok(FileKind::Elf64) => interpreter::<FileHeader64<Endianness>>(data),
        Ok(FileKind::Elf32) => interpreter::<FileHeader32<Endianness>>(data),
        _ => return Ok(Startup::NotElf),
    };
    match loader.map_err(io::Error::other)? {
        Some(loader) => Ok(Startup::Dynamic { loader }),
        None => Ok(Startup::Static),
    }
}

/// Returns the path in the `PT_INTERP` segment, which a static program does not have.
fn interpreter<Elf: FileHeader>(data: &ReadCache<File>) -> object::Result<Option<Word>> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    for segment in header.program_headers(endian, data)? {
        if let Some(path) = segment.interpreter(endian, data)? {
            return Ok(Some(path.to_vec()));
        }
    }
    Ok(None)
}

/// Returns whether a regular file is an hpcshim binary, of any release and under any name.
#[inline(never)]
pub fn is_hpcshim(path: &Path) -> bool {
    // The mark is in an ELF note. Notes follow the program headers, near the start of the file, and
    // are aligned to four bytes.
    let mut head = [0; 2048];
    let length = File::open(path).and_then(|mut file| file.read(&mut head)).unwrap_or(0);
    head.starts_with(b"\x7fELF")
        && head[..length]
            .windows(MARK.len())
            .step_by(4)
            .any(|window| window.first_chunk() == Some(MARK))
}
