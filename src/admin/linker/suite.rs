//! Libraries that only work with their own release of each other.

pub struct Suite {
    pub name: &'static str,
    /// The main one comes first.
    pub stems: &'static [&'static str],
}

pub const UCX: Suite = Suite { name: "UCX", stems: &["libucp", "libuct", "libucm", "libucs"] };
const OPEN_MPI: Suite =
    Suite { name: "Open MPI", stems: &["libmpi", "libopen-rte", "libopen-pal"] };

impl Suite {
    pub const ALL: &[Self] = &[UCX, OPEN_MPI];

    pub fn of(file_name: &[u8]) -> Option<&'static Self> {
        Self::ALL.iter().find(|suite| suite.has(file_name))
    }

    pub fn has(&self, file_name: &[u8]) -> bool {
        self.stems.iter().any(|stem| file_name.starts_with(format!("{stem}.so.").as_bytes()))
    }

    pub fn is_led_by(&self, file_name: &[u8]) -> bool {
        file_name.starts_with(format!("{}.so", self.stems[0]).as_bytes())
    }
}
