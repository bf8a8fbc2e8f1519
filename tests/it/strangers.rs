//! What strangers, cron and changed settings cost the bot, and the quirks of GitHub that it must outlast.

mod floods;
mod quirks;
mod quota;
mod settings;

use crate::scene::Scene;

/// Sweeps until the bot has read its own last writes, so that the next sweep has nothing new to find.
fn come_to_rest(scene: &Scene) {
    (0..3).for_each(|_| scene.settle());
    scene.hub.clear_log();
}
