//! What must hold for any input, besides that nothing panics. The tests replay `fuzz/cases` too.
//!
//! Refusing everything would keep most of these properties. So each also knows, by a test of its
//! own, plain inputs that must be accepted.

mod cases;
mod expression;
mod planning;
mod policy;
mod programs;
mod requests;
mod sacct;
mod server;

use std::path::Path;

use hpcshim::base::environment::Environment;
use hpcshim::presets;
use hpcshim::profile::{Expander, Profile, Text, toml_text};
use hpcshim::schedulers::slurm::constraint::{MergeResult, SiteConstraint};
use hpcshim::schedulers::slurm::drmaa_conf::{self, ConfValue, Dictionary};
use planning::{CALLER, is_name, plan, source};
use requests::{Launcher, request};

/// `scratch` is the absolute path of a directory for the files that a property needs.
pub fn check(property: &str, input: &[u8], scratch: &Path) {
    let of_text = match property {
        "profile" => profile,
        "expansion" => expansion,
        "constraint" => constraint,
        "rules" => policy::rules,
        "test" => policy::test,
        "units" => policy::units,
        "expression" => expression::check,
        "sacct" => return sacct::check(input, scratch),
        "hook" => return policy::hook_output(input),
        "log" => return policy::log(input, scratch),
        "drmaa" => return drmaa_configuration(input),
        "cases" => return cases::check(input, scratch),
        "programs" => return programs::check(input, scratch),
        other => match other.strip_prefix("server-") {
            Some(preset) => return server::check(preset, input, scratch),
            None => return request(&Launcher::named(other), input, scratch),
        },
    };
    // A profile is UTF-8 before any of those sees it.
    if let Ok(text) = str::from_utf8(input) {
        of_text(text);
    }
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
        MergeResult::Text(merged) => assert_eq!(parsed.merge(&merged), MergeResult::Text(merged)),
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
        let expected = Dictionary::from([("key".into(), ConfValue::Text(input.to_vec()))]);
        assert_eq!(drmaa_conf::parse(&[b"key: \"", input, b"\""].concat()), Some(expected));
    }
}
