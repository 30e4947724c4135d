//! The keys of a file of cases, and how each `[[test]]` in it is read.

use toml::de::DeTable;

use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::{DEFAULT_PATH, Environment};
use crate::base::error::{Error, Result};
use crate::base::source::{Origin, Source};
use crate::profile::fact::{VIA_LINK, VIA_SERVER};
use crate::profile::schema::{Key, Names, Shape};
use crate::profile::{Condition, Overlay, Value};

const DEFAULT_USER: &str = "someone";
const DEFAULT_HOST: &str = "somewhere";

/// The keys at the top level of a file of cases.
pub const FILE: &[Key] = &[key(
    "test",
    Shape::List(&Shape::Table(CASE)),
    "For hpcshim test, in a file that has nothing else: a call, and what must become of it.",
)];

const WORD: Shape = Shape::AnyOf(&[Shape::Text, Shape::Integer]);
const CASE: &[Key] = &[
    key("name", Shape::Text, "What the case shows."),
    key("run", Shape::List(&WORD), "The call, as shell words or as a list of words."),
    key("script", Shape::Text, "The text of the script that the call names, or of its input."),
    key("user", Shape::Text, "Who calls."),
    key("groups", Shape::List(&Shape::Text), "The caller's groups."),
    key("host", Shape::Text, "The name of the machine."),
    key("cwd", Shape::Text, "The working directory. Omitted: the home directory."),
    key("terminal", Shape::Boolean, "Whether standard error is a terminal."),
    key("env", Shape::Map(Names::Variables, &WORD), "The caller's variables."),
    key("via", Shape::Text, "link (the default), or server for a call that only the hook judges."),
    key(
        "modifies",
        Shape::List(&WORD),
        "The call that made a job. The server's hook then judges a change that turns this job \
            into that of run.",
    ),
    key(
        "refused",
        Shape::AnyOf(&[Shape::Boolean, Shape::Text]),
        "Whether the call is refused, or the name of the rule that refuses it. Omitted: false.",
    ),
    key("gets", Shape::Condition, "Tests that the job must pass, as the rules leave it."),
    key("warns", Shape::Boolean, "Whether the caller is warned. Omitted: either will do."),
];

const fn key(name: &'static str, shape: Shape, help: &'static str) -> Key {
    Key { name, shape, help, only: None }
}

/// One `[[test]]`: a call, who makes it, and what must become of it.
pub struct Case<'c> {
    pub at: Origin<'c>,
    pub name: &'c str,
    /// The command, followed by its arguments.
    pub words: Vec<Word>,
    pub script: Option<&'c str>,
    pub user: &'c str,
    pub groups: Vec<Word>,
    pub host: &'c str,
    pub cwd: Word,
    pub has_terminal: bool,
    pub env: Environment<'c>,
    pub is_via_server: bool,
    /// The call that made the job which the case changes, in the same form as `words`.
    pub modifies: Option<Vec<Word>>,
    pub refused: Refused<'c>,
    pub gets: Option<Condition<'c>>,
    pub warns: Option<bool>,
}

/// The value of a case's `refused`.
#[derive(Clone, Copy, PartialEq)]
pub enum Refused<'c> {
    No,
    Yes,
    ByRule(&'c str),
}

impl<'c> Case<'c> {
    /// Reads the cases of a file that has been validated against `FILE`.
    pub fn all_in(source: &'c Source, root: &'c DeTable<'c>) -> Result<Vec<Self>> {
        let items = Overlay::new(source, root).get("test").into_iter().flat_map(Value::items);
        items.filter_map(|item| Some(Self::read(item.table()?, item.at()))).collect()
    }

