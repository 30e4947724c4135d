//! Groups of libraries that work together only if they all come from the same release.

/// A group of libraries that must all come from the same release, such as those of UCX.
///
/// The survey reports a suite whose members are loaded from more than one directory, and `init`
/// preloads the members of UCX together.
pub struct Suite {
    pub name: &'static str,
    /// The members' file names up to `.so`. The main library comes first.
    pub stems: &'static [&'static str],
}

pub const UCX: Suite = Suite { name: "UCX", stems: &["libucp", "libuct", "libucm", "libucs"] };
const OPEN_MPI: Suite =
    Suite { name: "Open MPI", stems: &["libmpi", "libopen-rte", "libopen-pal"] };

impl Suite {
    pub const ALL: &[Self] = &[UCX, OPEN_MPI];

    /// Returns the suite to which the library with this file name belongs, if any.
    pub fn of(file_name: &[u8]) -> Option<&'static Self> {
        Self::ALL.iter().find(|suite| suite.has(file_name))
    }

    /// Returns whether `file_name` is the versioned name of a member, such as `libucp.so.0`.
    pub fn has(&self, file_name: &[u8]) -> bool {
        self.stems.iter().any(|stem| file_name.starts_with(format!("{stem}.so.").as_bytes()))
    }

    /// Returns whether `file_name` is the suite's main library, with or without a version.
    pub fn is_main_library(&self, file_name: &[u8]) -> bool {
        file_name.starts_with(format!("{}.so", self.stems[0]).as_bytes())
    }
}
