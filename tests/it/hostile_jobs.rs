//! Whatever a job leaves behind costs bounded memory and disk.
