//! Reads the symbols that an ELF file defines for other files, and those that it needs from them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache, elf};

use crate::base::bytes::Word;

/// The dynamic symbol table of one ELF file. The survey compares the tables of all loaded objects
/// to find the symbols that nothing defines.
#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<Word>,
    /// The undefined symbols, except the weak ones, which may stay undefined.
    pub needed: Vec<NeededSymbol>,
}

#[derive(Clone)]
pub struct NeededSymbol {
    pub name: Word,
    /// Whether the symbol is a function that the loader resolves only when it is first called.
    pub is_lazy: bool,
}

impl Symbols {
    /// Reads the dynamic symbols of the file at `path`. With `binds_now`, no symbol is lazy.
    /// Returns `None` for a 32-bit file, and for a file whose sections cannot be read.
    pub fn read(path: &Path, binds_now: bool) -> Option<Self> {
        let data = &ReadCache::new(File::open(path).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let table =
            sections.symbols(endian, data, elf::SHT_DYNSYM).ok().filter(|it| !it.is_empty())?;
        // The string table is read in one piece, because reading the names one by one would take a
        // system call for each.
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
