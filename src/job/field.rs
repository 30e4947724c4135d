//! The values that a rule merges with its own, where a default would only fill a gap.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// Where it stands in for a licence.
    Queue,
    /// The features that the nodes must have.
    Constraint,
    /// Features that replace the constraint whenever they can be had.
    Preference,
    /// What a step says that its job's constraint is. It must be the job's very text.
    JobConstraint,
}
