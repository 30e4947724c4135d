//! The part of an ELF file that a wrapped call needs: which loader starts it.

use std::fs::File;
use std::io;
use std::path::Path;

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache};

use crate::bytes::Word;

pub enum Startup {
    Dynamic {
        loader: Word,
    },
    Static,
    /// A script, most likely.
    NotElf,
}

pub fn startup(program: &Path) -> io::Result<Startup> {
    let data = &ReadCache::new(File::open(program)?);
    let loader = match FileKind::parse(data) {
        Ok(FileKind::Elf64) => interpreter::<FileHeader64<Endianness>>(data),
        Ok(FileKind::Elf32) => interpreter::<FileHeader32<Endianness>>(data),
        _ => return Ok(Startup::NotElf),
    };
    Ok(loader
        .map_err(io::Error::other)?
        .map_or(Startup::Static, |loader| Startup::Dynamic { loader }))
}

fn interpreter<Elf: FileHeader>(data: &ReadCache<File>) -> object::Result<Option<Word>> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let mut found = header
        .program_headers(endian, data)?
        .iter()
        .filter_map(|segment| segment.interpreter(endian, data).transpose());
    found.next().map(|path| path.map(<[u8]>::to_vec)).transpose()
}
