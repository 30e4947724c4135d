//! What must hold for any input, besides that nothing panics. The tests replay `fuzz/cases` too.
//!
//! Refusing everything would keep most of these properties. So each also knows, by a test of its
//! own, plain inputs that must be accepted.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hpcshim::base::environment::Environment;
use hpcshim::base::source::Source;
use hpcshim::job::{Merge, Merged};
use hpcshim::plan::{self, Call, Reading};
use hpcshim::presets;
use hpcshim::profile::{Expander, Profile, Text, toml_text};
use hpcshim::schedulers::slurm::constraint::SiteConstraint;
use hpcshim::schedulers::slurm::drmaa_conf::{self, Dictionary, Value};

const CALLER: [&CStr; 3] = [c"HOME=/nonexistent", c"A=a:b", c"LD_LIBRARY_PATH=:/x"];

type Words = Vec<Vec<u8>>;

/// `scratch` is a directory for the request's script.
pub fn check(property: &str, input: &[u8], scratch: &Path) {
    match (property, str::from_utf8(input)) {
        ("profile", Ok(text)) => profile(text),
        ("expansion", Ok(text)) => expansion(text),
        ("constraint", Ok(text)) => constraint(text),
        // A profile is UTF-8 before any of those three sees it.
        ("profile" | "expansion" | "constraint", Err(_)) => {}
        ("drmaa", _) => drmaa_configuration(input),
        (launcher, _) => request(&Launcher::named(launcher), input, scratch),
    }
}

fn source(text: &str) -> Source {
    Source::new("/bin/sh".into(), text.into())
}

/// The arguments that the client would get, or the message.
fn plan(profile: &Profile, command: &[u8], args: &[&[u8]], env: &[&CStr]) -> Result<Words, String> {
    // A hook is any program at all.
    if profile.files().any(|file| file.text().contains("hook")) {
        return Err("it has a hook".into());
    }
    let env = &Environment::new(env);
    let call =
        Call { reading: Reading::NoInput, wants_reasons: true, ..Call::new(command, args, env) };
    let judgement = plan::judge(profile, call);
    let plan = judgement.plan(profile, call).map_err(|error| error.to_string())?;
    Ok(plan.exec.client_args().to_vec())
}

/// `doctor` finds no fault in a profile that a call accepts.
///
/// Must be accepted: a profile that has the input, quoted, as an argument.
fn profile(text: &str) {
    let given = source(text);
    if let Ok(profile) = Profile::parse(&given, &Environment::new(&CALLER), presets::NAMES) {
        assert!(Profile::errors(&given, &Environment::new(&CALLER), presets::NAMES).is_empty());
        for name in profile.commands().iter().map(Text::bytes).chain([&b"sh"[..]]) {
            let _ = plan(&profile, name, &[b"-n", b"1"], &CALLER);
        }
    }
    // Under HPCSHIM_BYPASS, settings are read from a file whose types may be wrong.
    if let Ok(profile) = Profile::salvage(&given, &Environment::new(&CALLER), presets::NAMES, b"sh")
    {
        let _ = plan(&profile, b"sh", &[], &[c"HPCSHIM_BYPASS=1"]);
    }
    if !text.contains('\0') {
        let quoting = source(&format!("command.sh.args = {}", toml_text::value(text)));
        let profile = Profile::parse(&quoting, &Environment::new(&CALLER), presets::NAMES).unwrap();
        assert_eq!(plan(&profile, b"sh", &[], &CALLER), Ok(vec![text.into()]));
    }
}

/// Must be accepted: any text with its dollar signs doubled, which expands to itself.
fn expansion(text: &str) {
    let (source, env) = (source(""), Environment::new(&CALLER));
    let expand = |text: String| {
        Expander::new(&env).value(&Text { text: text.into(), at: source.origin(0) }).ok()
    };
    expand(text.into());
    assert_eq!(expand(format!("x{}", text.replace('$', "$$"))), Some(format!("x{text}").into()));
}

/// The site's text and the user's, on two lines. A second merge changes nothing.
///
/// Must be accepted: a few short names, joined by `&` and `|`, on both sides.
fn constraint(text: &str) {
    let Some((site, user)) = text.split_once('\n') else { return };
    let is_plain = |text: &str| {
        let names: Vec<&str> = text.split(['&', '|']).collect();
        names.len() <= 4 && names.iter().all(|name| name.len() <= 8 && is_name(name.as_bytes()))
    };
    let source = source("");
    let parsed = SiteConstraint::new(&Text { text: site.into(), at: source.origin(0) });
    assert!(parsed.is_ok() || !is_plain(site), "the site's was refused");
    let Ok(parsed) = parsed else { return };
    match parsed.merge(user.as_bytes()) {
        Merged::Text(merged) => assert_eq!(parsed.merge(&merged), Merged::Text(merged)),
        refused => assert!(!(is_plain(site) && is_plain(user)), "{refused:?}"),
    }
}

/// What is printed reads as the same configuration.
///
/// Must be accepted: the input as a value in quotes, unless it has such a quote.
fn drmaa_configuration(input: &[u8]) {
    if let Some(configuration) = drmaa_conf::parse(input) {
        assert_eq!(drmaa_conf::parse(&drmaa_conf::print(&configuration)), Some(configuration));
    }
    if !input.contains(&b'"') {
        let expected = Dictionary::from([("key".into(), Value::Text(input.to_vec()))]);
        assert_eq!(drmaa_conf::parse(&[b"key: \"", input, b"\""].concat()), Some(expected));
    }
}

/// One grammar under a profile with every rule that it obeys.
struct Launcher {
    command: String,
    profile: Source,
    /// Options that a user is sure to know, each of which takes a value.
    plain_options: &'static str,
    /// What the client's arguments hold once the rules are in.
    mark: &'static str,
}

impl Launcher {
    /// `PRESET-COMMAND`.
    fn named(name: &str) -> Self {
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
             submit = {{ {rules} }}\ncommand.{command}.target = '/bin/sh'"
        ));
        Self { command: command.into(), profile, plain_options, mark }
    }

    fn plan(&self, args: &[&[u8]], env: &[&CStr]) -> Result<Words, String> {
        let profile =
            Profile::parse(&self.profile, &Environment::new(&CALLER), presets::NAMES).unwrap();
        plan(&profile, self.command.as_bytes(), args, env)
    }
}

/// The first line has variables and then arguments, of which `@` names the rest of the input as a
/// file. A second pass changes nothing.
fn request(launcher: &Launcher, input: &[u8], scratch: &Path) {
    let file = scratch.join("script");
    plain_request(launcher, input, &file);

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

    let Ok(once) = launcher.plan(args, &env) else { return };
    // A copy of a file of options exists only once the call is executed.
    if once.iter().any(|word| word.starts_with(b"/dev/fd/")) {
        return;
    }
    let twice = launcher.plan(&once.iter().map(Vec::as_slice).collect::<Vec<_>>(), &env);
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

fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_alphanumeric)
}

/// A space inside a word is escaped, so that equal texts are equal words.
fn shown(words: &[Vec<u8>]) -> String {
    let escaped = words.iter().map(|word| word.escape_ascii().to_string().replace(' ', "\\x20"));
    escaped.collect::<Vec<_>>().join(" ")
}
