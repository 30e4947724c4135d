//! Lays a release binary out so that a wrapped call touches few pages.

use std::env;

const LAYOUT: &str = "layout.ld";

fn main() {
    println!("cargo::rerun-if-changed={LAYOUT}");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld read the layout. Another linker, which someone has chosen, may not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = env::var_os("RUSTC_LINKER").is_some()
        || flags.contains("-fuse-ld")
        || flags.contains("-ld-path");
    if variable("PROFILE") != "release" || has_own_linker {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/{LAYOUT}", variable("CARGO_MANIFEST_DIR"));
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        // Two mappings instead of four. A static musl program protects no relocations anyway.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,noseparate-code,-z,norelro");
    }
}
