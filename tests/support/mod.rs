//! A scratch site for black-box tests.
//!
//! In every text that goes in or comes out, `@/` stands for the site's directory.

#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

mod outcome;
mod trace;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

pub use outcome::{Outcome, Seen};
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// All that is on a site's PATH, so that no test can reach a real scheduler by accident.
const TOOLS: &str = "sh bash env cat head sleep rmdir mkfifo true";
/// Only there to end a hang.
const PATIENCE: Duration = Duration::from_secs(180);
const NOBODY: u32 = 65534;

/// `HPCSHIM_UNDER_TEST` names another build, so that one test program serves for all of them.
pub fn binary() -> PathBuf {
    std::env::var_os("HPCSHIM_UNDER_TEST").map_or(env!("CARGO_BIN_EXE_hpcshim").into(), Into::into)
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The text of a profile in `config/`.
pub fn example(name: &str) -> String {
    fs::read_to_string(checkout().join(format!("config/{name}.toml"))).unwrap()
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Runs one of this machine's own programs, which must succeed.
pub fn must(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub static PROBE: LazyLock<PathBuf> = LazyLock::new(|| compile_helper("probe"));
pub static ODD_CALLER: LazyLock<PathBuf> = LazyLock::new(|| compile_helper("odd-caller"));

fn compile_helper(name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = checkout().join(format!("tests/support/{name}.c"));
    must(
        Command::new("cc")
            .args(["-Wall", "-Werror", "-o"])
            .arg(draft.path().join(name))
            .arg(source),
    );
    fs::rename(draft.path().join(name), &program).unwrap();
    program
}

pub struct Site {
    directory: TempDir,
    /// The whole environment of each call.
    pub env: Vec<(OsString, OsString)>,
    user: Option<u32>,
}

impl Site {
    pub fn new() -> Self {
        Self::below(&std::env::temp_dir())
    }

    pub fn below(parent: &Path) -> Self {
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
        let directory = tempfile::Builder::new()
            .prefix("site")
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(parent.canonicalize().unwrap())
            .unwrap();
        let mut site = Self { directory, env: Vec::new(), user: None };
        for tool in TOOLS.split(' ') {
            let places = ["/usr/bin", "/bin"].map(|place| Path::new(place).join(tool));
            site.link(&format!("tools/{tool}"), places.iter().find(|path| path.exists()).unwrap());
        }
        site.link("tools/hpcshim", binary());
        fs::create_dir(site.path("home")).unwrap();
        site.set("PATH", "@/tools");
        site.set("HOME", "@/home");
        site
    }

    /// A site whose `real/` holds these probes, and whose `links/` serves `profile.toml`.
    pub fn linked(commands: &str, profile: &str) -> Self {
        let site = Self::new();
        site.probes(commands);
        site.install(&format!("bin = \"@/real\"\n{profile}"));
        site
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), self.fill(value).into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("@/", self.path("").to_str().unwrap())
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, text: &str) {
        self.write_bytes(name, self.fill(text).as_bytes());
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) {
        fs::write(self.place(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        let text =
            fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        text.replace(&self.fill("@/"), "@/")
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        let _ = fs::remove_file(self.path(name));
        symlink(target, self.place(name)).unwrap();
    }

    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// By another process: a descriptor of ours, lent to a thread's child, would make the file
    /// busy.
    pub fn copy_program(&self, from: &Path, name: &str) {
        must(Command::new("install").arg(from).arg(self.place(name)));
    }

    pub fn executable(&self, name: &str, text: &str) {
        self.write("script.draft", text);
        self.copy_program(&self.path("script.draft"), name);
    }

    pub fn script(&self, name: &str, text: &str) {
        self.executable(name, &format!("#!/bin/sh\n{text}\n"));
    }

    pub fn probes(&self, commands: &str) {
        for name in commands.split_whitespace() {
            self.copy_program(&PROBE, &format!("real/{name}"));
        }
    }

    /// Compiles C. Libraries are linked even if no symbol of theirs is used.
    pub fn compile(&self, name: &str, source: &str, flags: &str) {
        self.write("source.c", source);
        let flags = shlex::split(&self.fill(flags)).unwrap();
        let mut compiler = Command::new("cc");
        compiler.current_dir(self.path("")).args(["source.c", "-Wl,--no-as-needed", "-o"]);
        must(compiler.arg(self.place(name)).args(flags));
    }

    /// A library whose soname is its file name.
    pub fn library(&self, name: &str, source: &str, flags: &str) {
        let soname = name.rsplit('/').next().unwrap();
        self.compile(name, source, &format!("-shared -fPIC -Wl,-soname,{soname} {flags}"));
    }

    pub fn install(&self, profile: &str) {
        self.write("profile.toml", profile);
        self.run("hpcshim install -p profile.toml --dir links").ok();
    }

    /// From now on, calls are made by a user whom permissions bind.
    pub fn drop_root(&mut self) {
        if is_root() {
            self.hand_to(NOBODY);
        }
    }

    /// From now on, this user owns the site and makes the calls.
    pub fn hand_to(&mut self, user: u32) {
        self.copy_program(&binary(), "tools/hpcshim");
        must(Command::new("chown").args(["-hR", &format!("{user}:{user}")]).arg(self.path("")));
        self.user = Some(user);
    }

    /// `[NAME=VALUE...] PROGRAM [ARG...]`, split as a shell would but run without one.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(&self.fill(line)).unwrap_or_else(|| panic!("cannot split {line}"));
        let (variables, words) =
            words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let directory = if words[0].contains('/') { "" } else { "tools" };
        let mut command = Command::new(self.path(directory).join(&words[0]));
        command.args(&words[1..]).current_dir(self.path("")).env_clear().envs(self.env.clone());
        command.envs(variables.iter().filter_map(|word| word.split_once('='))).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.finish(&mut self.command(line), None)
    }

    pub fn run_with(&self, line: &str, args: &[impl AsRef<OsStr>]) -> Outcome {
        self.finish(self.command(line).args(args), None)
    }

    /// With `input` on a pipe.
    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Outcome {
        self.finish(&mut self.command(line), Some(input.as_ref()))
    }

    pub fn bash(&self, text: &str) -> Outcome {
        self.run_with("bash --norc -c", &[self.fill(text)])
    }

    pub fn finish(&self, command: &mut Command, input: Option<&[u8]>) -> Outcome {
        let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap());
        if input.is_some() {
            command.stdin(Stdio::piped());
        }
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let status = std::thread::scope(|scope| {
            if let (Some(mut pipe), Some(input)) = (child.stdin.take(), input) {
                scope.spawn(move || pipe.write_all(input));
            }
            child.wait_timeout(PATIENCE).unwrap().or_else(|| child.kill().ok().and(None))
        });
        child.wait().unwrap();
        let [stdout, stderr] = outputs.map(|mut file: File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        });
        let call = format!(
            "{:?} {:?}",
            command.get_program(),
            command.get_args().take(40).collect::<Vec<_>>()
        );
        let status = status.unwrap_or_else(|| panic!("{call} hangs"));
        Outcome::new(call, child.id(), status, stdout, &stderr, self.fill("@/"))
    }
}
