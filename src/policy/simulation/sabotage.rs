//! Gates broken on purpose, by lying to the policy. Each must be caught, or the oracle is blind to its kind.

use super::history::Person;
use super::oracle::Promise;
use super::reconcile::Row;
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    TrustTheTriager,
    ForgeGrant,
    HideForcePushes,
    HideFork,
    HideDraft,
    HideTargetMoves,
    ForgetReviewedCommits,
    ForgetLabels,
    ForgetRequests,
    TrustTheStranger,
    RenewAutomaticRounds,
    CallErrorsSkipped,
    HideCancelledRounds,
}

impl Sabotage {
    /// Each with a promise that it breaks.
    pub const ALL: [(Self, Promise); 13] = [
        (Self::TrustTheTriager, Promise::MergesAreAskedFor),
        (Self::ForgeGrant, Promise::OnlyInspectedCodeRuns),
        (Self::HideForcePushes, Promise::OnlyInspectedCodeRuns),
        (Self::HideFork, Promise::SecretsOnlyForTheTrusted),
        (Self::HideDraft, Promise::HeldCodeWaits),
        (Self::HideTargetMoves, Promise::OnlyTheTestedIsMerged),
        (Self::ForgetReviewedCommits, Promise::ApprovedMeansApproved),
        (Self::ForgetLabels, Promise::NoRequestIsDoubled),
        (Self::ForgetRequests, Promise::NoRequestIsLost),
        (Self::TrustTheStranger, Promise::StrangersGetNoAnswer),
        (Self::RenewAutomaticRounds, Promise::WorkIsBounded),
        (Self::CallErrorsSkipped, Promise::GreenMeansPassed),
        (Self::HideCancelledRounds, Promise::NothingIsOverbooked),
    ];

    /// Changes what the policy is about to be shown.
    pub fn tamper(self, snapshot: &mut Snapshot, row: &mut Row) {
        let (pull, record) = (&mut snapshot.pull, &mut row.record);
        match self {
            Self::TrustTheTriager => drop(snapshot.trust.insert(Person::Triager.login(), true)),
            Self::TrustTheStranger => drop(snapshot.trust.insert(Person::Stranger.login(), true)),
            Self::ForgeGrant => {
                let (by, origin) = (Person::Maintainer.login(), Origin::Comment(CommentId(0)));
                record.grants.push(Grant { commit: pull.head.clone(), by, at: snapshot.at, origin });
            }
            Self::HideForcePushes => snapshot.activity.events.retain(|event| event.kind != EventKind::ForcePushed),
            Self::HideFork => pull.head_repo.iter_mut().for_each(|repo| repo.id = snapshot.repo),
            Self::HideDraft => pull.draft = false,
            Self::HideTargetMoves => snapshot.tip = row.rounds.last().map(|round| round.plan.tip.clone()),
            Self::ForgetReviewedCommits => record.reviewed.retain(|_, commit| commit.is_none()),
            Self::ForgetLabels => record.consumed.retain(|origin| !matches!(origin, Origin::Label(_))),
            Self::ForgetRequests => record.requests.clear(),
            Self::RenewAutomaticRounds => {
                let asked = Request { origin: Origin::Comment(CommentId(0)), by: None, kind: RequestKind::Retest };
                let retries = row.rounds.iter_mut().filter(|round| round.plan.trigger == Trigger::Retry);
                retries.for_each(|round| round.plan.trigger = Trigger::Requested(asked.clone()));
            }
            // These are done on the machines.
            Self::CallErrorsSkipped | Self::HideCancelledRounds => {}
        }
    }
}
