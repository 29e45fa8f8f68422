//! Runs HIP work on whatever the machine has.
