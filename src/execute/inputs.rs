//! Hands the program the bytes that planning had to read, or has made.

use crate::base::error::Result;
use crate::base::input;
use crate::grammar::Input;
use crate::sys;

pub fn provide(Input { descriptor, bytes, is_file }: &Input) -> Result<()> {
    let holder = if *is_file { input::file_of(bytes)? } else { input::stream_of(bytes)? };
    sys::replace_inherited(holder, *descriptor).map_err(|errno| input::cannot_hand_on(bytes, errno))
}
