//! What can happen, and how a seed becomes a history. Any step can be played in any state, so histories shrink.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Person {
    /// Always trusted.
    Maintainer,
    /// Trusted at first.
    Colleague,
    /// Not trusted at first.
    Outsider,
    /// May add labels, and is never trusted.
    Triager,
    Stranger,
    Bot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Plain,
    /// Touches nothing that the path filters want.
    Docs,
    Broken,
    /// Brings a case that fails on every other run, as chance has it.
    Racy,
    /// Sound alone. Two such heads merge without a conflict, and break `board` together.
    Duplicating,
    /// A head and a tip that both have this are in conflict.
    Clashing,
    /// Has a file that cannot be checked out, if it is a head.
    Unusable,
    /// Changes the job file, where that is the repository's own.
    Jobs(Version),
}

/// Of the job file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Original,
    /// The job that supplies artifacts is defined otherwise.
    Rebuilt,
    /// It has one more required job.
    Extended,
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Develop,
    Release,
    /// Another pull request's head branch.
    Topic,
    /// Not among the branches that are tested.
    Attic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tag {
    Inspected,
    Retest,
    Wip,
    Automerge,
    /// Every job sees it.
    Fast,
    /// Only jobs without a `labels` key see it.
    Bug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Names the head of this many pushes ago.
    Inspect(usize),
    InspectShort,
    InspectUpstream,
    Retest,
    RetestAll,
    RetestBoard,
    RetestBuild,
    /// A job that its paths always skip.
    RetestGpu,
    RunGpu,
    RunBuild,
    RunBoard,
    RunOneCase,
    RunSoak,
    RunNothing,
    TryJobs,
    OverrideBoard,
    OverrideAll,
    Cancel,
    Help,
    Typo,
}

/// What people do on one pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Push(Flavour),
    /// Its sources stay as they are.
    PushDocs,
    ForcePush(Flavour),
    /// To the head of this many pushes ago.
    ForceBack(usize),
    /// The same files in another commit.
    Amend,
    /// To the head of this other pull request.
    ShareHead(usize),
    Retarget(Target),
    Draft(bool),
    Add(Tag, Person),
    Remove(Tag),
    Approve(Person),
    Object(Person),
    DismissReview,
    /// GitHub moves the reviews' commits to the present head.
    MoveReviews,
    Say(Person, Line),
    SayInReview(Person, Line),
    EditComment(Line),
    /// The button of the head of this many pushes ago.
    Press(Person, usize),
    /// The same for the dashboard's button that cancels.
    PressCancel(Person, usize),
    DependOnUpstream(bool),
    Close,
    Reopen,
    MergeByHand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It passes unless its code is broken.
    Deserved,
    Flake,
    Network,
    Error,
}

/// What goes wrong with the next merge that the bot asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Refused,
    /// It takes effect, and the bot gets an error.
    AnswerLost,
    /// It takes effect, and the request hangs until its deadline.
    Hangs,
    /// Someone pushes to the target in the same instant.
    TargetMoves,
    /// GitHub goes on showing the old tip for a moment.
    TipLags,
}

