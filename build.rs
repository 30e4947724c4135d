//! Lays a release binary out so that a wrapped call touches few pages.

use std::{env, fs};

const SCRIPT: &str = include_str!("layout/script.ld");
const LISTS: [(&str, &str); 2] = [
    ("every-call.txt", include_str!("layout/every-call.txt")),
    ("many-calls.txt", include_str!("layout/many-calls.txt")),
];

fn main() {
    println!("cargo::rerun-if-changed=layout");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld read the layout. Another linker, which someone has chosen, may not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = env::var_os("RUSTC_LINKER").is_some()
        || flags.contains("-fuse-ld")
        || flags.contains("-ld-path");
    if variable("PROFILE") != "release" || has_own_linker {
        return;
    }
    let path = variable("OUT_DIR") + "/layout.ld";
    fs::write(&path, linker_script()).expect("Cargo has made that directory");
    println!("cargo::rustc-link-arg-bins=-T{path}");
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        // Two mappings instead of four. A static musl program protects no relocations anyway.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,noseparate-code,-z,norelro");
    }
}

fn linker_script() -> String {
    // A name is that of a function or of a constant. A function's jump tables are constants too.
    let sections = |name| format!("*(.text.{name} .text.unlikely.{name} .rodata.{name})\n");
    let fill_in = |script: String, (file, names): (&str, &'static str)| {
        script.replace(file, &names.lines().map(sections).collect::<String>())
    };
    LISTS.into_iter().fold(SCRIPT.into(), fill_in)
}
