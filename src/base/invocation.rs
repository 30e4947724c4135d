//! Determines the name under which this process was started, and the link that was executed.

use crate::base::bytes::Bytes;
use crate::sys::Process;

/// The maximum number of arguments that the kernel inserts before a script's path. Each `#!` line
/// adds at most two, and Linux follows a chain of at most five such lines.
const MAX_INTERPRETER_WORDS: usize = 10;

/// How hpcshim was invoked.
///
/// `main` uses the name to choose between a wrapped call and the administrator's tool. The profile
/// lookup uses the path to find the profile beside the link.
pub struct Invocation<'a> {
    /// The command's name without a directory, such as `sbatch`.
    pub name: &'a [u8],
    /// The path that was executed. It is `None` if the path is unknown or does not end in `name`.
    pub path: Option<&'a [u8]>,
}

impl<'a> Invocation<'a> {
    /// Derives the name and the path from `argv[0]` and from the path given to `execve`.
    pub fn by(process: &Process<'a>) -> Self {
        let executed = process.executed;
        let argv0 = process.args.first().copied().unwrap_or_default();
        // If a script begins with `#!/links/mpirun`, the executed path is the script's, and the
        // link is in argv[0].
        let is_interpreter = argv0 != executed
            && argv0.contains(&b'/')
            && process.args[1..].iter().take(MAX_INTERPRETER_WORDS).any(|&arg| arg == executed);
        let path = if is_interpreter { argv0 } else { executed };

        // After `exec -a sbatch hpcshim` or fexecve, only argv[0] has the command's name.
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

/// Returns whether `name` selects the administrator's tool rather than a wrapped command.
pub fn is_admin_name(name: &[u8]) -> bool {
    name.starts_with(b"hpcshim")
}
