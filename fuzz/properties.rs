//! What must hold for any input, besides that nothing panics. The tests replay `fuzz/cases` too.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hpcshim::launchers::Reading;
use hpcshim::launchers::slurm::constraint::{Merged, SiteConstraint};
use hpcshim::plan::drmaa::slurm as drmaa;
use hpcshim::plan::{Call, Environment, Plan};
use hpcshim::profile::{Expander, Profile, Source, Text};

const CALLER: [&CStr; 3] = [c"HOME=/nonexistent", c"A=a:b", c"LD_LIBRARY_PATH=:/x"];

/// `scratch` is a directory for the request's script.
pub fn check(property: &str, input: &[u8], scratch: &Path) {
    match property {
        "profile" => profile(input),
        "expansion" => expansion(input),
        "constraint" => constraint(input),
        "drmaa" => drmaa_configuration(input),
        launcher => request(launcher, input, scratch),
    };
}

fn source(text: &str) -> Source {
    Source::new("/bin/sh".into(), text.into())
}

/// The arguments that the client would get.
fn plan(profile: &Profile, command: &[u8], args: &[&[u8]], env: &[&CStr]) -> Option<Vec<Vec<u8>>> {
    let (settings, env) = (profile.settings(command), &Environment::new(env));
    let call = Call { command, args, env, reading: Reading::NoInput, wants_reasons: true };
    let plan = Plan::new(profile, &settings, call).map_err(|error| error.to_string()).ok()?;
    Some(plan.client_args().to_vec())
}

/// `doctor` finds no fault in a profile that a call accepts.
fn profile(input: &[u8]) -> Option<()> {
    let source = source(str::from_utf8(input).ok()?);
    let errors = Profile::errors(&source);
    let profile = Profile::parse(&source).map_err(|error| error.to_string()).ok()?;
    assert!(errors.is_empty());
    for name in profile.commands().iter().map(Text::bytes).chain([&b"sh"[..]]) {
        plan(&profile, name, &[b"-n", b"1"], &CALLER);
    }
    Some(())
}

/// Any text, with its dollar signs doubled, expands to itself.
fn expansion(input: &[u8]) -> Option<()> {
    let (source, env) = (source(""), Environment::new(&CALLER));
    let expand = |text: String| {
        Expander::new(&source, &env).value(&Text { text: text.into(), at: source.origin(0) }).ok()
    };
    let text = str::from_utf8(input).ok()?;
    expand(text.into());
    assert_eq!(expand(format!("x{}", text.replace('$', "$$"))), Some([b"x", input].concat()));
    Some(())
}

/// The site's text and the user's, on two lines. A second merge changes nothing.
fn constraint(input: &[u8]) -> Option<()> {
    let (site, user) = str::from_utf8(input).ok()?.split_once('\n')?;
    let source = source("");
    let rule = Text { text: site.into(), at: source.origin(0) };
    let site = SiteConstraint::new(&rule).ok()?;
    let Merged::Text(merged) = site.merge(user.as_bytes()) else { return None };
    assert_eq!(site.merge(&merged), Merged::Text(merged));
    Some(())
}

/// What is printed reads as the same configuration.
fn drmaa_configuration(input: &[u8]) -> Option<()> {
    let configuration = drmaa::parse(input)?;
    assert_eq!(drmaa::parse(&drmaa::print(&configuration)), Some(configuration));
    Some(())
}

/// `PRESET-COMMAND`. The first line has variables and then arguments, of which `@` names the rest
/// of the input as a file. A second pass changes nothing.
fn request(launcher: &str, input: &[u8], scratch: &Path) -> Option<()> {
    let (preset, command) = launcher.split_once('-').unwrap();
    let rules = match preset {
        "slurm" => {
            "constraint = '[s|t]&u', licenses.clc = 2, defaults = { time = 7, mem = 1, partition = 'p' }"
        }
        "torque" => "license_queue = 'clc'",
        "openmpi" | "mpich" => "",
        _ => "licenses.clc = 2",
    };
    let source = source(&format!(
        "preset = '{preset}'\nforward = ['A', 'L']\nenv.L.prepend = '/site'\nsubmit = {{ {rules} }}\ncommand.{command}.target = '/bin/sh'"
    ));
    let profile = Profile::parse(&source).unwrap();

    let (line, script) = input.split_at(input.iter().position(|&byte| byte == b'\n')?);
    let file = scratch.join("script");
    std::fs::write(&file, &script[1..]).unwrap();
    // Neither can be given: a NUL at all, or a path that would lead to this machine's own files.
    (!line.contains(&0) && !line.contains(&b'/')).then_some(())?;
    let words = line.split(|&byte| byte == b' ');
    let words: Vec<&[u8]> =
        words.map(|word| if word == b"@" { file.as_os_str().as_bytes() } else { word }).collect();
    let (variables, args) = words.split_at(
        words.iter().take_while(|word| word.first().is_some_and(u8::is_ascii_uppercase)).count(),
    );
    let variables: Vec<CString> =
        variables.iter().map(|word| CString::new(*word).unwrap()).collect();
    let env: Vec<&CStr> = variables.iter().map(CString::as_c_str).chain(CALLER).collect();

    let once = plan(&profile, command.as_bytes(), args, &env)?;
    // A copy of a file of options exists only once the call is executed.
    (!once.iter().any(|word| word.starts_with(b"/dev/fd/"))).then_some(())?;
    let twice = plan(
        &profile,
        command.as_bytes(),
        &once.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        &env,
    );
    let shown = |words: &[Vec<u8>]| {
        words.iter().map(|word| word.escape_ascii().to_string()).collect::<Vec<_>>()
    };
    assert_eq!(twice.map(|twice| shown(&twice)), Some(shown(&once)));
    Some(())
}
