//! The remote host, and the ssh command that reaches it.

use super::call::{RemoteCall, gets_terminal, unique_name, variables_to_send};
use super::hops::Hops;
use super::script::{DirectoryNeed, SetupScript};
use super::transport;
use crate::base::bytes::{Bytes, Word, path_bytes, shell_word, show};
use crate::base::content;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::base::source::Origin;
use crate::grammar::Input;
use crate::job::Reasons;
use crate::plan::guard::Guard;
use crate::plan::planned::{ClientCall, Exec, Prelude, RealProgram};
use crate::plan::program::ProgramSearch;
use crate::profile::{Directory, Expander, Located, Remote};

/// The options that every call gives to ssh. They override those defaults, and those settings in
/// the user's ssh configuration, that suit an interactive login but would disturb a command.
const SSH_OPTIONS: [&str; 7] = [
    // At its default level, ssh would print banners and "Connection closed".
    "-oLogLevel=ERROR",
    // A local command would print into the program's output.
    "-oPermitLocalCommand=no",
    // An older ssh does not know the options below, and must ignore them. The pattern is `*`
    // because a list of their names would replace the user's own `IgnoreUnknown`.
    "-oIgnoreUnknown=*",
    "-oRemoteCommand=none",
    "-oSessionType=default",
    "-oStdinNull=no",
    "-oForkAfterAuthentication=no",
];

/// The settings of `[remote]`, expanded and validated. The planner uses them to turn an accepted
/// call into an Exec of ssh.
pub struct Host<'p> {
    at: Origin<'p>,
    name: Word,
    /// The ssh program and its options.
    ssh: Vec<Word>,
    /// The expanded value of `remote.cwd`.
    directory: Option<Directory>,
    logs_in: bool,
    /// Whether `remote.ssh` has `-n`, so that the command gets none of the caller's input. The
    /// option is not passed to ssh, because it would also keep the setup script from the host.
    takes_no_input: bool,
}

impl<'p> Host<'p> {
    #[inline(never)]
    pub fn new(remote: &Located<'p, Remote<'p>>, expander: &Expander) -> Result<Self> {
        let Remote { host, ssh, login, .. } = &remote.value;
        let Some(host) = host else {
            let error = Error::new("[remote] names no host");
            return Err(error.at(remote.at).fix("add host = \"login1\""));
        };
        let name = expander.value(host)?;
        // The name is restricted because ssh passes it to a shell in ProxyCommand and Match exec.
        if name.is_empty() || name[0] == b'-' || !name.is_alphanumeric_or(b"._-@:%/[]+") {
            return Err(host
                .error(format!("\"{}\" is not a host name", show(&name)))
                .fix("write HOST or USER@HOST, and put options in `ssh`"));
        }
        let mut words = Vec::new();
        for text in ssh {
            match expander.argument(text)? {
                Some(program) if words.is_empty() && program.contains(&b'/') => {
                    words.push(text.absolute(program)?);
                }
                word => words.extend(word),
            }
        }
        let takes_no_input = words.extract_if(.., |word| word == b"-n").count() > 0;
        if words.is_empty() {
            words.push(b"ssh".to_vec());
        }
        let directory = Directory::of(&remote.value, expander)?;
        Ok(Self { at: host.at, name, ssh: words, directory, logs_in: *login, takes_no_input })
    }

    /// Returns the Exec of ssh that runs the call on the remote host.
    #[inline(never)]
    pub fn plan(
        &self,
        remote: &RemoteCall<'_, 'p>,
        client: ClientCall,
        reasons: &mut Reasons<'p>,
    ) -> Result<Exec<'p>> {
        let env = ssh_environment(remote);
        let ssh = ProgramSearch::helper(self.ssh[0].clone(), self.at);
        let ssh =
            ssh.find_on(remote.call.machine, &env, &Guard::default(), &mut Reasons::unwanted())?;
        if client.inputs.iter().any(|input| input.descriptor != 0) {
            let cause = format!("a descriptor of this host cannot be read on {}", show(&self.name));
            let fix = "give the script on standard input or as a file that both hosts see, \
                or set remote.script = \"send\"";
            return Err(Error::new(cause).at(self.at).fix(fix));
        }
        reasons.add(Some(self.at), "program", || self.describe(&remote.search.name, &client.args));

