//! How `doctor` tries a family's real programs, in ways that create no job and change nothing.

pub struct Trials {
    pub calls: &'static [Trial],
    /// The first whose sign is in a failed program's output explains it.
    pub diagnoses: &'static [Diagnosis],
}

pub struct Trial {
    /// The programs that it is for, with spaces between them.
    pub names: &'static str,
    /// With spaces between them.
    pub args: &'static str,
    pub kind: TrialKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TrialKind {
    /// It loads all that the program ever does, and it reaches the server.
    Query,
    /// It does less than a real call.
    Start,
    /// One rank on this host. It goes without the profile's `args`, which may name hosts or a
    /// program.
    Launch,
    /// A request for a job, which this option keeps from being submitted.
    Rehearsal { option: &'static str },
}

/// What a program's message means.
pub struct Diagnosis {
    /// A part of the message. Alternatives have `|` between them.
    pub sign: &'static str,
    pub meaning: FailureKind,
    pub cause: &'static str,
    pub fix: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    Broken,
    /// The client itself works.
    ServerIsDown,
    /// Another request, another user or a later moment may well succeed.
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
    pub const fn broken(sign: &'static str, cause: &'static str, fix: &'static str) -> Self {
        Self { sign, meaning: FailureKind::Broken, cause, fix }
    }

    pub const fn server_is_down(sign: &'static str, fix: &'static str) -> Self {
        let cause = "the server is down, or the client has a wrong address for it";
        Self { sign, meaning: FailureKind::ServerIsDown, cause, fix }
    }

    pub const fn only_this_call(
        sign: &'static str,
        cause: &'static str,
        fix: &'static str,
    ) -> Self {
        Self { sign, meaning: FailureKind::OnlyThisCall, cause, fix }
    }
}
