//! Hands the program the bytes that planning had to read, or has made.

use crate::base::child;
use crate::base::error::Result;
use crate::grammar::Input;
use crate::sys;

pub fn provide(Input { descriptor, bytes, is_file }: &Input) -> Result<()> {
    let holder = if *is_file { child::file_of(bytes)? } else { child::stream_of(bytes)? };
    sys::replace_inherited(holder, *descriptor).map_err(|errno| child::cannot_hand_on(bytes, errno))
}
