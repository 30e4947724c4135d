//! How `doctor` tries a family's real programs, in ways that create no job and change nothing.

/// The calls with which `doctor` tries one family's programs, and the failures that it can explain.
pub struct Trials {
    pub calls: &'static [Trial],
    /// The known failures. The first one whose `pattern` occurs in a failed program's output is
    /// used.
    pub diagnoses: &'static [Diagnosis],
}

/// One harmless call of a real program, such as `qstat -B`.
pub struct Trial {
    /// The names of the programs that can be tried with this call, separated by spaces.
    pub names: &'static str,
    /// The arguments, separated by spaces.
    pub args: &'static str,
    pub kind: TrialKind,
}

/// How much a trial does, and so how much its success proves.
#[derive(Clone, Copy, PartialEq)]
pub enum TrialKind {
    /// The program loads every library that it ever needs, and contacts the server.
    Query,
    /// The program only starts, as for `--version`, and so does less than in a real call.
    Start,
    /// The launcher starts one rank on this host. The profile's `args` are left out, because they
    /// may name hosts or a program.
    Launch,
    /// The client gets a request for a job, and `option` keeps it from submitting that job.
    DryRun { option: &'static str },
}

/// A known error message of a program, with its cause and its fix.
pub struct Diagnosis {
    /// The text to search for in the program's output. Alternatives are separated by `|`.
    pub pattern: &'static str,
    pub kind: FailureKind,
    pub cause: &'static str,
    pub fix: &'static str,
}

/// What a failed trial says about the installation. It determines the finding's name and severity.
#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    /// The program does not work under this profile.
    Broken,
    /// The client itself works, but cannot reach its server.
    ServerIsDown,
    /// The call may well succeed with another request, for another user, or at a later time.
    OnlyThisCall,
}

impl Trial {
    pub const fn query(names: &'static str, args: &'static str) -> Self {
        Self { names, args, kind: TrialKind::Query }
    }

    pub const fn launch(names: &'static str, args: &'static str) -> Self {
        Self { names, args, kind: TrialKind::Launch }
    }

    pub const fn start(names: &'static str, args: &'static str) -> Self {
        Self { names, args, kind: TrialKind::Start }
    }
}

impl Diagnosis {
    pub const fn broken(pattern: &'static str, cause: &'static str, fix: &'static str) -> Self {
        Self { pattern, kind: FailureKind::Broken, cause, fix }
    }

    pub const fn server_is_down(pattern: &'static str, fix: &'static str) -> Self {
        let cause = "the server is down, or the client has a wrong address for it";
        Self { pattern, kind: FailureKind::ServerIsDown, cause, fix }
    }

    pub const fn only_this_call(
        pattern: &'static str,
        cause: &'static str,
        fix: &'static str,
    ) -> Self {
        Self { pattern, kind: FailureKind::OnlyThisCall, cause, fix }
    }
}
