//! Generates a modulefile that puts a link directory on PATH.

use std::path::Path;

use crate::base::bytes::{Word, path_bytes, show_path};
use crate::base::error::{Error, Result};

const ABOUT: &str = "Cluster commands, through the links of hpcshim";

/// Returns the content of the modulefile `file`, which puts `directory` on PATH. It is written in
/// Lua if `file` ends in `.lua`, and otherwise in Tcl, which both Lmod and Environment Modules
/// read.
pub fn text(file: &Path, directory: &Path) -> Result<Word> {
    let path = path_bytes(directory);
    if path.iter().any(|&byte| byte == b':' || byte.is_ascii_control()) {
        return Err(Error::new(format!("a module cannot put {} on PATH", show_path(directory)))
            .fix("choose a name without a colon or a control character"));
    }
    if file.extension().is_some_and(|extension| extension == "lua") {
        return Ok(in_lua(path));
    }
    in_tcl(path).map(String::into_bytes).ok_or_else(|| {
        let cause = format!("Lmod would misread {} in a Tcl modulefile", show_path(directory));
        Error::new(cause).fix("choose a plainer name, or a modulefile that ends in .lua")
    })
}

/// Returns a Lua modulefile. Its priority keeps the links first on PATH even if an MPI's module is
/// loaded later.
fn in_lua(path: &[u8]) -> Word {
    let mut text = format!("whatis(\"{ABOUT}\")\nprepend_path{{\"PATH\", \"").into_bytes();
    for &byte in path {
        if b"\"\\".contains(&byte) {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.extend_from_slice(b"\", priority = 100}\n");
    text
}

/// Returns a Tcl modulefile, or `None` for a path that Lmod cannot translate from Tcl to Lua.
fn in_tcl(path: &[u8]) -> Option<String> {
    let (mut as_it_is, mut in_ascii) = (String::new(), String::new());
    for character in str::from_utf8(path).ok()?.chars() {
        let spelled = match character {
            '"' | '\\' => return None,
            '$' | '[' | ']' | '{' | '}' => format!("\\{character}"),
            _ => character.to_string(),
        };
        let code = u16::try_from(character).ok()?;
        in_ascii += &if character.is_ascii() { spelled.clone() } else { format!("\\u{code:04x}") };
        as_it_is += &spelled;
    }
    let head = format!("#%Module1.0\nmodule-whatis \"{ABOUT}\"\n");
    if as_it_is == in_ascii {
        return Some(format!("{head}prepend-path PATH \"{as_it_is}\"\n"));
    }
    Some(format!(
        "{head}# The Tcl that is built into Lmod reads this file as Latin-1, \
            and answers in UTF-8.\n\
         if {{[string match *tcl2lua.tcl [info nameofexecutable]]}} {{\n    \
         prepend-path PATH \"{in_ascii}\"\n\
         }} else {{\n    prepend-path PATH \"{as_it_is}\"\n}}\n"
    ))
}
