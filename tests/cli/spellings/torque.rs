//! The spellings of TORQUE.
