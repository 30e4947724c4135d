//! Fuzzes the property that `PROPERTY` names. Start it with `fuzz/run`.

#![no_main]

mod properties;

use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("PROPERTY").unwrap());

libfuzzer_sys::fuzz_target!(
    // An input can name any path, as an include, a list, a script or a program. With the scratch
    // directory as the root, no file of this machine can be opened and no program can be run.
    init: std::os::unix::fs::chroot(".").unwrap(),
    |input: &[u8]| properties::check(&NAME, input, "/".as_ref())
);
