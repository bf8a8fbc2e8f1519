//! `autotester serve`: the bot with its dashboard and webhook receiver, until SIGTERM.

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use super::{ConfigArg, Finish};
use crate::bot::{Bot, Parts};
use crate::model::Clock;
use crate::web::{self, Backend, Listeners, Serving};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub async fn run(args: &Args) -> Result<Finish> {
    let [mut hangup, mut terminate, mut interrupt] =
        [signal(SignalKind::hangup())?, signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let settings = args.config.load()?;
    let parts = Parts::new(settings.clone(), Clock::default())?;
    let listeners = Listeners::bind(&settings, None)?;
    let mut bot = Bot::open(parts)?;
    let mut serving = start(&mut bot, listeners)?;
    tracing::info!("serving");
    loop {
        tokio::select! {
            error = bot.failure() => return Err(error),
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => match reload(args, &bot, &serving) {
                Ok((parts, listeners)) => {
                    // Deliveries wait in the socket for the new bot, rather than wake the old one.
                    drop(serving);
                    bot = bot.succeed(parts).await;
                    serving = start(&mut bot, listeners)?;
                    tracing::info!("reloaded the settings");
                }
                Err(error) => tracing::error!("keeping the old settings: {error:#}"),
            },
        }
    }
    drop(serving);
    bot.stop().await;
    tracing::info!("stopped; running jobs go on, and the next start adopts them");
    Ok(Finish::Success)
}

fn start(bot: &mut Bot, listeners: Listeners) -> Result<Serving> {
    let serving =
        web::serve(listeners, Backend::new(bot.handle(), bot.people(), bot.store(), bot.settings(), bot.masker()))?;
    serving.dashboard().inspect(|address| tracing::info!("the dashboard is at http://{address}/"));
    serving.webhook().inspect(|address| tracing::info!("webhooks go to http://{address}/webhook"));
    bot.keep_polling();
    Ok(serving)
}

fn reload(args: &Args, bot: &Bot, serving: &Serving) -> Result<(Parts, Listeners)> {
    let settings = args.config.load()?;
    ensure!(settings.state_dir == bot.settings().state_dir, "a change of state_dir takes a restart");
    Ok((Parts::new(settings.clone(), Clock::default())?, Listeners::bind(&settings, Some(serving))?))
}
