//! The spellings of LSF and volclava.
