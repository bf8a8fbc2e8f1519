//! What a person who has signed in can do: retest or cancel a round, and drain or restore a device.

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Serialize;

use super::backend::Backend;
use super::login::{Fields, Person};
use super::refused::Refused;
use super::visit::PathParts;
use crate::bot::People;
use crate::model::{ButtonKind, Outage, OutageKind, PressAnswer, Pull, Refusal, RepoId, Round, Subject, Unit, clip};
use crate::policy::access::{buttons_for, may_manage_devices};
use crate::view;

const LONGEST_REASON: usize = 300;

/// A form that this person has truly sent, with their permissions as GitHub has them now.
pub struct Act {
    pub backend: Backend,
    pub person: Person,
    pub path: PathParts,
    pub form: Fields,
}

#[derive(Serialize)]
pub struct Button {
    /// The last segment of its route.
    act: &'static str,
    label: &'static str,
    effect: &'static str,
}

/// Those of a round's page.
pub fn buttons(backend: &Backend, round: &Round) -> Result<Vec<Button>> {
    let kinds = pull_of(backend, round)?.map_or(&[][..], |(_, pull)| buttons_for(round, &pull));
    let button = |kind: &ButtonKind| {
        let (label, effect) = view::button_text(*kind);
        let act = match kind {
            ButtonKind::Retest => "retest",
            ButtonKind::RetestAll => "retest-all",
            ButtonKind::Cancel => "cancel",
        };
        Button { act, label, effect }
    };
    Ok(kinds.iter().map(button).collect())
}

fn pull_of(backend: &Backend, round: &Round) -> Result<Option<(RepoId, Pull)>> {
    let Some((repo, number)) = round.plan.repo.zip(round.plan.subject.pull()) else { return Ok(None) };
    Ok(backend.store.pull(repo, number)?.and_then(|row| row.snapshot).map(|snapshot| (repo, snapshot.pull)))
}

/// The press is for the head of the round whose page had the button. It leads to the round that shows the outcome.
pub async fn press(Act { backend, person, path, .. }: Act, kind: ButtonKind) -> Result<Response> {
    let round = path.round(&backend)?;
    let no_pull = || Refused(StatusCode::CONFLICT, "Only a pull request's rounds can be retested or cancelled.".into());
    let (repo, pull) = pull_of(&backend, &round)?.ok_or_else(no_pull)?;
    // Where anyone may read, a visitor has come this far even if GitHub could not say who it is.
    if person.permissions.is_in_doubt && !person.permissions.by_repo.contains_key(&repo) {
        return Err(Refused::for_lack_of_github().into());
    }
    // The round that follows a merge is of the merge commit.
    let head = if matches!(round.plan.subject, Subject::Merged(_)) { &pull.head } else { &round.plan.head };
    let latest = || anyhow::Ok(backend.store.latest_rounds_of_pull(repo, pull.number, 1)?.pop().map(|round| round.id));
    let latest_before = latest()?;
    let answer = match kind {
        // It must not stop a later round, which the person has not seen.
        ButtonKind::Cancel if !round.is_live() => Some(PressAnswer::Refused(Refusal::NothingRuns)),
        _ => backend.people.press((repo, &pull), head, &person.login, kind).await.map_err(|error| {
            tracing::warn!("cannot take a press of {}: {error:#}", person.login);
            Refused::for_lack_of_github()
        })?,
    };
    let shown = match (&answer, kind) {
        (Some(PressAnswer::Accepted), ButtonKind::Cancel) => Some(round.id),
        (Some(PressAnswer::Accepted), _) => {
            People::await_some(|| Ok(latest()?.filter(|id| Some(*id) > latest_before))).await?
        }
        _ => None,
    };
    if let Some(id) = shown {
        return Ok(Redirect::to(&format!("../{id}")).into_response());
    }
    let status = match answer {
        None | Some(PressAnswer::Accepted) => StatusCode::ACCEPTED,
        Some(PressAnswer::NotAllowed) => StatusCode::FORBIDDEN,
        Some(PressAnswer::HeadMoved | PressAnswer::Refused(_)) => StatusCode::CONFLICT,
    };
    let text = view::press_text(answer.as_ref(), head, &backend.people.rules_of(repo)?.labels.wip);
    Err(Refused(status, text.to_string()).into())
}

pub async fn drain(act: Act) -> Result<Response> {
    let unit = managed_unit(&act)?;
    let why = clip(&act.backend.masker.mask(act.form.get("reason").trim()), LONGEST_REASON);
    let reason = view::drain_reason(&act.person.login, &why);
    tracing::info!("{} has drained {unit}", act.person.login);
    act.backend.store.begin_outage(&Outage {
        unit,
        kind: OutageKind::Drained,
        reason,
        at: act.backend.handle.now(),
    })?;
    Ok(Redirect::to("./#devices").into_response())
}

pub async fn restore(act: Act) -> Result<Response> {
    let unit = managed_unit(&act)?;
    tracing::info!("{} has restored {unit}", act.person.login);
    act.backend.store.restore(&unit, &act.person.login, act.backend.handle.now())?;
    Ok(Redirect::to("./#devices").into_response())
}

/// The device or node that the form names, if the person may manage it.
fn managed_unit(Act { backend, person, form, .. }: &Act) -> Result<Unit, Refused> {
    if may_manage_devices(&person.permissions) {
        let unit = backend.settings.unit(form.get("pool"), form.get("id"));
        unit.map_err(|_| Refused(StatusCode::NOT_FOUND, "There is no such device.".into()))
    } else if person.permissions.is_in_doubt {
        Err(Refused::for_lack_of_github())
    } else {
        Err(Refused(StatusCode::FORBIDDEN, "Only an administrator of a repository here may do that.".into()))
    }
}