/// What stays wrong until it is cleared. A number is a pull request's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hindrance {
    FetchFails(usize),
    FetchHangs(usize),
    ReadingFails(usize),
    /// The machine takes its builds, and never starts them.
    NeverStarts(usize),
    /// Another required check has not ended, so GitHub refuses its merge.
    OtherCheck(usize),
    /// GitHub takes no status for its head.
    WritesFail(usize),
    /// For rounds on the target, the fetch of the dependency never ends.
    LibraryHangs,
    Device(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    On(usize, Deed),
    /// The bot sees the new target before the event that tells of it.
    RetargetUnannounced(usize, Target),
    MoveTarget(Target, Flavour),
    /// A push to the branch that changes only documents.
    MoveDocs(Target),
    /// The operator edits the job file, if it is theirs, and restarts the bot.
    EditJobs(Version),
    /// The dependency's branch moves to a commit that is plain or broken.
    MoveLibrary(Flavour),
    /// A push to `develop` or to the dependency that neither breaks nor mends anything.
    PileOnTarget,
    PileOnLibrary,
    /// A force-push replaces the tip of `develop` by one like it.
    RewriteTarget,
    /// Someone puts the pull request into GitHub's merge queue, or takes it out.
    Enqueue(usize),
    Dequeue(usize),
    PushUpstream,
    MergeUpstream,
    Trust(Person, bool),
    LookupFails(Person),
    LookupsRecover,
    Hinder(Hindrance),
    /// Clears all hindrances, and waits out the longest pause of the bot's.
    Clear,
    Arrange(Mishap),
    LoseArtifacts,
    /// Seconds. The steps between two waits share a second, unless one of them is `Work`.
    Wait(u64),
    /// A sweep, which only wakes tasks.
    Sweep,
    /// The bot runs at most this many of the tasks that are woken.
    Run(usize),
    /// A sweep, and all the tasks that follow from it.
    Poll,
    /// A webhook tells of the pull request.
    Deliver(usize),
    /// The statuses and label removals that the bot has asked for reach GitHub.
    Publish,
    /// The bot is killed wherever it is, and started again.
    Restart,
    /// Ends one of the running attempts.
    End(usize, Ending),
    /// The bot and the machines work until they have nothing left to do.
    Work,
    /// They work on for hours, until every deadline has passed.
    Outwait,
}

/// What stays the same through a history.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Each pull request's author, and the owner of its fork if it comes from one.
    pub pulls: Vec<(Person, Option<Person>)>,
    pub upstream_author: Person,
    pub approvals: usize,
    pub inspection_label: bool,
    pub stale_on_target_change: bool,
    pub secret_job_is_required: bool,
    pub build_is_required: bool,
    pub jobs_in_repo: bool,
    pub has_labels_key: bool,
    /// There are jobs after merges and on a schedule.
    pub tests_the_target: bool,
    /// There are jobs without a checkout, and one with `paths_ignore`.
    pub shares_passes: bool,
    pub bisects: bool,
    pub merge_batch: usize,
    pub has_github_queue: bool,
    pub fail_fast: bool,
    /// The maintainer may override.
    pub has_overrider: bool,
    /// Present if `board` has `rerun`.
    pub harness: Option<Harness>,
}

/// What a failure of the racy case does to the case after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    GoesOn,
    /// It is not run, and only the cases of another run show that.
    Stops,
    /// Both are in one program, which crashes.
    Crashes,
    /// It belongs to the step's next command, which reports no cases.
    SkipsCommand,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn history(seed: u64) -> (Setup, Vec<Step>) {
    use Person::*;
    let rng = &mut Rng::with_seed(seed);
    let origins = [(Colleague, None), (Outsider, Some(Outsider)), (Colleague, Some(Outsider))];
    let mut setup = Setup {
        pulls: (0..pick(rng, &[1, 1, 1, 2, 2, 3])).map(|_| origins[pick(rng, &[0, 0, 1, 1, 1, 2])]).collect(),
        upstream_author: pick(rng, &[Colleague, Outsider]),
        approvals: pick(rng, &[0, 1, 1, 1, 2]),
        inspection_label: rng.u8(..10) > 0,
        stale_on_target_change: rng.u8(..4) == 0,
        secret_job_is_required: rng.u8(..6) == 0,
        build_is_required: rng.bool(),
        jobs_in_repo: rng.bool(),
        has_labels_key: rng.bool(),
        tests_the_target: rng.u8(..4) == 0,
        shares_passes: false,
        bisects: false,
        merge_batch: 1,
        has_github_queue: false,
        fail_fast: false,
        has_overrider: false,
        harness: (rng.u8(..3) == 0)
            .then(|| pick(rng, &[Harness::GoesOn, Harness::Stops, Harness::Crashes, Harness::SkipsCommand])),
    };
    // Each history leans on a few kinds of step: an even mix seldom repeats anything often enough to matter.
    let favourites: Vec<_> = (0..4).map(|_| rng.u8(..KINDS)).collect();
    let mut steps = super::batches::arrange(seed, &mut setup);
    steps.extend(super::searches::arrange(seed, &mut setup));
    if setup.harness.is_some() && rng.u8(..4) > 0 {
        steps.push(Step::MoveTarget(Target::Develop, Flavour::Racy));
    }
    for pull in 0..setup.pulls.len() {
        if setup.pulls.len() > 1 || rng.u8(..3) == 0 {
            steps.extend(cheer(pull));
        }
    }
    steps.extend((rng.u8(..4) > 0).then_some(Step::Poll));
    let eagerness = rng.u8(1..5);
    for _ in 0..rng.usize(2..16) {
        let kind = if rng.bool() { pick(rng, &favourites) } else { rng.u8(..KINDS) };
        let pull = rng.usize(..setup.pulls.len());
        steps.extend(episode(rng, kind, pull, setup.pulls.len()));
        steps.extend((rng.u8(..3) == 0).then_some(Step::Wait(1)));
        if rng.u8(..6) < eagerness {
            let few = Step::Run(rng.usize(1..4));
            let rest = [Step::Work, Step::Work, Step::Sweep, few, Step::Run(ALL), Step::Deliver(pull), Step::Publish];
            steps.push(if rng.u8(..5) < 2 { Step::Poll } else { pick(rng, &rest) });
        }
    }
    super::early::arrange(seed, &mut setup, &mut steps);
    super::queue::arrange(seed, &mut setup, &mut steps);
    super::sharing::mix_in(seed, &mut setup, &mut steps);
    super::pressed_cancels::mix_in(seed, &setup, &mut steps);
    if steps.iter().any(|step| matches!(step, Step::Hinder(_))) {
        steps.push(Step::Outwait);
    }
    (setup, steps)
}

