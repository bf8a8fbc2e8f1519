//! Whatever a stranger posts costs bounded memory, disk and quota.
