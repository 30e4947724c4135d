//! Under which name, and through which link, this process was started.

use crate::base::bytes::Bytes;
use crate::sys::Process;

/// Each `#!` line puts at most two words before a script's path, and Linux follows five.
const MOST_INTERPRETER_WORDS: usize = 10;

pub struct Called<'a> {
    pub name: &'a [u8],
    /// The file that was executed, if it is known and has that name.
    pub path: Option<&'a [u8]>,
}

impl<'a> Called<'a> {
    pub fn by(process: &Process<'a>) -> Self {
        let executed = process.executed;
        let argv0 = process.args.first().copied().unwrap_or_default();
        // With `#!/links/mpirun` in a script, the script is what was executed, and the link is
        // argv[0].
        let is_interpreter = argv0 != executed
            && argv0.contains(&b'/')
            && process.args[1..].iter().take(MOST_INTERPRETER_WORDS).any(|&arg| arg == executed);
        let path = if is_interpreter { argv0 } else { executed };

        // `exec -a sbatch hpcshim` and fexecve leave only argv[0] to go by.
        let is_nameless =
            path.is_empty() || path.starts_with(b"/dev/fd/") || path.starts_with(b"/proc/self/");
        let is_renamed = is_admin_name(path.file_name())
            && !argv0.is_empty()
            && !is_admin_name(argv0.file_name());
        if is_nameless || is_renamed {
            return Self { name: argv0.file_name(), path: None };
        }
        Self { name: path.file_name(), path: Some(path) }
    }

    pub fn is_admin(&self) -> bool {
        is_admin_name(self.name)
    }
}

pub fn is_admin_name(name: &[u8]) -> bool {
    name.starts_with(b"hpcshim")
}
