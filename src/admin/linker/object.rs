//! Parses the parts of an ELF file that the dynamic loader uses.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache, ReadRef, StringTable};

use super::symbols::Symbols;
use crate::base::bytes::Word;
use crate::base::place::FileId;

/// The maximum size of a table that is read. No real string table comes near this size, and a
/// damaged one must not exhaust the memory.
const MAX_TABLE_BYTES: u64 = 64 << 20;

/// The processor type, word size and byte order for which an ELF file was built.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Architecture {
    machine: u16,
    is_64_bit: bool,
    is_big_endian: bool,
}

/// The facts about an ELF program or library that decide how it is loaded.
///
/// `System::object` reads and caches one for each path, and `LinkedProcess` uses them to resolve
/// dependencies.
#[derive(Default)]
pub struct Object {
    pub identity: FileId,
    /// Whether the file has the setuid or the setgid bit.
    pub is_setuid: bool,
    pub architecture: Architecture,
    /// The path of the dynamic loader that the program asks for (`PT_INTERP`).
    pub interpreter: Option<Word>,
    pub soname: Option<Word>,
    /// The names of the libraries that this file depends on (`DT_NEEDED`), in order.
    pub needed: Vec<Word>,
    /// The file's RPATH. It is `None` if the file also has a RUNPATH, which disables the RPATH.
    pub rpath: Option<Word>,
    pub runpath: Option<Word>,
    /// Whether the loader must not search the default directories for this file's dependencies
    /// (`DF_1_NODEFLIB`).
    pub skips_default_directories: bool,
    /// Whether the loader resolves all of the file's functions at load time, and not lazily.
    pub binds_now: bool,
    /// The dynamic symbols, which are read on first use. The value is `None` if they cannot be
    /// read.
    pub symbols: OnceCell<Option<Symbols>>,
    /// The symbol versions that this file requires from its libraries, except the weak ones.
    pub needed_versions: Vec<NeededVersion>,
    pub defined_versions: Vec<Word>,
}

/// A symbol version that a file requires, and the library that must define it.
pub struct NeededVersion {
    pub library: Word,
    pub version: Word,
}

type Data<'d> = &'d ReadCache<File>;

impl Object {
    /// Reads and parses the ELF file at `path`. An error of the kind `InvalidData` means that the
    /// file is not an ELF file at all.
    pub fn read(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let data = &ReadCache::new(File::open(path)?);
        let mut object = Self {
            identity: FileId::of(&metadata),
            is_setuid: metadata.mode() & 0o6000 != 0,
            ..Self::default()
        };
        let read = match FileKind::parse(data) {
            Ok(FileKind::Elf64) => {
                object.parse_headers::<FileHeader64<Endianness>>(data, metadata.len())
            }
            Ok(FileKind::Elf32) => {
                object.parse_headers::<FileHeader32<Endianness>>(data, metadata.len())
            }
            _ if data.read_bytes_at(0, 4) == Ok(&elf::ELFMAG) => None,
            _ => return Err(io::Error::new(ErrorKind::InvalidData, "it is not an ELF file")),
        };
        read.map(|()| object)
            .ok_or_else(|| io::Error::other("it is a truncated or damaged ELF file"))
    }

