//! The symbols that an ELF file defines for others, and those that it needs from them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache, elf};

use crate::base::bytes::Word;

#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<Word>,
    /// Without the weak ones, which may stay undefined.
    pub needed: Vec<NeededSymbol>,
}

#[derive(Clone)]
pub struct NeededSymbol {
    pub name: Word,
    /// Whether it is a function that the loader only looks for when it is first called.
    pub is_lazy: bool,
}

impl Symbols {
    /// `None` for a file of 32 bits, and for one whose sections cannot be read.
    pub fn read(path: &Path, binds_now: bool) -> Option<Self> {
        let data = &ReadCache::new(File::open(path).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let table =
            sections.symbols(endian, data, elf::SHT_DYNSYM).ok().filter(|it| !it.is_empty())?;
        // In one piece, since to read each name by itself takes a system call.
        let names = sections.section(table.string_section()).ok()?.data(endian, data).ok()?;
        let names: object::StringTable = object::StringTable::new(names);

        let mut lazy = BTreeSet::new();
        if let (false, Some((_, calls))) =
            (binds_now, sections.section_by_name(endian, b".rela.plt"))
        {
            let (relocations, _) = calls.rela(endian, data).ok()??;
            lazy.extend(relocations.iter().map(|it| it.r_sym(endian, false) as usize));
        }
        let mut symbols = Self::default();
        for (index, symbol) in table.enumerate().skip(1) {
            let name = symbol.name(endian, names).ok()?.to_vec();
            if !symbol.is_undefined(endian) {
                symbols.defined.insert(name);
            } else if !symbol.is_weak() {
                symbols.needed.push(NeededSymbol { name, is_lazy: lazy.contains(&index.0) });
            }
        }
        Some(symbols)
    }
}
