//! Merging in batches.
