//! Each grammar, on any command line, variables and script.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hpcshim::base::bytes::Bytes;
use hpcshim::base::source::Source;
use hpcshim::profile::fact::UNREADABLE;

use super::planning::{CALLER, Words, facts, is_name, parse, plan, plan_with_file, source};

/// One grammar under a profile with every rule that it obeys.
pub struct Launcher {
    command: String,
    profile: Source,
    /// Options that a user is sure to know, each of which takes a value.
    plain_options: &'static str,
    /// What the client's arguments hold once the rules are in.
    mark: &'static str,
}

impl Launcher {
    /// `PRESET-COMMAND`.
    pub fn named(name: &str) -> Self {
        let (preset, command) = name.split_once('-').unwrap();
        let licensed = "licenses.clc = 2";
        let slurm = "constraint = '[s|t]&u', licenses.clc = 2, \
            defaults = { time = 7, mem = 1, partition = 'p' }";
        let (rules, plain_options, mark) = match (preset, command) {
            ("slurm", _) => (slurm, "-n -C -L -p --time --export --job-name", "clc:2"),
            ("gridengine" | "pbs", _) => (licensed, "-N -q -l -v -A", "clc=2"),
            ("torque", _) => ("license_queue = 'clc'", "-N -l -v -A", "-q clc"),
            ("lsf", _) => (licensed, "-J -q -R -env -n", "clc=2"),
            ("openmpi", _) => ("", "-n -x --host", "-x L"),
            (_, "mpirun_rsh") => ("", "-np -hostfile", "L=/site"),
            _ => ("", "-n -f -genvlist", "-genv L /site"),
        };
        let profile = source(&format!(
            "preset = '{preset}'\nforward = ['A', 'L']\nenv.L.prepend = '/site'\n\
             resource_names = {{ gpus = 'gpu', mem = 'mem' }}\n\
             submit = {{ {rules} }}\ncommand.{command}.target = '/bin/sh'"
        ));
        Self { command: command.into(), profile, plain_options, mark }
    }

    fn plan(&self, args: &[&[u8]], env: &[&CStr]) -> Result<Words, String> {
        plan(&parse(&self.profile).unwrap(), self.command.as_bytes(), args, env)
    }
}

pub fn request(launcher: &Launcher, input: &[u8], scratch: &Path) {
    plain_request(launcher, input, &scratch.join("script"));
    any_request(&launcher.profile, &launcher.command, input, scratch);
}

/// The first line has variables and then arguments, of which `@` names the rest of the input as a
/// file. The job has a size or says that it is unreadable, and a second pass changes nothing.
pub fn any_request(profile: &Source, command: &str, input: &[u8], scratch: &Path) {
    let file = scratch.join("script");
    let Some(line_end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let (line, script) = (&input[..line_end], &input[line_end + 1..]);
    // Neither can be given: a NUL at all, or a path that would lead to this machine's own files.
    if line.contains(&0) || line.contains(&b'/') {
        return;
    }
    std::fs::write(&file, script).unwrap();
    let words = line.split(|&byte| byte == b' ');
    let words: Vec<&[u8]> =
        words.map(|word| if word == b"@" { file.as_os_str().as_bytes() } else { word }).collect();
    let is_variable = |word: &&&[u8]| word.first().is_some_and(u8::is_ascii_uppercase);
    let (variables, args) = words.split_at(words.iter().take_while(is_variable).count());
    let variables: Vec<CString> =
        variables.iter().map(|word| CString::new(*word).unwrap()).collect();
    let env: Vec<&CStr> = variables.iter().map(CString::as_c_str).chain(CALLER).collect();

    let (profile, command) = (&parse(profile).unwrap(), command.as_bytes());
    for component in facts(profile, command, args, &env) {
        for (name, least) in [("nodes", 1.0), ("tasks", 1.0), ("cpus", 1.0), ("gpus", 0.0)] {
            let size = &component[name];
            assert!(size.as_f64() >= Some(least) || size == UNREADABLE, "{name} in {component}");
        }
    }
    let Ok((mut once, copy)) = plan_with_file(profile, command, args, &env) else { return };
    // The descriptor for a copy of a file exists only once the call is executed.
    if let Some(copy) = copy {
        let path = scratch.join("copy");
        std::fs::write(&path, copy).unwrap();
        for word in &mut once {
            if let Some(start) = word.find(b"/dev/fd/") {
                word.splice(start.., path.as_os_str().as_bytes().iter().copied());
            }
        }
    }
    let twice = plan(profile, command, &once.iter().map(Vec::as_slice).collect::<Vec<_>>(), &env);
    assert_eq!(twice.map(|twice| shown(&twice)), Ok(shown(&once)));
}

/// Must be accepted, and get the rules: well-known options with names for values, and a script
/// without directives. The input's own words pick the options and give the values.
fn plain_request(launcher: &Launcher, input: &[u8], file: &Path) {
    let options: Vec<&str> = launcher.plain_options.split(' ').collect();
    let mut args: Words = Vec::new();
    for name in input.split(|byte| !byte.is_ascii_alphanumeric()).filter(|it| is_name(it)).take(8) {
        args.push(options[usize::from(name[0]) % options.len()].into());
        // With an x in front it is no keyword, and names none of the profile's own.
        args.push([b"x", &name[..name.len().min(20)]].concat());
    }
    std::fs::write(file, "#!/bin/sh\ntrue\n").unwrap();
    args.push(file.as_os_str().as_bytes().to_vec());

    let result = launcher.plan(&args.iter().map(Vec::as_slice).collect::<Vec<_>>(), &CALLER);
    let result = result.unwrap_or_else(|message| panic!("{}: {message}", shown(&args)));
    assert!(shown(&result).contains(launcher.mark), "{}", shown(&result));
}

/// A space inside a word is escaped, so that equal texts are equal words.
fn shown(words: &[Vec<u8>]) -> String {
    let escaped = words.iter().map(|word| word.escape_ascii().to_string().replace(' ', "\\x20"));
    escaped.collect::<Vec<_>>().join(" ")
}
