//! The three conditions of a merge, each of which GitHub shows as a commit status.

use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    Inspection,
    Tests,
    Review,
}

impl Gate {
    /// In the order in which a pull request passes them.
    pub const ALL: [Self; 3] = [Self::Inspection, Self::Tests, Self::Review];
}

/// One value for each gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gates<T> {
    pub inspection: T,
    pub tests: T,
    pub review: T,
}

impl<T> Gates<T> {
    pub fn from_fn(mut value: impl FnMut(Gate) -> T) -> Self {
        Self { inspection: value(Gate::Inspection), tests: value(Gate::Tests), review: value(Gate::Review) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Gate, &T)> {
        Gate::ALL.into_iter().map(|gate| (gate, &self[gate]))
    }
}

impl<T> Index<Gate> for Gates<T> {
    type Output = T;

    fn index(&self, gate: Gate) -> &T {
        match gate {
            Gate::Inspection => &self.inspection,
            Gate::Tests => &self.tests,
            Gate::Review => &self.review,
        }
    }
}
