//! The spellings of PBS.
