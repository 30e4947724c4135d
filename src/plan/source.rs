//! Supplies the evaluator with information about a real call: its caller, its script, its program,
//! and the output of its hooks.

use std::cell::OnceCell;
use std::io::{IsTerminal, stderr, stdin};
use std::rc::Rc;

use nix::unistd::{gethostname, getuid};

use super::edits::Edits;
use super::forward;
use super::guard::Guard;
use super::hook::{self, HookInput};
use super::program::{Program, ProgramSearch};
use super::remote::{self, Host};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::base::user::{self, Account, GroupNames};
use crate::family::AskClient;
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Caller, Facts, Forwarding, Reasons, Request, ScriptState};
use crate::policy::variables::client_environment;
use crate::policy::{Call, CallSource, HookOutput, IN_HOOK, Machine, Need, Purpose, Reading, Role};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Expander, Hook, Profile, Settings};

/// The `CallSource` for a call that this process has received.
///
/// The planner lends it to the evaluator. Afterwards it has what the planner needs to finish the
/// Plan: the script that was read, and the environment and program that `prepare` worked out.
pub struct ProcessSource<'s, 'p> {
    pub profile: &'p Profile<'p>,
    pub call: Call<'p>,
    pub caller: &'s ProcessCaller<'p>,
    pub guard: &'s Guard,
    pub ask: AskClient<'s>,
    pub script: ScriptUse,
    /// This is set once the rules have accepted the call.
    pub prepared: Option<Prepared<'p>>,
}

/// The consequences of reading the script, which the planner must deal with afterwards.
#[derive(Default)]
pub struct ScriptUse {
    pub scripts: Scripts,
    /// If the client must be given a copy of the script: the position of the script's name, and the
    /// script's text. The position is counted from the end of the arguments, because changes add
    /// and remove words only before that name.
    pub copy: Option<(usize, Rc<Word>)>,
    /// Why the client will fail to open its script, if the decision needed that script.
    pub missing: Option<Error>,
    /// Whether the decision needed a script on standard input that was taken to be empty.
    pub is_taken_as_empty: bool,
}

/// The environment and the program under the final settings.
pub struct Prepared<'p> {
    /// The command's role without its `program`, kept because it is slow to work out again.
    pub role: Role<'static>,
    pub search: ProgramSearch<'p>,
    pub edits: Edits<'p>,
    pub env: Environment<'p>,
    pub destination: Destination<'p>,
    pub forwarding: Forwarding<'p>,
}

/// Where the real program runs.
pub enum Destination<'p> {
    Local(Program),
    Remote(Host<'p>),
}

impl ProcessSource<'_, '_> {
    /// Calls `parse` with the context in which the client will run.
    pub fn in_context<T>(
        &mut self,
        settings: &Settings,
        parse: impl FnOnce(&ClientContext, &mut Scripts) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        let (call, expander) = (self.call, self.caller.expander());
        let env = match &self.prepared {
            Some(prepared) => &prepared.env,
            None => &client_environment(settings, call, expander, &|_| true)?,
        };
        let (mut program, mut directory) = (Some(&b""[..]), None);
        if let Some(remote) = &settings.remote {
            (program, directory) =
                (None, remote::directory_seen_from(&remote.value, expander, call.env)?);
        } else if let Some(Prepared { destination: Destination::Local(found), .. }) = &self.prepared
        {
            program = Some(&found.path);
        }
        let (directory, site_options) = (directory.as_deref(), &settings.spank_options);
        let context = ClientContext { env, program, directory, reads_files: true, site_options };
        parse(&context, &mut self.script.scripts)
    }
}

