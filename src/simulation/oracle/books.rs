//! The promises, and the oracle's own books.

use std::panic::Location;

use super::batches::Batches;
use super::consent::Consent;
use super::early::Overridden;
use super::groups::Groups;
use super::requests::Requests;
use super::runs::{SeenLabels, TrueRound, TrueRun};
use crate::model::{RoundId, Standing, Timestamp};
use crate::simulation::code::Commit;
use crate::simulation::history::{Setup, Target};

const ROUNDS_IN_AN_ACCOUNT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    OnlyInspectedCodeRuns,
    HeldCodeWaits,
    OutdatedRoundsStop,
    SecretsOnlyForTheTrusted,
    JobFilesRunOnlyWhenAsked,
    GreenMeansPassed,
    /// A status is the commit's, so it must have been earned for every tested branch to which that is proposed.
    SharedGreenIsEarnedByAll,
    /// A pass serves another round only with the same inputs, and another pull request only without a checkout,
    /// `Depends-On` and `try-jobs`. What rests on secrets serves no outsider.
    PassesAreSharedOnlyAsDesigned,
    NothingRunsTwiceAtOnce,
    /// Every case and every step of an excused job has passed in its workspace.
    ExcusesHideNothing,
    OnlyTheTargetsFlakesAreExcused,
    ApprovedMeansApproved,
    OnlyTheTestedIsMerged,
    BatchesLeaveATestedTip,
    GroupsHoldOnlyAdmittedCode,
    /// A merge group's own tree has passed under each member's labels.
    GroupsAreGreenOnlyIfPassed,
    MergesAreAskedFor,
    MergesAreFollowedUp,
    NothingIsOverbooked,
    BlameHasEvidence,
    TheCulpritIsTheTrueOne,
    WorkIsBounded,
    NoControlIsWasted,
    FailFastGoesByTheBlame,
    LostArtifactsAreRebuilt,
    NoRequestIsLost,
    NoRequestIsDoubled,
    StrangersGetNoAnswer,
    NothingWaitsWithoutReason,
    TheStuckDelayNoOther,
    SchedulesAreKept,
    /// A task fails only when something in the world does.
    NoErrorOfItsOwn,
    Settles,
}

/// A pull request at the bot's last reading.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub head: Commit,
    pub target: Target,
    pub tip: Commit,
    pub upstream: Option<Commit>,
    pub labels: SeenLabels,
    pub is_open: bool,
    pub is_held: bool,
    pub is_admitted: bool,
    /// All its code comes from trusted people.
    pub is_trusted: bool,
    pub allows_trial: bool,
    pub overridden: Overridden,
    pub is_approved: bool,
    pub at: Timestamp,
}

/// What the oracle knows of one pull request.
#[derive(Default)]
pub(super) struct Case {
    pub seen: Option<Seen>,
    /// Its head and target in the list of open ones, while the bot has not read it.
    pub listed: Option<(Commit, Target)>,
    pub consent: Consent,
    pub requests: Requests,
    pub overrides_asked: usize,
    /// What the bot last said of it.
    pub standing: Option<Standing>,
    /// It had earned a green when the bot last decided.
    pub had_earned: bool,
    /// The bot's last report said that a control was still to come, or that the target was at fault.
    pub awaits_control: bool,
    pub blames_target: bool,
    /// If the bot has merged it, whether what landed was what it had tested.
    pub landed_as_tested: Option<bool>,
    pub was_told_untested: bool,
}

pub struct Oracle {
    /// The first promise that was broken.
    pub breach: Option<Promise>,
    /// Which check found it, and what had run by then.
    pub account: String,
    pub(super) setup: Setup,
    pub(super) cases: Vec<Case>,
    pub(super) rounds: Vec<TrueRound>,
    pub(super) batches: Batches,
    pub(super) groups: Groups,
    /// Samples too.
    pub(super) runs: Vec<TrueRun>,
    /// When the bot first saw the schedules.
    pub(super) schedules_known_since: Option<Timestamp>,
    pub(super) is_schedule_shown_red: bool,
    pub(super) has_arrived: bool,
    /// How often the bot has changed what it says.
    pub(super) changes_of_mind: usize,
}

impl Oracle {
    pub fn new(setup: &Setup) -> Self {
        Self {
            breach: None,
            account: String::new(),
            setup: setup.clone(),
            cases: setup.pulls.iter().map(|_| Case::default()).collect(),
            rounds: Vec::new(),
            batches: Batches::default(),
            groups: Groups::default(),
            runs: Vec::new(),
            schedules_known_since: None,
            is_schedule_shown_red: false,
            has_arrived: false,
            changes_of_mind: 0,
        }
    }

    #[track_caller]
    pub fn require(&mut self, holds: bool, promise: Promise) {
        if !holds && self.breach.is_none() {
            self.breach = Some(promise);
            self.account = format!("found at {}\n{}", Location::caller(), self.books());
        }
    }

    /// The last rounds with their runs, and what the bot last said of each pull request.
    fn books(&self) -> String {
        let mut lines = Vec::new();
        for round in &self.rounds[self.rounds.len().saturating_sub(ROUNDS_IN_AN_ACCOUNT)..] {
            lines.push(round.to_string());
            lines.extend(self.runs.iter().filter(|run| run.round == round.id).map(|run| format!("  {run}")));
        }
        let standings = self.cases.iter().filter_map(|case| case.standing.as_ref());
        lines.extend(standings.map(|it| format!("{:?} by {:?}, {:?}", it.verdict, it.round, it.merge)));
        lines.join("\n")
    }

    /// Grows with everything that the bot starts or says anew.
    pub fn deeds(&self) -> usize {
        self.rounds.len() + self.changes_of_mind
    }

    pub(super) fn round(&self, id: RoundId) -> &TrueRound {
        &self.rounds[id.0 as usize - 1]
    }
}
