//! The program's entry point, and access to what the kernel passed to the process at startup.

use std::ffi::{CStr, c_char};

use nix::libc;

/// The owner name of an ELF note that every hpcshim binary carries in its first page. The note
/// distinguishes a copy of hpcshim, of any release and under any name, from a real program.
pub const MARK: &[u8; 16] = b"hpcshim wrapper\0";

/// The arguments, environment and executable path with which this process was started.
///
/// `entry_point!` creates the `Process` and passes it to the program's main function, which derives
/// `Invocation` and `Environment` from it. The strings are borrowed from the initial stack, not
/// copied.
pub struct Process<'a> {
    /// The arguments, including `argv[0]`.
    pub args: Vec<&'a [u8]>,
    pub environ: Vec<&'a CStr>,
    /// The path that was given to `execve`, or an empty string if it is unknown.
    pub executed: &'a [u8],
}

impl Process<'static> {
    /// Collects the arguments and the environment from the pointers that `main` receives.
    ///
    /// # Safety
    /// The arguments must be those that the C runtime passed to `main`.
    pub unsafe fn from_main(argv: *const *const c_char, envp: *const *const c_char) -> Self {
        // SAFETY: both lists end in a null pointer. The lists and the string that AT_EXECFN points
        // to are on the initial stack, which lasts as long as the process and which nothing here
        // modifies.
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

/// Iterates over an array of C strings, such as `argv`.
///
/// # Safety
/// `list` must end in a null pointer. The array and its strings must never be modified or freed.
unsafe fn strings(list: *const *const c_char) -> impl Iterator<Item = &'static CStr> {
    // SAFETY: counting stops at the null pointer.
    let count = (0..).take_while(|&index| unsafe { !(*list.add(index)).is_null() }).count();
    // SAFETY: each pointer before the null pointer refers to a C string that is never freed.
    (0..count).map(move |index| unsafe { CStr::from_ptr(*list.add(index)) })
}

/// Returns whether the exec gave this process privileges that its caller lacks, through setuid,
/// setgid, file capabilities or a security module. The check needs no system call.
pub fn has_gained_rights() -> bool {
    // SAFETY: getauxval only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Defines the C `main` function so that it calls `$run: fn(&Process) -> u8`. Also installs the
/// allocator and embeds the ELF note that contains `MARK`.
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
            $crate::sys::Allocator::claim_arena();
            // SAFETY: these are main's own arguments.
            $run(&unsafe { $crate::sys::Process::from_main(argv, envp) }).into()
        }
    };
}
