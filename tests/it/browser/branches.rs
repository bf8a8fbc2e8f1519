//! The pages of branches and of machine time.
