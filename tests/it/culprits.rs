//! Naming the commit that broke a branch.
