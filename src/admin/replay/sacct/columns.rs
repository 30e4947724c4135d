//! The columns of sacct: which of them are read, and what the values of each look like.

use crate::base::bytes::Bytes;

/// The columns that are read, under sacct's own names.
pub const USED: [&str; 26] = [
    "JobID",
    "JobIDRaw",
    "Cluster",
    "Submit",
    "User",
    "UID",
    "Group",
    "Account",
    "QOS",
    "QOSREQ",
    "Partition",
    "JobName",
    "WorkDir",
    "Timelimit",
    "TimelimitRaw",
    "ReqNodes",
    "NNodes",
    "AllocNodes",
    "ReqCPUS",
    "NCPUS",
    "AllocCPUS",
    "ReqMem",
    "ReqTRES",
    "AllocTRES",
    "Constraints",
    "SubmitLine",
];

/// What a column's values look like. sacct escapes nothing, so only the shapes of its neighbours
/// tell where a value with a delimiter in it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Anything that a user has typed.
    Text,
    Path,
    CommandLine,
    JobId,
    /// A count, a size, a time or a date, or one of sacct's words for the lack of one.
    Number,
    State,
    /// Trackable resources, as in `cpu=2,mem=1G`.
    Resources,
    /// Names with commas between them.
    List,
    Name,
    /// The empty field after the delimiter with which `sacct -p` ends each row.
    Empty,
}

const SHAPES: [(Shape, &str); 8] = [
    (
        Shape::Text,
        "jobname comment admincomment systemcomment constraints extra licenses container wckey \
        stdin stdout stderr",
    ),
    (Shape::Path, "workdir"),
    (Shape::CommandLine, "submitline"),
    (Shape::JobId, "jobid jobidraw"),
    (
        Shape::Number,
        "submit eligible start end elapsed elapsedraw timelimit timelimitraw uid gid associd \
        reqnodes nnodes allocnodes reqcpus ncpus alloccpus ntasks reqmem exitcode priority \
        derivedexitcode cputime cputimeraw totalcpu dbindex qosraw suspended",
    ),
    (Shape::State, "state"),
    (Shape::Resources, "reqtres alloctres"),
    (Shape::List, "partition nodelist flags reqgres allocgres qosreq"),
];
const SUBMITTERS: &str = "sbatch srun salloc scrontab";
const NO_NUMBER: &str = "Unknown None UNLIMITED Partition_Limit INVALID";

#[derive(Clone, Copy)]
pub struct Column {
    /// The column's index in `USED`, if it is read.
    pub used: Option<usize>,
    pub shape: Shape,
}

impl Column {
    /// Like sacct's `--format`, this ignores case and a width such as `%30`.
    pub fn named(name: &[u8]) -> Self {
        let name = name.cut(b'%').map_or(name, |(name, _)| name).trim_ascii().to_ascii_lowercase();
        let used = USED.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(&name));
        let shape = match SHAPES.iter().find(|(_, names)| name.is_one_of(names)) {
            Some(&(shape, _)) => shape,
            None if name.is_empty() => Shape::Empty,
            None if name.starts_with(b"tresusage") => Shape::List,
            None => Shape::Name,
        };
        Self { used, shape }
    }
}

impl Shape {
    pub fn is_typed_by_user(self) -> bool {
        matches!(self, Self::Text | Self::Path | Self::CommandLine)
    }

    /// Whether a value can have this part before its first delimiter.
    pub fn can_begin_with(self, field: &[u8]) -> bool {
        let field = field.trim_ascii();
        let Some(first) = field.first() else { return self != Self::JobId };
        let fits = match self {
            Self::Text | Self::List | Self::Name => true,
            Self::Path => *first == b'/',
            Self::CommandLine => {
                let program = field.words().next().unwrap_or_default().file_name();
                SUBMITTERS.as_bytes().words().any(|name| program.starts_with(name))
            }
            Self::JobId => first.is_ascii_digit() && field.is_alphanumeric_or(b"_+.[]-:,%"),
            Self::Number => first.is_ascii_digit() || field.is_one_of(NO_NUMBER),
            Self::State => first.is_ascii_uppercase(),
            Self::Resources => field.contains(&b'='),
            Self::Empty => false,
        };
        fits && (self.is_typed_by_user() || !field.contains(&b'\n'))
    }

    /// Whether a value can have this part behind a delimiter.
    pub fn can_go_on_with(self, field: &[u8], delimiter: &[u8]) -> bool {
        match self {
            Self::Resources if delimiter == b"," => field.contains(&b'='),
            Self::List | Self::JobId if delimiter == b"," => !field.is_empty(),
            _ => self.is_typed_by_user(),
        }
    }
}
