//! Hands the program the bytes that planning had to read, or has made.

use crate::base::content::Content;
use crate::base::error::Result;
use crate::base::input;
use crate::grammar::Input;
use crate::sys;

pub fn provide(Input { descriptor, content, is_file }: &Input) -> Result<()> {
    let holder = match content {
        Content::InMemory(bytes) if *is_file => input::file_of(bytes)?,
        _ => input::reader_of(content)?,
    };
    sys::replace_inherited(holder, *descriptor)
        .map_err(|errno| input::cannot_hand_on(input::input_of(content.length()), errno))
}