impl<'p> CallSource<'p> for ProcessSource<'_, 'p> {
    #[inline(never)]
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        _: &Environment,
        need: Need,
    ) -> Result<Request, ParseError> {
        let (call, scripts) = (self.call, &mut self.script.scripts);
        // Nobody should have to type a script only to be refused.
        scripts.skips_stdin = call.reading == Reading::NoInput
            || need == Need::RecordOfRefusal && stdin().is_terminal();
        scripts.sends_named = settings.remote.as_ref().is_some_and(|it| it.value.sends_script());
        scripts.state = ScriptState::NotUsed;
        let parsed =
            self.in_context(settings, |context, scripts| grammar.parse(words, context, scripts));

        let ScriptUse { scripts, copy, missing, is_taken_as_empty } = &mut self.script;
        if let Some((index, text)) = scripts.copy.take() {
            *copy = Some((words.len() - index, text));
        }
        if need == Need::Decision {
            *is_taken_as_empty = scripts.state == ScriptState::Unavailable;
            *missing = match &parsed {
                Err(ParseError::MissingScript(why)) => Some(why.clone()),
                _ => None,
            };
        } else if call.purpose == Purpose::Report && !settings.log.is_on() {
            // `explain` shows the Plan of the real call, which would not have read the script.
            (scripts.inputs, scripts.naming_option, *copy) = (Vec::new(), None, None);
        }
        Ok(Request { script: scripts.state, script_content: scripts.content(), ..parsed? })
    }

    fn run_hook(
        &mut self,
        hook: &Hook,
        at: Origin<'p>,
        components: &[Facts],
    ) -> Result<Option<HookOutput<'p>>> {
        let script = self.script.scripts.text()?;
        let user = self.caller.user();
        if let Some(error) = self.caller.failed_lookup(Fact::User) {
            return Err(error.clone().at(at));
        }
        let input = HookInput {
            command: self.call.command.file_name(),
            args: self.call.args,
            user: &user,
            cwd: self.caller.current_directory(),
            components,
            script: script.as_deref().map(Word::as_slice),
        };
        // The settings point into the hook's output until the process is replaced or ends.
        let outputs = Box::leak(Box::default());
        hook::run(hook, at, &input, self.profile, outputs, self.call).map(Some)
    }

    /// Builds the environment and finds the program. This happens before a script is read for
    /// `[submit]`, so that the caller's input is not consumed if the program is missing.
    fn prepare(
        &mut self,
        settings: &Settings<'p>,
        role: Role,
        reasons: &mut Reasons<'p>,
    ) -> Result<Forwarding<'p>> {
        let (call, expander) = (self.call, self.caller.expander());
        let is_bypassed = call.is_bypassed();
        let search = ProgramSearch::new(settings, call.command, expander)?;
        let mut edits = match is_bypassed {
            false => Edits::new(settings, expander)?,
            true if search.searches_path => Edits::of_path_alone(settings, expander)?,
            true => Edits::default(),
        };
        if is_bypassed {
            reasons.add(None, "HPCSHIM_BYPASS", || {
                "is set, so the profile only finds the program".into()
            });
        } else if call.machine == Machine::Real && !edits.missing.is_empty() {
            return Err(edits.missing.swap_remove(0));
        }
        // The environment comes first, because the program may be on the profile's PATH.
        let mut env = call.env.clone();
        edits.apply(&mut env, call.is_repeat, reasons);
        if env.get(IN_HOOK.as_bytes()).is_some() {
            env.set(IN_HOOK.as_bytes(), None);
        }
        let destination = match &settings.remote {
            None => Destination::Local(search.find_on(call.machine, &env, self.guard, reasons)?),
            Some(remote) => Destination::Remote(Host::new(remote, expander)?),
        };
        let role = match &destination {
            Destination::Local(program) => role.with_program_at(&program.path),
            Destination::Remote(_) => role.with_program_at(search.name.file_name()),
        };
        let mut forwarding = Forwarding::default();
        if is_bypassed {
            env = call.env.clone();
        } else if role.launcher.is_some() || settings.submit.drmaa.is_some() {
            forwarding = forward::forwarding(settings, role, &edits, &env)?;
        }
        self.prepared = Some(Prepared {
            role: Role { program: b"", ..role },
            search,
            edits,
            env,
            destination,
            forwarding: forwarding.clone(),
        });
        Ok(forwarding)
    }

    /// The planner needs the job in two cases. To replace the script's name, it needs a parse of
    /// the final arguments. And if a variable that the profile sets could override a value that the
    /// user listed for the job, it needs that list.
    fn needs_job(&self, role: Role) -> bool {
        let sets_variable = |it: &Prepared| it.env.changed().any(|(_, value)| value.is_some());
        self.script.copy.is_some()
            || role.launcher.is_some_and(|known| known.launcher.env_overrides_listed_values)
                && self.prepared.as_ref().is_some_and(sets_variable)
    }

    fn ask_client(&self, words: &[&[u8]]) -> Option<Word> {
        (self.ask)(words)
    }
}