    fn read(table: Overlay<'c>, at: Origin<'c>) -> Result<Self> {
        let given = |key| table.get(key).filter(|value| !value.is_false());
        let text = |key| given(key).and_then(Value::as_str);
        let mistake = |key, cause: &str, fix: &str| {
            Error::new(cause).at(table.get(key).map_or(at, Value::at)).fix(fix)
        };

        let name = text("name").filter(|name| !name.trim().is_empty()).ok_or_else(|| {
            mistake("name", "the case has no name", "write name = \"a long job is routed\"")
        })?;
        let words = given("run").map(words_of_call).transpose()?.filter(|it| !it.is_empty());
        let words = words.ok_or_else(|| {
            mistake("run", "the case has no call", "write run = \"sbatch -t 2-0 job.sh\"")
        })?;
        if text("cwd").is_some_and(|cwd| !cwd.starts_with('/')) {
            return Err(mistake("cwd", "`cwd` is not an absolute path", "begin it with a slash"));
        }
        let modifies = given("modifies").map(words_of_call).transpose()?;
        if modifies.as_ref().is_some_and(Vec::is_empty) {
            let fix = "write the call that made the job, such as \"sbatch -t 60 job.sh\"";
            return Err(mistake("modifies", "`modifies` has no call", fix));
        }
        let is_via_server = match (text("via"), &modifies) {
            (None | Some(VIA_LINK), None) => false,
            (Some(VIA_SERVER), _) | (None, Some(_)) => true,
            (Some(VIA_LINK), Some(_)) => {
                return Err(mistake("via", "only a server judges a change", "remove `via`"));
            }
            _ => {
                return Err(mistake("via", "there is no such way", "write \"link\" or \"server\""));
            }
        };
        let refused = match given("refused") {
            Some(value) => value.as_str().map_or(Refused::Yes, Refused::ByRule),
            None => Refused::No,
        };
        if let Some(key) = ["gets", "warns"].into_iter().find(|key| given(key).is_some())
            && refused != Refused::No
        {
            let cause = "a call that is refused creates no job, and warns of nothing";
            return Err(mistake(key, cause, &format!("remove either `{key}` or `refused`")));
        }

        let user = text("user").unwrap_or(DEFAULT_USER);
        let host = text("host").unwrap_or(DEFAULT_HOST);
        let mut env = environment(user, host, given("env"));
        let cwd = text("cwd").map(str::as_bytes).or(env.get(b"HOME")).unwrap_or(b"/").to_vec();
        if env.get(b"PWD").is_none() {
            env.set(&b"PWD"[..], Some(cwd.clone()));
        }
        Ok(Self {
            at,
            name,
            words,
            script: text("script"),
            user,
            groups: given("groups").map(words_in).unwrap_or_default(),
            host,
            cwd,
            has_terminal: given("terminal").is_some(),
            env,
            is_via_server,
            modifies,
            refused,
            gets: given("gets").map(Condition::parse).transpose()?,
            warns: table.get("warns").and_then(Value::boolean),
        })
    }
}

/// Returns the variables of a login shell, with the case's own on top.
fn environment<'c>(user: &str, host: &str, own: Option<Value<'c>>) -> Environment<'c> {
    let mut env = Environment::new(&[]);
    let home = format!("/home/{user}");
    for (name, value) in [("USER", user), ("LOGNAME", user), ("HOME", &home), ("HOSTNAME", host)] {
        env.set(name.as_bytes(), Some(value.into()));
    }
    env.set(&b"PATH"[..], Some(DEFAULT_PATH.into()));
    for entry in own.and_then(Value::table).into_iter().flat_map(Overlay::entries) {
        env.set(entry.name.as_bytes(), entry.value.text().map(|text| text.bytes().to_vec()));
    }
    env
}

fn words_in(list: Value) -> Vec<Word> {
    list.items().filter_map(Value::text).map(|text| text.bytes().to_vec()).collect()
}

/// Splits `run` into words. No shell runs the call, so what only a shell understands is an error.
fn words_of_call(run: Value) -> Result<Vec<Word>> {
    let Some(line) = run.as_str() else { return Ok(words_in(run)) };
    let mistake = |cause: String, fix: &str| Err(Error::new(cause).at(run.at()).fix(fix));
    let Some(words) = shlex::bytes::split(line.as_bytes()) else {
        return mistake("`run` has a quote that is not closed".into(), "close it, or write a list");
    };
    if let Some(first) = words.first().filter(|first| first.contains(&b'=')) {
        return mistake(format!("{} is no command", show(first)), "give variables in `env`");
    }
    let is_operator =
        |word: &&Word| matches!(word[..], [b'<' | b'>', ..]) || word.is_one_of("| || & && ;");
    match words.iter().find(is_operator) {
        Some(operator) => mistake(
            format!("`run` has {}, but no shell runs it", show(operator)),
            "give standard input as `script`, or write a list if this is an argument",
        ),
        None => Ok(words),
    }
}
