pub fn main(_: &crate::sys::Process, _: &crate::invocation::Called) -> u8 {
    0
}
