//! The options that change the meaning of the `-l` and `-q` after them: `-soft`, `-hard`, and the
//! `-scope` of Open Cluster Scheduler 9 (common/parse_qsub.cc, `cull_parse_cmdline`).

use crate::base::bytes::Word;
use crate::job::JobOption;

/// The tasks of a parallel job to which a request applies.
///
/// The master rejects a job that asks for one resource both globally and in another scope, and
/// likewise for queues and `-par` (daemons/qmaster/sge_job_verify.cc,
/// `job_verify_adjust_request_set`).
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scope {
    #[default]
    Global,
    /// The one task that runs the job's script.
    Master,
    /// Each of the other tasks.
    Slave,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Global, Self::Master, Self::Slave];

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Global => b"global",
            Self::Master => b"master",
            Self::Slave => b"slave",
        }
    }

    /// Returns the key of a resource or an option in this scope, such as `h_vmem:master`. No name
    /// of a resource can contain a colon.
    pub fn key(self, name: &[u8]) -> Word {
        if self == Self::Global { name.to_vec() } else { [name, self.name()].join(&b':') }
    }

    /// Splits a key into its scope and its name.
    pub fn split(key: &[u8]) -> (Self, &[u8]) {
        let in_scope =
            |scope: Self| Some((scope, key.strip_suffix(scope.name())?.strip_suffix(b":")?));
        in_scope(Self::Master).or(in_scope(Self::Slave)).unwrap_or((Self::Global, key))
    }
}

/// How a request is read at one place of a command line. Each line of a script or of a file starts
/// afresh with hard, global requests.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub is_soft: bool,
    pub scope: Scope,
}

impl Mode {
    /// Updates the mode for the options that follow `option`. `-clear` changes nothing here:
    /// `-soft -clear -l a=1` is soft.
    pub fn advance(&mut self, option: &JobOption) {
        match option.key.as_slice() {
            b"-soft" => self.is_soft = true,
            b"-hard" => self.is_soft = false,
            b"-scope" => {
                let is_named = |scope: &Scope| scope.name().eq_ignore_ascii_case(&option.value);
                self.scope = Scope::ALL.into_iter().find(is_named).unwrap_or_default();
            }
            _ => {}
        }
    }
}
