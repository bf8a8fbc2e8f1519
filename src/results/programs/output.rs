//! Reads one CTest test's output, line by line, whichever harness wrote it.

use std::sync::LazyLock;

use regex::Regex;

use super::catch2::Catch2;
use super::googletest::GoogleTest;
use super::listing::{Listing, Room};
use crate::results::input::pattern;
use crate::results::limits::append;

/// After the harness's summary, such a word is taken for a failure of the program's own.
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)error|leak|sanitizer|abort|\b(seg)?fault|signal|terminate|assert|fatal|fail|corrupt|double free|exception",
    )
});
/// Launchers only repeat that the program failed, and Valgrind may have found nothing.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"Primary job +terminated normally|Per user-direction|exited with non-zero status|the job to be terminated",
        r"|^srun: error: .*Exited with exit code 1$|\b0 errors|no leaks are possible|detected and suppressed errors",
    ))
});

pub struct ProgramOutput {
    googletest: GoogleTest,
    catch2: Catch2,
    listing: Listing,
    room: Room,
}

impl ProgramOutput {
    pub fn new(room: &Room) -> Self {
        Self {
            googletest: GoogleTest::default(),
            catch2: Catch2::default(),
            listing: Listing::default(),
            room: room.clone(),
        }
    }

    pub fn add_line(&mut self, line: &str) {
        let Self { googletest, catch2, listing, room } = self;
        if line.contains("test output was removed since it exceeds") {
            listing.is_truncated = true;
            googletest.forget_running_cases();
            return;
        }
        if googletest.read_mark(line, listing, room) || !googletest.has_begun() && catch2.read(line, listing, room) {
            return;
        }
        if listing.total.is_some() && !googletest.is_running() {
            listing.fails_otherwise |= TROUBLE.is_match(line) && !HARMLESS.is_match(line);
            append(&mut listing.outside, line);
        } else {
            googletest.add_output(line);
        }
    }

    /// Nothing if the output shows neither harness.
    pub fn finish(self) -> Option<Listing> {
        let Self { googletest, catch2, mut listing, room } = self;
        if googletest.has_begun() {
            googletest.finish(&mut listing);
            // A script has run both, and only one has been followed.
            listing.has_unnamed |= catch2.has_begun();
            listing.fails_otherwise |= catch2.has_failures();
        } else if catch2.has_begun() {
            catch2.finish(&mut listing, &room);
        } else {
            return None;
        }
        room.take(listing.outside.len()).then_some(listing)
    }
}