    /// Fills in the fields from the file's headers and its dynamic segment. Returns `None` if the
    /// file is truncated or damaged.
    fn parse_headers<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        data: Data,
        length: u64,
    ) -> Option<()> {
        let header = Elf::parse(data).ok()?;
        let endian = header.endian().ok()?;
        self.architecture = Architecture {
            machine: header.e_machine(endian).0,
            is_64_bit: header.is_class_64(),
            is_big_endian: header.is_big_endian(),
        };
        let segments = header.program_headers(endian, data).ok()?;
        let loaded = || segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
        let is_whole = |segment: &Elf::ProgramHeader| {
            let (offset, size) = segment.file_range(endian);
            offset.checked_add(size).is_some_and(|end| end <= length)
        };
        if loaded().next().is_none() || !loaded().all(is_whole) {
            return None;
        }

        let mut entries: &[Elf::Dyn] = &[];
        for segment in
            segments.iter().filter(|segment| segment.file_range(endian).1 <= MAX_TABLE_BYTES)
        {
            if let Some(dynamic) = segment.dynamic(endian, data).ok()? {
                entries = dynamic;
            }
            if let Some(interpreter) = segment.interpreter(endian, data).ok()? {
                self.interpreter = Some(interpreter.to_vec());
            }
        }
        let tagged = |tag| {
            entries
                .iter()
                .take_while(|entry| entry.tag(endian) != elf::DT_NULL)
                .filter(move |entry| entry.tag(endian) == tag)
        };
        let value = |tag| tagged(tag).next().map(|entry| entry.val(endian));
        let (Some(address), Some(size @ ..MAX_TABLE_BYTES)) =
            (value(elf::DT_STRTAB), value(elf::DT_STRSZ))
        else {
            // A static program has no dynamic entries, and needs no strings.
            return if entries.is_empty() { Some(()) } else { None };
        };
        // The string table is given by its address in memory. The segment that contains that
        // address translates it to an offset in the file.
        let offset = loaded().find_map(|segment| {
            let (offset, size) = segment.file_range(endian);
            let inside = address.checked_sub(segment.p_vaddr(endian).into())?;
            if inside < size { Some(offset + inside) } else { None }
        })?;
        let strings = StringTable::new(data.read_bytes_at(offset, size).ok()?);
        let texts = |tag| {
            tagged(tag)
                .map(|entry| entry.string(endian, strings).ok().map(<[u8]>::to_vec))
                .collect::<Option<Vec<_>>>()
        };

        self.needed = texts(elf::DT_NEEDED)?;
        self.soname = texts(elf::DT_SONAME)?.pop();
        self.runpath = texts(elf::DT_RUNPATH)?.pop();
        let rpath = texts(elf::DT_RPATH)?.pop();
        if self.runpath.is_none() {
            self.rpath = rpath;
        }
        self.skips_default_directories =
            value(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_NODEFLIB.0 != 0);
        self.binds_now = value(elf::DT_BIND_NOW).is_some()
            || value(elf::DT_FLAGS).is_some_and(|flags| flags & elf::DF_BIND_NOW.0 != 0)
            || value(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_NOW.0 != 0);
        // The loader needs no sections, so a file whose sections cannot be read still loads.
        let _ = self.parse_versions(header, endian, data, strings);
        Some(())
    }

    /// Fills in the needed and the defined symbol versions from the GNU version sections.
    fn parse_versions<Elf: FileHeader>(
        &mut self,
        header: &Elf,
        endian: Elf::Endian,
        data: Data,
        strings: StringTable,
    ) -> object::Result<()> {
        let sections = header.sections(endian, data)?;
        for need in sections.gnu_verneed(endian, data)?.into_iter().flat_map(|(needs, _)| needs) {
            let (library, versions) = need?;
            for version in versions {
                let version = version?;
                if !version.vna_flags.get(endian).contains(elf::VER_FLG_WEAK) {
                    self.needed_versions.push(NeededVersion {
                        library: library.file(endian, strings)?.to_vec(),
                        version: version.name(endian, strings)?.to_vec(),
                    });
                }
            }
        }
        for definition in
            sections.gnu_verdef(endian, data)?.into_iter().flat_map(|(definitions, _)| definitions)
        {
            if let Some(name) = definition?.1.next()? {
                self.defined_versions.push(name.name(endian, strings)?.to_vec());
            }
        }
        Ok(())
    }
}

impl Architecture {
    /// Returns whether a kernel for `host` can start a program of this architecture, if necessary
    /// in its 32-bit mode.
    pub fn runs_on(self, host: Self) -> bool {
        let smaller = [(elf::EM_386, elf::EM_X86_64), (elf::EM_ARM, elf::EM_AARCH64)];
        self == host
            || smaller
                .iter()
                .any(|(small, large)| (small.0, large.0) == (self.machine, host.machine))
    }
}

impl std::fmt::Display for Architecture {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = [
            (elf::EM_X86_64, "x86-64"),
            (elf::EM_386, "x86"),
            (elf::EM_AARCH64, "aarch64"),
            (elf::EM_ARM, "arm"),
            (elf::EM_PPC64, "ppc64"),
            (elf::EM_RISCV, "riscv"),
        ];
        write!(out, "{}-bit ", if self.is_64_bit { 64 } else { 32 })?;
        match names.iter().find(|(machine, _)| machine.0 == self.machine) {
            Some((_, name)) => out.write_str(name),
            None => write!(out, "machine {}", self.machine),
        }
    }
}
