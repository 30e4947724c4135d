//! Reading profiles: broken ones, layered ones, the manual's, and those of earlier releases.

mod bad_profiles;
mod fuzzed;
mod layers;
mod manual;
mod released;