/// The `Caller` of a real call, whose facts come from this process. The account and the groups are
/// looked up once and only on demand, because the name service may be slow.
pub struct ProcessCaller<'c> {
    call: Call<'c>,
    expander: Expander<'c>,
    account: OnceCell<Result<Option<Account>>>,
    groups: OnceCell<GroupNames>,
}

/// The account and the groups that `explain` puts in the place of this process's own.
#[derive(Default)]
pub struct Identity {
    pub account: Option<Account>,
    pub groups: Option<Vec<Word>>,
}

impl<'c> ProcessCaller<'c> {
    pub fn new(call: Call<'c>) -> Self {
        let expander = Expander::new(call.env);
        Self { call, expander, account: OnceCell::new(), groups: OnceCell::new() }
    }

    /// Takes on an identity. This must come before any fact is asked for.
    #[cold]
    pub fn assume(&mut self, identity: &Identity) {
        if let Some(account) = &identity.account {
            self.account = Ok(Some(account.clone())).into();
        }
        if let Some(names) = identity.groups.clone() {
            self.groups = GroupNames { names, failure: None }.into();
        }
    }

    pub fn has_terminal(&self) -> bool {
        stderr().is_terminal()
    }

    pub fn host(&self) -> Option<Word> {
        gethostname().ok().map(|name| name.into_encoded_bytes())
    }

    /// Returns the user's name, or the numeric uid if the account has no name, as id(1) does.
    pub fn user(&self) -> Word {
        self.account()
            .map_or_else(|| getuid().to_string().into_bytes(), |account| account.name.clone())
    }

    pub fn groups(&self) -> &[Word] {
        &self.groups.get_or_init(|| user::group_names(&user::own_group_ids())).names
    }

    fn account(&self) -> Option<&Account> {
        self.account.get_or_init(|| user::account(getuid().as_raw())).as_ref().ok()?.as_ref()
    }
}

impl Caller for ProcessCaller<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        Some(match fact {
            Fact::Command => FactValue::Text(self.call.command.file_name().to_vec()),
            Fact::Env(name) => FactValue::Text(self.call.env.get(name.as_bytes())?.to_vec()),
            Fact::Terminal => FactValue::Switch(self.has_terminal()),
            Fact::Cwd => FactValue::Text(self.current_directory()?),
            Fact::Host => FactValue::Text(self.host()?),
            Fact::User => FactValue::Text(self.user()),
            Fact::Group => FactValue::List(self.groups().to_vec()),
            Fact::Via | Fact::Modifies => return None,
            Fact::Submits | Fact::Job(_) | Fact::Expression(_) => return None,
        })
    }

    fn failed_lookup(&self, fact: Fact) -> Option<&Error> {
        match fact {
            Fact::User => self.account.get()?.as_ref().err(),
            Fact::Group => self.groups.get()?.failure.as_ref(),
            _ => None,
        }
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }

    fn current_directory(&self) -> Option<Word> {
        std::env::current_dir().ok().map(|directory| path_bytes(&directory).to_vec())
    }

    fn home(&self) -> Option<Word> {
        let of_account = self.account().map(|account| &account.home[..]);
        of_account.or(self.call.env.get_nonempty(b"HOME")).map(<[u8]>::to_vec)
    }
}
