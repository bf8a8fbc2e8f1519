//! GitHub's own merge queue.
