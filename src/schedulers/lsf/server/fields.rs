//! The variables through which an esub sees and changes bsub's options.

use crate::base::bytes::Bytes;

/// One option of bsub, and the variable that stands for it in the files of an esub.
pub struct Field {
    pub option: &'static str,
    pub variable: &'static str,
    pub form: Form,
}

/// How an option's value is written in its variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The value is `Y`.
    Flag,
    /// The value stands in double quotes.
    Text,
    /// Names in double quotes, each followed by a space.
    List,
    Count,
    /// A whole number, in the unit that a bare number has on bsub's command line.
    Size,
    /// A time in seconds. Any `/HOST` of the option is in `HOST_SPEC`.
    Seconds,
    /// The bottom of the range of `-n`, whose top is in `MAX_TASKS`.
    Tasks,
}

/// The value with which bmod or an esub removes an option from the job.
pub const RESET: &[u8] = b"SUB_RESET";
pub const HOST_SPEC: &str = "LSB_SUB_HOST_SPEC";
pub const MAX_TASKS: &str = "LSB_SUB_MAX_NUM_PROCESSORS";

/// The options that an esub can both see and change. Where two variables stand for one option,
/// volclava's comes first and IBM's second.
pub const CHANGEABLE: [Field; 37] = [
    field("-J", "LSB_SUB_JOB_NAME", Form::Text),
    field("-q", "LSB_SUB_QUEUE", Form::Text),
    field("-i", "LSB_SUB_IN_FILE", Form::Text),
    field("-o", "LSB_SUB_OUT_FILE", Form::Text),
    field("-e", "LSB_SUB_ERR_FILE", Form::Text),
    field("-x", "LSB_SUB_EXCLUSIVE", Form::Flag),
    field("-N", "LSB_SUB_NOTIFY_END", Form::Flag),
    // volclava shows `-B` under IBM's name, but takes it only under this (`modifyJobInformation`).
    field("-B", "LSB_SUB_OUT_NOTIFY_BEGIN", Form::Flag),
    field("-B", "LSB_SUB_NOTIFY_BEGIN", Form::Flag),
    field("-r", "LSB_SUB_RERUNNABLE", Form::Flag),
    field("-w", "LSB_SUB_DEPEND_COND", Form::Text),
    field("-R", "LSB_SUB_RES_REQ", Form::Text),
    field("-E", "LSB_SUB_PRE_EXEC", Form::Text),
    field("-Ep", "LSB_SUB_POST_EXEC", Form::Text),
    field("-Ep", "LSB_SUB3_POST_EXEC", Form::Text),
    field("-L", "LSB_SUB_LOGIN_SHELL", Form::Text),
    field("-u", "LSB_SUB_MAIL_USER", Form::Text),
    field("-P", "LSB_SUB_PROJECT_NAME", Form::Text),
    field("-H", "LSB_SUB_HOLD", Form::Flag),
    field("-sp", "LSB_SUB2_JOB_PRIORITY", Form::Count),
    field("-Jd", "LSB_SUB_JOB_DESCRIPTION", Form::Text),
    field("-m", "LSB_SUB_HOSTS", Form::List),
    field("-c", "LSB_SUB_RLIMIT_CPU", Form::Seconds),
    field("-F", "LSB_SUB_RLIMIT_FSIZE", Form::Size),
    field("-D", "LSB_SUB_RLIMIT_DATA", Form::Size),
    field("-S", "LSB_SUB_RLIMIT_STACK", Form::Size),
    field("-C", "LSB_SUB_RLIMIT_CORE", Form::Size),
    field("-M", "LSB_SUB_RLIMIT_RSS", Form::Size),
    field("-v", "LSB_SUB_RLIMIT_SWAP", Form::Size),
    field("-W", "LSB_SUB_RLIMIT_RUN", Form::Seconds),
    field("-p", "LSB_SUB_RLIMIT_PROCESS", Form::Count),
    field("-n", "LSB_SUB_NUM_PROCESSORS", Form::Tasks),
    // Only IBM's LSF has the remaining options.
    field("-G", "LSB_SUB_USER_GROUP", Form::Text),
    field("-app", "LSB_SUB3_APP", Form::Text),
    field("-cwd", "LSB_SUB3_CWD", Form::Text),
    field("-wa", "LSB_SUB_JOB_WARNING_ACTION", Form::Text),
    field("-ul", "LSB_SUB3_USER_SHELL_LIMITS", Form::Flag),
];

/// The options that an esub sees, but cannot change.
const READ_ONLY: [Field; 2] = [
    field("-a", "LSB_SUB_ADDITIONAL", Form::Text),
    field("-is", "LSB_SUB2_IN_FILE_SPOOL", Form::Text),
];

/// The kinds of interactive job, the most specific first. A job of one kind also has the variables
/// of the kinds below it: `-Is` sets all three.
pub const SESSIONS: [Field; 3] = [
    field("-Is", "LSB_SUB_PTY_SHELL", Form::Flag),
    field("-Ip", "LSB_SUB_PTY", Form::Flag),
    field("-I", "LSB_SUB_INTERACTIVE", Form::Flag),
];

const fn field(option: &'static str, variable: &'static str, form: Form) -> Field {
    Field { option, variable, form }
}

/// Iterates over every field but those of `SESSIONS`, which depend on each other.
pub fn non_session_fields() -> impl Iterator<Item = &'static Field> {
    CHANGEABLE.iter().chain(&READ_ONLY)
}

pub fn is_shown(option: &[u8]) -> bool {
    non_session_fields().chain(&SESSIONS).any(|field| option.is_one_of(field.option))
}

/// Returns the field through which an esub changes an option.
pub fn for_changing(option: &[u8], is_volclava: bool) -> Option<&'static Field> {
    let mut found = CHANGEABLE.iter().filter(|field| option.is_one_of(field.option));
    if is_volclava { found.next() } else { found.next_back() }
}
