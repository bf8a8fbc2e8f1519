//! The overview and a round's page.
