//! Tasks that must run for as long as the process does.

use std::sync::Arc;

use anyhow::anyhow;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Clones share the loops. They run until `stop`.
#[derive(Clone)]
pub struct Loops {
    /// Absent once they have been stopped.
    tasks: Arc<Mutex<Option<JoinSet<()>>>>,
    /// The name of the first that has ended.
    dead: watch::Sender<Option<&'static str>>,
}

/// Stops the loops when it is dropped.
pub struct LoopsOwner(Loops);

impl Loops {
    pub fn start() -> (Self, LoopsOwner) {
        let loops = Self { tasks: Arc::new(Mutex::new(Some(JoinSet::new()))), dead: watch::Sender::default() };
        (loops.clone(), LoopsOwner(loops))
    }

    pub fn spawn(&self, name: &'static str, endless: impl Future<Output = ()> + Send + 'static) {
        let dead = self.dead.clone();
        let watched = async move {
            // The panic's own message has been printed by now.
            let _ = std::panic::AssertUnwindSafe(endless).catch_unwind().await;
            dead.send_modify(|first| *first = first.or(Some(name)));
        };
        if let Some(tasks) = &mut *self.tasks.lock() {
            tasks.spawn(watched);
        }
    }
}

impl LoopsOwner {
    /// Returns when one of the loops has ended or panicked.
    pub async fn failure(&self) -> anyhow::Error {
        let mut dead = self.0.dead.subscribe();
        let name = dead.wait_for(Option::is_some).await.ok().and_then(|name| *name);
        anyhow!("{} has stopped, so the process cannot go on", name.unwrap_or("a loop"))
    }

    /// Returns when all of them have gone.
    pub async fn stop(self) {
        let tasks = self.0.tasks.lock().take();
        if let Some(mut tasks) = tasks {
            tasks.shutdown().await;
        }
    }
}

impl Drop for LoopsOwner {
    fn drop(&mut self) {
        self.0.tasks.lock().take();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_loop_that_panics_or_returns_is_named() {
        let (loops, owner) = Loops::start();
        loops.spawn("the healthy one", std::future::pending());
        tokio::task::yield_now().await;
        assert!(owner.failure().now_or_never().is_none());
        loops.spawn("the scheduler", async { panic!("on purpose") });
        assert_eq!(owner.failure().await.to_string(), "the scheduler has stopped, so the process cannot go on");

        let (loops, owner) = Loops::start();
        loops.spawn("the publisher", async {});
        assert!(owner.failure().await.to_string().starts_with("the publisher"));
    }
}
