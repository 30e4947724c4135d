//! The process as the kernel handed it over.

use std::ffi::{CStr, c_char};

use nix::libc;

/// The owner's name in an ELF note that every hpcshim carries in its first page. It tells a copy
/// of hpcshim, of any release and under any name, from a real program.
pub const MARK: &[u8; 16] = b"hpcshim wrapper\0";

pub struct Process<'a> {
    pub args: Vec<&'a [u8]>,
    pub environ: Vec<&'a CStr>,
    /// The path given to `execve`.
    pub executed: &'a [u8],
}

impl Process<'static> {
    /// # Safety
    /// The arguments must be those that the C runtime passed to `main`.
    pub unsafe fn from_main(argv: *const *const c_char, envp: *const *const c_char) -> Self {
        // SAFETY: both lists end in a null pointer, and they and the string behind AT_EXECFN lie
        // on the initial stack, which lasts as long as the process and which nothing here changes.
        unsafe {
            let executed = libc::getauxval(libc::AT_EXECFN) as *const c_char;
            Self {
                args: strings(argv).map(CStr::to_bytes).collect(),
                environ: strings(envp).collect(),
                executed: if executed.is_null() {
                    b""
                } else {
                    CStr::from_ptr(executed).to_bytes()
                },
            }
        }
    }
}

/// # Safety
/// `list` must end in a null pointer, and it and its C strings must never change or go away.
unsafe fn strings(list: *const *const c_char) -> impl Iterator<Item = &'static CStr> {
    // SAFETY: counting stops at the null pointer.
    let count = (0..).take_while(|&index| unsafe { !(*list.add(index)).is_null() }).count();
    // SAFETY: each pointer before the null one is a lasting C string.
    (0..count).map(move |index| unsafe { CStr::from_ptr(*list.add(index)) })
}

/// Whether the exec gave this process rights that its caller lacks: by setuid, setgid, file
/// capabilities or a security module. Costs no system call.
pub fn has_gained_rights() -> bool {
    // SAFETY: getauxval only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Makes `$run: fn(&Process) -> u8` the program's `main`.
///
/// Rust's own `main` ignores SIGPIPE and reopens closed standard descriptors, and the real program
/// would inherit both.
#[macro_export]
macro_rules! entry_point {
    ($run:path) => {
        #[global_allocator]
        static ALLOCATOR: $crate::sys::Allocator = $crate::sys::Allocator;

        #[repr(C)]
        struct Note {
            name_size: u32,
            content_size: u32,
            kind: u32,
            name: [u8; 16],
        }

        // SAFETY: a section named .note.* is only ever read, and this is a well-formed note.
        #[unsafe(link_section = ".note.hpcshim")]
        #[used]
        static NOTE: Note =
            Note { name_size: 16, content_size: 0, kind: 0, name: *$crate::sys::MARK };

        // SAFETY: under #![no_main] nothing else defines this symbol.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn main(
            _argc: ::std::ffi::c_int,
            argv: *const *const ::std::ffi::c_char,
            envp: *const *const ::std::ffi::c_char,
        ) -> ::std::ffi::c_int {
            // SAFETY: these are main's own arguments.
            $run(&unsafe { $crate::sys::Process::from_main(argv, envp) }).into()
        }
    };
}
