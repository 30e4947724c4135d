//! Generates a modulefile that puts a link directory on PATH, and the real programs' manual pages
//! on MANPATH.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Word, path_bytes, show_path};
use crate::base::error::{Error, Result};

const ABOUT: &str = "Cluster commands, through the links of hpcshim";

// man searches the system's directories only if MANPATH is unset or has an empty entry, so the
// module adds an empty entry. It does so only if MANPATH is unset or empty. Otherwise, on
// unloading, Lmod would also remove an empty entry that the user had put there.
const KEEP_SYSTEM_MANUALS_IN_LUA: &str =
    "if (os.getenv(\"MANPATH\") or \"\") == \"\" then append_path(\"MANPATH\", \"\") end\n";
const KEEP_SYSTEM_MANUALS_IN_TCL: &str =
    "if {![info exists env(MANPATH)] || $env(MANPATH) eq \"\"} { append-path MANPATH \"\" }\n";

/// Returns the content of the modulefile `file`, which puts `directory` on PATH and `manuals` on
/// MANPATH. It is written in Lua if `file` ends in `.lua`, and otherwise in Tcl, which both Lmod
/// and Environment Modules read.
pub fn text(file: &Path, directory: &Path, manuals: &[PathBuf]) -> Result<Word> {
    let path = path_bytes(directory);
    if !fits_in_list(path) {
        return Err(Error::new(format!("a module cannot put {} on PATH", show_path(directory)))
            .fix("choose a name without a colon or a control character"));
    }
    // The links work without the manual pages, so a directory that cannot go on MANPATH is left out
    // without an error.
    let manuals = manuals.iter().map(|it| path_bytes(it)).filter(|it| fits_in_list(it));
    if file.extension().is_some_and(|extension| extension == "lua") {
        return Ok(in_lua(path, &manuals.collect::<Vec<_>>()));
    }
    in_tcl(path, manuals).map(String::into_bytes).ok_or_else(|| {
        let cause = format!("Lmod would misread {} in a Tcl modulefile", show_path(directory));
        Error::new(cause).fix("choose a plainer name, or a modulefile that ends in .lua")
    })
}

fn fits_in_list(path: &[u8]) -> bool {
    !path.iter().any(|&byte| byte == b':' || byte.is_ascii_control())
}

/// Returns a Lua modulefile. Its priority keeps the links first on PATH even if an MPI's module is
/// loaded later.
fn in_lua(path: &[u8], manuals: &[&[u8]]) -> Word {
    let mut text = format!("whatis(\"{ABOUT}\")\n").into_bytes();
    text.extend(
        [b"prepend_path{\"PATH\", ", &lua_string(path)[..], b", priority = 100}\n"].concat(),
    );
    if !manuals.is_empty() {
        text.extend(KEEP_SYSTEM_MANUALS_IN_LUA.bytes());
    }
    for manual in manuals {
        text.extend([b"prepend_path(\"MANPATH\", ", &lua_string(manual)[..], b")\n"].concat());
    }
    text
}

fn lua_string(path: &[u8]) -> Word {
    let mut text = vec![b'"'];
    for &byte in path {
        if b"\"\\".contains(&byte) {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.push(b'"');
    text
}

/// Returns a Tcl modulefile, or `None` if `path` cannot be written in one.
fn in_tcl<'m>(path: &[u8], manuals: impl Iterator<Item = &'m [u8]>) -> Option<String> {
    let manuals: String = manuals.filter_map(|manual| prepend_in_tcl("MANPATH", manual)).collect();
    let keep = if manuals.is_empty() { "" } else { KEEP_SYSTEM_MANUALS_IN_TCL };
    let links = prepend_in_tcl("PATH", path)?;
    Some(format!("#%Module1.0\nmodule-whatis \"{ABOUT}\"\n{links}{keep}{manuals}"))
}

/// Returns the lines that prepend `path` to a variable, or `None` for a path that Lmod cannot
/// translate from Tcl to Lua.
fn prepend_in_tcl(variable: &str, path: &[u8]) -> Option<String> {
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
    if as_it_is == in_ascii {
        return Some(format!("prepend-path {variable} \"{as_it_is}\"\n"));
    }
    Some(format!(
        "# The Tcl that is built into Lmod reads this file as Latin-1, \
            and answers in UTF-8.\n\
         if {{[string match *tcl2lua.tcl [info nameofexecutable]]}} {{\n    \
         prepend-path {variable} \"{in_ascii}\"\n\
         }} else {{\n    prepend-path {variable} \"{as_it_is}\"\n}}\n"
    ))
}
