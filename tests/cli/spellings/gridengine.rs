//! The spellings of Grid Engine and Open Cluster Scheduler.
