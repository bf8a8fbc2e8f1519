//! Signing in, and acting once signed in.
