//! The shape of `src/`: imports run one way, and a scheduler is named in few places.
//!
//! An import is any path that begins with `crate::` or `super::`, in a `use` or in the code, and in
//! a `mod.rs` also the declaration of a child. Unit tests do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module imports only from the lines below its own.
const LAYERS: [&str; 13] = [
    "admin",
    "shim server",
    "execute",
    "plan",
    "policy",
    "presets",
    "schedulers mpi",
    "family",
    "grammar",
    "job",
    "profile",
    "base",
    "sys",
];
const MAX_FILES_THAT_NAME_A_SCHEDULER: usize = 3;

/// Such as `plan::remote::host`. Each is one file.
type Module = String;
/// The modules that each module imports.
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if let Some(module) = name.strip_suffix("/mod.rs").or(name.strip_suffix(".rs"))
            && !["lib", "main"].contains(&module)
        {
            sources.insert(module.replace('/', "::"), std::fs::read_to_string(&path).unwrap());
        }
    }
    sources
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, text) in sources {
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let mut paths = Vec::new();
        find_paths(code.parse().unwrap(), &mut paths);

        let own = imports.entry(module.clone()).or_default();
        own.extend(paths.iter().filter_map(|path| resolve(path, module, sources)));
        own.extend(sources.keys().filter(|other| parent(other) == module).cloned());
        own.remove(module);
    }
    imports
}

fn parent(module: &str) -> &str {
    module.rsplit_once("::").map_or("", |(parent, _)| parent)
}

fn find_paths(code: TokenStream, paths: &mut Vec<Vec<String>>) {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let is_continued = index > 1 && is_separator(&tokens[index - 2..]);
        // An exported macro's `$crate` is an import of whoever uses the macro.
        let is_in_macro = index > 0 && tokens[index - 1].to_string() == "$";
        match token {
            TokenTree::Group(group) => find_paths(group.stream(), paths),
            // Without a separator it is `pub(crate)` or `pub(super)`.
            TokenTree::Ident(name)
                if (name == "crate" || name == "super")
                    && !is_continued
                    && !is_in_macro
                    && is_separator(&tokens[index + 1..]) =>
            {
                read_path(Vec::new(), &tokens[index..], paths)
            }
            _ => {}
        }
    }
}

fn is_separator(tokens: &[TokenTree]) -> bool {
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ':');
    tokens.len() >= 2 && tokens[..2].iter().all(is_colon)
}

/// `a::{b, c::d}` is two paths.
fn read_path(mut path: Vec<String>, tokens: &[TokenTree], paths: &mut Vec<Vec<String>>) {
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            path.push(name.to_string());
            read_path(path, if is_separator(rest) { &rest[2..] } else { &[] }, paths);
        }
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            for item in inner.split(|token| token.to_string() == ",").filter(|it| !it.is_empty()) {
                read_path(path.clone(), item, paths);
            }
        }
        _ => paths.push(path),
    }
}

/// The innermost module that a path names.
fn resolve(path: &[String], from: &str, sources: &BTreeMap<Module, String>) -> Option<Module> {
    let mut module = from.to_owned();
    for step in path {
        let child = format!("{module}::{step}").trim_start_matches("::").to_owned();
        module = match step.as_str() {
            "crate" => String::new(),
            "super" => parent(&module).into(),
            _ if sources.contains_key(&child) => child,
            _ => break,
        };
    }
    if module.is_empty() { None } else { Some(module) }
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

fn upward(imports: &Imports) -> Vec<String> {
    let layer = |module: &str| {
        let place = LAYERS.iter().position(|line| line.split(' ').any(|it| it == top(module)));
        place.unwrap_or_else(|| {
            panic!("give {module} a line in LAYERS, and in docs/reference/code.md")
        })
    };
    let mut found = Vec::new();
    for (module, imported) in imports {
        for other in imported.iter().filter(|other| top(other) != top(module)) {
            if layer(other) <= layer(module) {
                found.push(format!("{module} imports {other}"));
            }
        }
    }
    found
}

/// The modules that stand in a circle of imports, or between two.
fn circular(mut imports: Imports) -> Vec<Module> {
    loop {
        let before = imports.clone();
        imports.retain(|module, imported| {
            imported.iter().any(|other| before.contains_key(other))
                && before.values().any(|imported| imported.contains(module))
        });
        if imports.len() == before.len() {
            return imports.into_keys().collect();
        }
    }
}

/// The modules outside a scheduler's own that import any of it.
fn naming<'i>(scheduler: &str, imports: &'i Imports) -> Vec<&'i Module> {
    let is_inside = |module: &str| format!("{module}::").starts_with(&format!("{scheduler}::"));
    let outside = imports.iter().filter(|(module, _)| !is_inside(module));
    let naming = outside.filter(|(_, imported)| imported.iter().any(|other| is_inside(other)));
    naming.map(|(module, _)| module).collect()
}

#[test]
fn no_import_goes_back_up() {
    assert_eq!(upward(&imports(&sources())), [""; 0]);
}

#[test]
fn no_files_import_each_other() {
    assert_eq!(circular(imports(&sources())), [""; 0]);
}

#[test]
fn few_files_name_a_scheduler_and_the_policy_none() {
    let imports = imports(&sources());
    let schedulers: Vec<_> = imports.keys().filter(|it| parent(it) == "schedulers").collect();
    assert_eq!(schedulers.len(), hpcshim::schedulers::ALL.len());
    for scheduler in schedulers {
        // TORQUE is a dialect of PBS, so the files of its module count as one.
        let mut files = naming(scheduler, &imports);
        files.retain(|file| scheduler != "schedulers::pbs" || parent(file) != "schedulers::torque");
        assert!(files.len() <= MAX_FILES_THAT_NAME_A_SCHEDULER, "{scheduler}: {files:?}");
        assert!(files.iter().all(|file| top(file) != "policy"), "{scheduler}: {files:?}");
    }
}

#[test]
fn each_way_to_write_a_wrong_import_is_seen() {
    let with = |module: &str, line: &str| {
        let mut sources = sources();
        sources.get_mut(module).unwrap().insert_str(0, line);
        imports(&sources)
    };
    for line in [
        "use crate::plan::Plan;",
        "use crate::{base::bytes, plan::{self, Call}};",
        "use super::super::plan::*;",
        "fn f() { format!(\"{}\", crate::plan::plan()); }",
    ] {
        assert_eq!(upward(&with("job::options", line)), ["job::options imports plan"], "{line}");
    }
    assert!(circular(with("plan::planner", "use super::Plan;")).contains(&"plan::planner".into()));
    let imports = with("plan::planner", "use crate::schedulers::lsf::SCHEDULER;");
    assert_eq!(naming("schedulers::lsf", &imports), ["plan::planner", "schedulers"]);
}

#[test]
fn one_module_starts_every_child() {
    let starts_child = |source: &str| {
        let product = source.split("#[cfg(test)]").next().unwrap();
        [".spawn()", ".output()", ".status()"].iter().any(|call| product.contains(call))
    };
    let starting = sources().into_iter().filter(|(_, source)| starts_child(source));
    assert_eq!(starting.map(|(module, _)| module).collect::<Vec<_>>(), ["base::children"]);
}
