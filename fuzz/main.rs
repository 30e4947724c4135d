//! Fuzzes the property that `PROPERTY` names. Start it with `fuzz/run`.

#![no_main]

mod properties;

use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("PROPERTY").unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| properties::check(&NAME, input, ".".as_ref()));