        let needs_input = !self.takes_no_input && remote.needs_input(&client);
        let has_terminal = needs_input && client.launch.as_ref().is_some_and(gets_terminal);
        let setup = self.setup(remote, &client, has_terminal)?.into_text();
        let (argv, inputs, prelude) = if needs_input {
            let file = unique_name();
            let argv = self.argv("-T", transport::command_to_deposit(&file));
            let prelude = Prelude { argv, input: transport::input_to_deposit(&setup) };
            let options = if has_terminal { "-t -enone" } else { "-T" };
            (self.argv(options, transport::command_to_collect(&file)), Vec::new(), Some(prelude))
        } else {
            let mut bytes = transport::input_to_read_line(&setup);
            for Input { content, .. } in &client.inputs {
                let unsent = |error| content::cannot_hand_on("the script", error);
                bytes.extend_from_slice(&content.whole().map_err(unsent)?);
            }
            let input = Input { descriptor: 0, content: bytes.into(), is_file: false };
            (self.argv("-T", transport::command_to_read_line()), vec![input], None)
        };
        let client = RealProgram::Remote { args: client.args };
        Ok(Exec { program: ssh.path, argv, env, inputs, client, prelude })
    }

    /// Builds the script that the remote shell runs. The variables and the resource limits might
    /// break the host's own tools, so the steps that need those tools come first. The exception is
    /// the search for the program, which needs the profile's PATH, and so runs its tools through
    /// `hpcshim_tool`.
    fn setup(
        &self,
        remote: &RemoteCall,
        client: &ClientCall,
        has_terminal: bool,
    ) -> Result<SetupScript> {
        let job = client.launch.as_ref();
        let mut setup = SetupScript::new(&self.name);
        // The work must end when the connection does. With a terminal, the hangup signal sees to
        // that.
        if job.is_some_and(|job| !job.is_batch) && !has_terminal {
            setup.end_with_connection();
        }
        if let Some((path, text)) = &client.sent_script {
            setup.place_script(path, text);
        }
        if self.logs_in {
            setup.log_in();
        }
        let current = || Some(Directory::Path(path_bytes(&std::env::current_dir().ok()?).to_vec()));
        match (self.directory.clone().or_else(current), job) {
            (Some(directory), Some(_)) => setup.enter(&directory, DirectoryNeed::Required),
            (Some(directory), None) => setup.enter(&directory, DirectoryNeed::IfPossible),
            (None, Some(_)) => {
                let cause = "the current directory no longer exists, so the job cannot start in it";
                return Err(Error::new(cause).fix("change to another"));
            }
            (None, None) => {}
        }
        setup.record_hops(
            &Hops::for_next_connection(remote.profile, remote.call.env)
                .map_err(|it| it.at(self.at))?,
        );
        if remote.call.is_bypassed() {
            setup.find_under(remote.edits, remote.search);
        } else {
            setup.apply(remote.edits);
            setup.find(remote.search);
        }
        for (name, value) in variables_to_send(remote, job.map(|job| &job.exports)) {
            // The client may need the entries that the login has added to these two lists.
            if name == b"PATH" {
                setup.take_callers_path(value, self.logs_in);
            } else if self.logs_in && name == LIBRARY_PATH {
                setup.put_in_front(name, value);
            } else {
                setup.export(name, value);
            }
        }
        setup.take_callers_umask();
        if job.is_some() {
            setup.take_callers_limits();
        }
        setup.execute(&client.args);
        Ok(setup)
    }

    /// Returns the `argv` of ssh. ssh keeps the first value of an option, so the profile's options
    /// come first and win.
    fn argv(&self, options: &str, command: Word) -> Vec<Word> {
        let options = options.split(' ').chain(SSH_OPTIONS).chain(["--"]).map(Word::from);
        self.ssh.iter().cloned().chain(options).chain([self.name.clone(), command]).collect()
    }

    fn describe(&self, program: &Word, args: &[Word]) -> String {
        let words: Vec<Word> = [program].into_iter().chain(args).map(|it| shell_word(it)).collect();
        format!(
            "runs on {}, where the variables and libraries apply: {}",
            show(&self.name),
            show(&words.join(&b' '))
        )
    }
}

/// Returns the local directory against which a relative path in the arguments must be resolved, if
/// that is not the current directory. It is `remote.cwd` if both hosts see the same files.
pub fn directory_seen_from(
    remote: &Remote,
    expander: &Expander,
    caller: &Environment,
) -> Result<Option<Word>> {
    let directory = Directory::of(remote, expander)?.filter(|_| !remote.sends_script());
    Ok(directory.and_then(|directory| directory.resolve(|| Some(caller.get(b"HOME")?.to_vec()))))
}

/// Returns the environment for ssh: the caller's, without the entries that `libraries.drop`
/// matches. A library that breaks the command would break ssh too.
fn ssh_environment<'p>(remote: &RemoteCall<'_, 'p>) -> Environment<'p> {
    let mut env = remote.call.env.clone();
    for name in [LIBRARY_PATH, PRELOAD] {
        let value = remote.edits.drop_edit.apply(name, env.get(name));
        if value.as_deref() != env.get(name) {
            env.set(name, value);
        }
    }
    env
}
