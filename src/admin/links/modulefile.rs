//! A modulefile that puts a link directory on PATH.

use std::path::Path;

use crate::base::bytes::{Word, path_bytes, show_path};
use crate::base::error::{Error, Result};

const ABOUT: &str = "Cluster commands, through the links of hpcshim";

/// Tcl, which both Lmod and Environment Modules read, unless `file` is named for Lua.
pub fn text(file: &Path, directory: &Path) -> Result<Word> {
    let path = path_bytes(directory);
    if path.iter().any(|&byte| byte == b':' || byte.is_ascii_control()) {
        return Err(Error::new(format!("a module cannot put {} on PATH", show_path(directory)))
            .fix("choose a name without a colon or a control character"));
    }
    let is_lua = file.extension().is_some_and(|extension| extension == "lua");
    if !is_lua && path.iter().any(|byte| b"\"\\".contains(byte)) {
        let cause = format!("Lmod would misread {} in a Tcl modulefile", show_path(directory));
        return Err(Error::new(cause)
            .fix("choose a name without \" or \\, or a modulefile that ends in .lua"));
    }
    let special: &[u8] = if is_lua { b"\"\\" } else { b"$[]{}" };
    let mut escaped = Word::new();
    for &byte in path {
        if special.contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    let (head, tail) = if is_lua {
        (format!("whatis(\"{ABOUT}\")\nprepend_path(\"PATH\", \""), "\")\n")
    } else {
        (format!("#%Module1.0\nmodule-whatis \"{ABOUT}\"\nprepend-path PATH \""), "\"\n")
    };
    Ok([head.as_bytes(), &escaped, tail.as_bytes()].concat())
}