/// All that a maintainer does to have a pull request merged.
pub fn cheer(pull: usize) -> [Step; 3] {
    let by = Person::Maintainer;
    [Deed::Say(by, Line::Inspect(0)), Deed::Approve(by), Deed::Add(Tag::Automerge, by)].map(|deed| Step::On(pull, deed))
}

/// More tasks than any step leads to.
pub const ALL: usize = 500;

const KINDS: u8 = 46;

fn episode(rng: &mut Rng, kind: u8, pull: usize, pulls: usize) -> Vec<Step> {
    use {Deed::*, Flavour::*, Hindrance::*, Line::*, Person::*, Target::*};
    let anyone = pick(rng, &[Maintainer, Maintainer, Maintainer, Colleague, Colleague, Outsider, Outsider, Stranger]);
    let labeller = pick(rng, &[Maintainer, Maintainer, Colleague, Triager]);
    let flavour = pick(rng, &[Plain, Plain, Plain, Docs, Broken, Broken, Racy, Clashing]);
    let target = pick(rng, &[Develop, Develop, Develop, Develop, Release, Release, Release, Topic, Attic]);
    let ago = pick(rng, &[0, 0, 0, 1, 2]);
    let odd_line = pick(rng, &[Inspect(0), InspectShort, Retest, RunSoak, RunNothing, Help, Typo]);
    let on = |deeds: &[Deed]| deeds.iter().map(|&deed| Step::On(pull, deed)).collect();
    let tag = pick(rng, &[Tag::Inspected, Tag::Retest, Tag::Retest, Tag::Automerge]);
    let version = pick(
        rng,
        &[
            Version::Original,
            Version::Rebuilt,
            Version::Rebuilt,
            Version::Extended,
            Version::Extended,
            Version::Unreadable,
        ],
    );
    let retest = Step::On(pull, Say(Maintainer, Retest));
    let coin = rng.bool();
    match kind {
        0 => on(&[Push(flavour)]),
        1 => on(&[pick(rng, &[ForcePush(flavour), ForceBack(1), ForceBack(1), ForceBack(2), Amend, Amend])]),
        2 if coin => on(&[Push(flavour), Add(Tag::Inspected, labeller), ForceBack(1)]),
        2 => vec![Step::LookupFails(labeller), Step::On(pull, Add(tag, labeller)), Step::On(pull, Retarget(target))],
        3 if coin => vec![Step::RetargetUnannounced(pull, target)],
        3 => on(&[Retarget(target)]),
        4 => on(&[pick(rng, &[Draft(true), Draft(false), Draft(false)])]),
        5 => {
            let hold = Step::On(pull, Add(Tag::Wip, labeller));
            let release = Step::On(pull, Remove(Tag::Wip));
            [hold, Step::Poll, release, Step::Poll].repeat(pick(rng, &[1, 1, 1, 3, 5]))
        }
        6 => on(&[pick(rng, &[Add(Tag::Wip, labeller), Remove(Tag::Wip), Remove(tag)])]),
        7 => on(&[Add(Tag::Inspected, labeller)]),
        8 => on(&[Add(Tag::Retest, labeller)]),
        9 if coin => on(&[Remove(tag), Add(tag, labeller)]),
        9 => on(&[Remove(Tag::Automerge), Add(Tag::Automerge, labeller)]),
        10 => cheer(pull).into(),
        11 if coin => on(&[Approve(anyone)]),
        11 => vec![
            Step::On(pull, Approve(Maintainer)),
            Step::Poll,
            Step::On(pull, Push(flavour)),
            Step::On(pull, MoveReviews),
        ],
        12 => on(&[pick(rng, &[Object(anyone), DismissReview, MoveReviews, MoveReviews])]),
        13 => on(&[Say(anyone, Inspect(ago))]),
        14 if anyone == Outsider && coin => {
            let nag = [Step::On(pull, pick(rng, &[Say(Outsider, RetestAll), Press(Outsider, 0)])), Step::Work];
            [Step::Poll, Step::On(pull, Say(Maintainer, Inspect(0)))].into_iter().chain(nag.repeat(5)).collect()
        }
        14 => on(&[Say(anyone, pick(rng, &[Retest, RetestAll, RetestBoard, RetestBuild, RetestGpu]))]),
        15 => on(&[Say(anyone, pick(rng, &[RunBoard, RunBuild, RunGpu, RunOneCase]))]),
        16 => on(&[Say(anyone, Cancel)]),
        17 if coin => vec![Step::On(pull, Say(anyone, Help)), Step::Wait(1), Step::On(pull, EditComment(odd_line))],
        17 => on(&[Say(anyone, odd_line)]),
        18 => on(&[Press(anyone, ago)]),
        19 => on(&[pick(rng, &[DependOnUpstream(true), DependOnUpstream(true), DependOnUpstream(false)])]),
        20 if coin => on(&[Say(anyone, InspectUpstream)]),
        20 => vec![pick(rng, &[Step::PushUpstream, Step::PushUpstream, Step::MergeUpstream])],
        21 => on(&[pick(rng, &[Close, Close, Close, Reopen, Reopen, Reopen, Reopen, MergeByHand])]),
        22 => {
            vec![Step::MoveTarget(target, pick(rng, &[Plain, Plain, Plain, Broken, Broken, Clashing, Jobs(version)]))]
        }
        23 => vec![Step::Trust(pick(rng, &[Colleague, Outsider]), coin)],
        24 => vec![pick(rng, &[Step::LookupFails(anyone), Step::LookupFails(anyone), Step::LookupsRecover])],
        25 if coin => vec![Step::Clear],
        25 => vec![Step::Hinder(Device(rng.usize(..3))), Step::Hinder(Device(rng.usize(..3)))],
        26 => vec![Step::Wait(pick(rng, &[2, 599, 600, 1800, 3 * 3600, 3 * 86400, 6 * 86400]))],
        27 => {
            let own = pick(rng, &[FetchFails, FetchHangs, ReadingFails, NeverStarts, OtherCheck, WritesFail]);
            vec![Step::Hinder(if rng.u8(..7) == 0 { LibraryHangs } else { own(pull) })]
        }
        28 if coin => vec![Step::Restart],
        28 => vec![Step::Sweep, Step::Run(rng.usize(..5)), Step::Restart],
        29 => {
            let trouble = pick(rng, &[Broken, Clashing]);
            let mend = Step::MoveTarget(Develop, pick(rng, &[Plain, Plain, trouble]));
            vec![Step::MoveTarget(Develop, trouble), Step::On(pull, Push(Clashing)), Step::Work, mend]
        }
        30 => {
            let mishaps = [Mishap::Refused, Mishap::AnswerLost, Mishap::Hangs, Mishap::TargetMoves, Mishap::TipLags];
            vec![Step::Arrange(pick(rng, &mishaps))]
        }
        31 => {
            let tag = pick(rng, &[Tag::Fast, Tag::Bug]);
            vec![Step::On(pull, Add(tag, labeller)), pick(rng, &[Step::Work, Step::Poll]), Step::On(pull, Remove(tag))]
        }
        32 => on(&[Add(pick(rng, &[Tag::Fast, Tag::Bug]), labeller)]),
        33 => vec![Step::Work, Step::MoveTarget(Develop, Jobs(version)), Step::EditJobs(version)],
        34 => on(&[Push(pick(rng, &[Jobs(version), Jobs(version), Jobs(version), Unusable]))]),
        35 => on(&[Push(Jobs(version)), Say(anyone, TryJobs), Say(Maintainer, Inspect(0))]),
        36 => on(&[SayInReview(anyone, pick(rng, &[Inspect(0), Inspect(0), Retest, Cancel, TryJobs, Typo]))]),
        37 if coin => on(&[ShareHead(rng.usize(..pulls))]),
        37 => on(&[Retarget(Release), ShareHead(rng.usize(..pulls))]),
        38 if coin => vec![Step::MoveLibrary(pick(rng, &[Plain, Broken]))],
        38 => vec![Step::Work, Step::MoveLibrary(pick(rng, &[Plain, Broken])), retest],
        39 => vec![Step::LoseArtifacts, Step::On(pull, Say(Maintainer, RetestBoard))],
        40 => {
            let named = Say(Maintainer, pick(rng, &[RetestBuild, RetestGpu, RunGpu, RunBuild]));
            vec![
                Step::Work,
                Step::On(pull, named),
                Step::Poll,
                Step::End(0, Ending::Flake),
                pick(rng, &[retest, Step::Poll]),
            ]
        }
        41 => {
            // It is first in the queue, needs a retest, and cannot get on.
            let own = pick(rng, &[FetchFails, FetchHangs, NeverStarts, NeverStarts, OtherCheck, WritesFail]);
            let unlabel = (0..pulls).map(|pull| Step::On(pull, Remove(Tag::Automerge)));
            let trouble = [Step::Work, Step::MoveTarget(Develop, Plain), Step::Hinder(own(pull))];
            unlabel.chain(trouble).chain(cheer(pull)).chain([Step::Poll]).chain((0..pulls).flat_map(cheer)).collect()
        }
        42 => {
            let hold = Step::On(pull, pick(rng, &[Add(Tag::Wip, labeller), Draft(true), Add(Tag::Bug, labeller)]));
            let push = Step::On(pull, Push(Plain));
            let start =
                [Step::MoveTarget(Develop, Broken), push, Step::On(pull, Say(Maintainer, Inspect(0))), Step::Work];
            start.into_iter().chain([hold, Step::Poll, Step::MoveTarget(Develop, flavour)]).collect()
        }
        43 if coin => vec![Step::Wait(86400), Step::Work, Step::Wait(86400)],
        43 => {
            vec![Step::Poll, Step::Hinder(Device(0)), Step::Wait(86400), Step::Work, Step::Wait(2 * 86400), Step::Work]
        }
        44 if coin => vec![Step::Poll, Step::End(0, Ending::Error), Step::End(0, Ending::Error)],
        _ => {
            let endings = [Ending::Deserved, Ending::Deserved, Ending::Flake, Ending::Network, Ending::Error];
            (0..rng.usize(1..5)).map(|_| Step::End(rng.usize(..6), pick(rng, &endings))).collect()
        }
    }
}
