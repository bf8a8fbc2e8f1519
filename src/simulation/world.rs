//! GitHub and its people, with a clock of whole seconds. It keeps the true history, which the bot sees only in part.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::code::{Commit, Objects};
use super::history::{Deed, Flavour, Hindrance, Line, Mishap, Person, Setup, Tag, Target, Version};
use super::queue::Queue;
use crate::config::Labels;
use crate::model::{
    Activity, Branch, ButtonKind, Comment, CommentId, Event, EventId, EventKind, Gates, HeadRepo, Label, Login, Pull,
    PullNumber, PullState, RepoId, Review, ReviewId, ReviewText, ReviewVerdict, Snapshot, StatusState, Timestamp,
    TrustBasis, Upstream, UpstreamPull,
};

pub const REPO: RepoId = RepoId(1);
const UPSTREAM_REPO: RepoId = RepoId(2);
const FORK: RepoId = RepoId(3);

/// At eight in the morning.
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// The pull request whose head is the branch `topic`. It is for a branch that is not tested.
const TOPIC_PULL: usize = 99;

/// Where something stands in the true order of things. It serves as GitHub's id too.
pub type Serial = u64;

/// Labels and logins are single letters, since comparing long ones without case is slow in a debug build.
pub fn labels() -> Labels {
    let [inspected, retest, wip, stale, automerge] = ["i", "r", "w", "s", "a"].map(Label::from);
    Labels { inspected, retest, wip, stale, automerge }
}

impl Person {
    pub fn login(self) -> Login {
        ["m", "c", "o", "t", "s", "b"][self as usize].into()
    }
}

impl Target {
    pub fn branch(self) -> Branch {
        ["develop", "release", "topic", "attic"][self as usize].into()
    }

    pub fn of(branch: &Branch) -> Self {
        match branch.as_str() {
            "develop" => Self::Develop,
            "release" => Self::Release,
            "topic" => Self::Topic,
            _ => Self::Attic,
        }
    }
}

impl Tag {
    pub fn label(self) -> Label {
        ["i", "r", "w", "a", "x", "y"][self as usize].into()
    }
}

/// Who did something and when, and what the head was then.
#[derive(Clone, Copy, Debug)]
pub struct Act {
    pub serial: Serial,
    pub at: Timestamp,
    pub by: Person,
    pub head: Commit,
}

pub struct Remark {
    pub act: Act,
    pub line: Line,
    /// The commit whose full SHA it gives.
    pub names: Option<Commit>,
    pub edited_at: Option<Timestamp>,
    pub is_review: bool,
}

pub struct Opinion {
    pub act: Act,
    pub verdict: ReviewVerdict,
    /// What GitHub now says that it is of.
    pub commit: Commit,
}

pub struct Proposal {
    pub author: Person,
    pub fork_owner: Option<Person>,
    pub state: PullState,
    pub draft: bool,
    /// Every head that it has had, the present one last.
    pub heads: Vec<Commit>,
    pub target: Target,
    pub has_upstream: bool,
    pub labels: BTreeMap<Tag, Act>,
    pub events: Vec<Event>,
    pub remarks: Vec<Remark>,
    pub opinions: Vec<Opinion>,
    /// Each with the head whose button it was.
    pub presses: Vec<(Act, ButtonKind)>,
    pub updated_at: Timestamp,
}

impl Proposal {
    fn new((author, fork_owner): (Person, Option<Person>), head: Commit) -> Self {
        Self {
            author,
            fork_owner,
            state: PullState::Open,
            draft: false,
            heads: vec![head],
            target: Target::Develop,
            has_upstream: false,
            labels: BTreeMap::new(),
            events: Vec::new(),
            remarks: Vec::new(),
            opinions: Vec::new(),
            presses: Vec::new(),
            updated_at: START,
        }
    }

    pub fn head(&self) -> Commit {
        self.head_of(0)
    }

    fn head_of(&self, pushes_ago: usize) -> Commit {
        self.heads[self.heads.len().saturating_sub(pushes_ago + 1)]
    }

    pub fn is_open(&self) -> bool {
        self.state == PullState::Open
    }

    pub fn is_merged(&self) -> bool {
        matches!(self.state, PullState::Merged { .. })
    }

    /// The serial of the last such event, or zero.
    pub fn last(&self, kind: &EventKind) -> Serial {
        self.events.iter().rfind(|event| event.kind == *kind).map_or(0, |event| event.id.0)
    }
}

pub struct World {
    pub now: Timestamp,
    pub serial: Serial,
    pub pulls: Vec<Proposal>,
    /// A pull request of the one dependency.
    pub upstream: Proposal,
    pub tips: [Commit; 4],
    pub trusted: BTreeSet<Person>,
    pub ever_trusted: BTreeSet<Person>,
    pub failing_lookups: BTreeSet<Person>,
    /// The tip of the dependency's branch.
    pub library: Commit,
    /// Of the job file, where the operator has it.
    pub operators_jobs: Version,
    pub objects: Objects,
    pub hindrances: BTreeSet<Hindrance>,
    pub mishap: Option<Mishap>,
    /// An old tip that GitHub still shows, and until when.
    pub lagging_tip: Option<(Target, Commit, Timestamp)>,
    /// An event that GitHub does not show yet.
    pub unannounced: Option<Serial>,
    /// What each commit's statuses show.
    pub statuses: BTreeMap<Commit, Gates<Option<StatusState>>>,
    pub queue: Queue,
    topic_pull: Arc<Pull>,
}

impl World {
    pub fn new(setup: &Setup) -> Self {
        let mut objects = Objects::default();
        let mut plain = || objects.head(Flavour::Plain);
        let pulls = setup.pulls.iter().map(|&origin| Proposal::new(origin, plain())).collect();
        let upstream = Proposal::new((setup.upstream_author, Some(setup.upstream_author)), plain());
        let topic = Proposal { target: Target::Attic, ..Proposal::new((Person::Colleague, None), plain()) };
        let library = plain();
        let root = objects.root();
        Self {
            now: START,
            serial: 100,
            pulls,
            upstream,
            // Branches that share a tip give equal trees, which must not pass for one another.
            tips: [root, root, objects.advance(root, Flavour::Plain), root],
            trusted: [Person::Maintainer, Person::Colleague].into(),
            ever_trusted: [Person::Maintainer, Person::Colleague].into(),
            failing_lookups: BTreeSet::new(),
            library,
            operators_jobs: Version::Original,
            objects,
            hindrances: BTreeSet::new(),
            mishap: None,
            lagging_tip: None,
            unannounced: None,
            statuses: BTreeMap::new(),
            queue: Queue::default(),
            topic_pull: Arc::new(Pull { head_branch: Target::Topic.branch(), ..shown(&topic, TOPIC_PULL) }),
        }
    }

    pub fn has(&self, hindrance: Hindrance) -> bool {
        self.hindrances.contains(&hindrance)
    }

    pub fn move_target(&mut self, target: Target, flavour: Flavour) {
        let commit = self.objects.advance(self.tips[target as usize], flavour);
        self.set_tip(target, commit);
    }

    pub fn move_docs(&mut self, target: Target) {
        let commit = self.objects.document(self.tips[target as usize]);
        self.set_tip(target, commit);
    }

    fn set_tip(&mut self, target: Target, commit: Commit) {
        self.serial += 1;
        self.tips[target as usize] = commit;
        self.lagging_tip = None;
    }

    /// Makes a commit like the tip of `develop` its new tip: on top of it, or by force in its place.
    pub fn pile_on_target(&mut self, is_forced: bool) {
        let tip = self.tips[Target::Develop as usize];
        let parent = self.objects.parent(tip).filter(|_| is_forced).unwrap_or(tip);
        self.serial += 1;
        self.tips[Target::Develop as usize] = self.objects.pile(parent, tip);
        self.lagging_tip = None;
    }

    /// What GitHub's API says, which git never does.
    pub fn shown_tip(&self, target: Target) -> Commit {
        let lagging = self.lagging_tip.filter(|(its, _, until)| *its == target && self.now < *until);
        lagging.map_or(self.tips[target as usize], |(_, tip, _)| tip)
    }

    pub fn tip(&self, pull: usize) -> Commit {
        self.tips[self.pulls[pull].target as usize]
    }

    /// The dependency's pull request, if this one is to be tested with it.
    pub fn open_upstream(&self, pull: usize) -> Option<&Proposal> {
        Some(&self.upstream).filter(|upstream| self.pulls[pull].has_upstream && upstream.is_open())
    }

    /// Whether GitHub would grant the bot's next request to merge it.
    pub fn will_merge(&self, pull: usize) -> bool {
        !self.has(Hindrance::OtherCheck(pull)) && self.mishap != Some(Mishap::Refused)
    }

    pub fn merge(&mut self, pull: usize) {
        let commit = self.objects.land(self.tip(pull), self.pulls[pull].head());
        self.land(pull, commit);
    }

    /// Moves the target to a commit that merges the pull request.
    pub fn land(&mut self, pull: usize, commit: Commit) {
        self.serial += 1;
        let pull = &mut self.pulls[pull];
        self.tips[pull.target as usize] = commit;
        self.lagging_tip = None;
        pull.state = PullState::Merged { commit: commit.sha(), at: self.now };
        pull.updated_at = self.now;
    }

    /// Does nothing where GitHub would not allow it.
    pub fn apply(&mut self, number: usize, deed: Deed) {
        self.serial += 1;
        let serial = self.serial;
        let at = self.now;
        let heads = Vec::from_iter(self.pulls.iter().map(Proposal::head));
        let pull = &mut self.pulls[number];
        if !matches!(deed, Deed::Press(..) | Deed::PressCancel(..) | Deed::MoveReviews) {
            pull.updated_at = at;
        }
        let head = pull.head();
        let act = |by| Act { serial, at, by, head };
        let event = |by: Person, kind| Event { id: EventId(serial), at, actor: Some(by.login()), kind };
        let names = |pull: &Proposal, line| match line {
            Line::Inspect(ago) => Some(pull.head_of(ago)),
            Line::InspectUpstream => Some(self.upstream.head()),
            Line::TryJobs => Some(head),
            _ => None,
        };
        match deed {
            Deed::Add(tag, by) if !pull.labels.contains_key(&tag) => {
                pull.labels.insert(tag, act(by));
                pull.events.push(event(by, EventKind::Labeled(tag.label())));
            }
            Deed::Remove(tag) => self.unlabel(number, tag, Person::Maintainer),
            Deed::Say(by, line) | Deed::SayInReview(by, line) => {
                let is_review = matches!(deed, Deed::SayInReview(..));
                pull.remarks.push(Remark { act: act(by), line, names: names(pull, line), edited_at: None, is_review });
            }
            // An edit within the comment's own second leaves no trace on GitHub.
            Deed::EditComment(line)
                if pull.remarks.last().is_some_and(|remark| remark.act.at < at && !remark.is_review) =>
            {
                let act = pull.remarks.pop().unwrap().act;
                pull.remarks.push(Remark {
                    act,
                    line,
                    names: names(pull, line),
                    edited_at: Some(at),
                    is_review: false,
                });
            }
            Deed::Press(by, ago) => pull.presses.push((Act { head: pull.head_of(ago), ..act(by) }, ButtonKind::Retest)),
            Deed::PressCancel(by, ago) => {
                pull.presses.push((Act { head: pull.head_of(ago), ..act(by) }, ButtonKind::Cancel))
            }
            Deed::Reopen if !pull.is_merged() => pull.state = PullState::Open,
            _ if !pull.is_open() => {}
            Deed::Push(flavour) => pull.heads.push(self.objects.head(flavour)),
            Deed::PushDocs => pull.heads.push(self.objects.document(head)),
            Deed::ForcePush(flavour) => {
                pull.heads.push(self.objects.head(flavour));
                pull.events.push(event(pull.author, EventKind::ForcePushed));
            }
            Deed::ForceBack(ago) if pull.head_of(ago) != head => {
                pull.heads.push(pull.head_of(ago));
                pull.events.push(event(pull.author, EventKind::ForcePushed));
            }
            Deed::Amend => {
                pull.heads.push(self.objects.amend(head));
                pull.events.push(event(pull.author, EventKind::ForcePushed));
            }
            Deed::ShareHead(other) if heads[other] != head => {
                pull.heads.push(heads[other]);
                pull.events.push(event(pull.author, EventKind::ForcePushed));
            }
            Deed::Retarget(target) if target != pull.target => {
                pull.target = target;
                pull.events.push(event(pull.author, EventKind::Retargeted));
            }
            Deed::Draft(draft) => pull.draft = draft,
            Deed::Approve(by) => {
                pull.opinions.push(Opinion { act: act(by), verdict: ReviewVerdict::Approved, commit: head })
            }
            Deed::Object(by) => {
                pull.opinions.push(Opinion { act: act(by), verdict: ReviewVerdict::ChangesRequested, commit: head });
            }
            Deed::DismissReview if !pull.opinions.is_empty() => {
                pull.opinions.last_mut().unwrap().verdict = ReviewVerdict::Dismissed;
            }
            Deed::MoveReviews => pull.opinions.iter_mut().for_each(|opinion| opinion.commit = head),
            Deed::DependOnUpstream(depends) => pull.has_upstream = depends,
            Deed::Close => pull.state = PullState::Closed,
            Deed::MergeByHand => self.merge(number),
            _ => {}
        }
    }

    pub fn unlabel(&mut self, pull: usize, tag: Tag, by: Person) {
        if self.pulls[pull].labels.remove(&tag).is_some() {
            self.serial += 1;
            self.pulls[pull].updated_at = self.now;
            let kind = EventKind::Unlabeled(tag.label());
            self.pulls[pull].events.push(Event {
                id: EventId(self.serial),
                at: self.now,
                actor: Some(by.login()),
                kind,
            });
        }
    }

    pub fn open_pulls(&self) -> Vec<Arc<Pull>> {
        let open = self.pulls.iter().enumerate().filter(|(_, pull)| pull.is_open());
        open.map(|(number, pull)| Arc::new(shown(pull, number))).chain([self.topic_pull.clone()]).collect()
    }

    pub fn merged_pulls(&self) -> Vec<Arc<Pull>> {
        let merged = self.pulls.iter().enumerate().filter(|(_, pull)| pull.is_merged());
        merged.map(|(number, pull)| Arc::new(shown(pull, number))).collect()
    }

    pub fn upstream_pull(&self) -> UpstreamPull {
        UpstreamPull { alias: "LIBRARY".into(), repo: UPSTREAM_REPO, pull: shown(&self.upstream, 0) }
    }

    /// What GitHub answers, with the trust of everyone whose lookup works.
    pub fn snapshot(&self, number: usize) -> Snapshot {
        use Person::*;
        let pull = &self.pulls[number];
        let review = |opinion: &Opinion| Review {
            id: ReviewId(opinion.act.serial),
            author: Some(opinion.act.by.login()),
            verdict: opinion.verdict,
            commit: Some(opinion.commit.sha()),
            submitted_at: opinion.act.at,
        };
        let upstream = || Upstream { url: "library/pull/1".into(), found: Some(self.upstream_pull()) };
        let known = [Maintainer, Colleague, Outsider, Triager, Stranger].into_iter();
        let known = known.filter(|person| !self.failing_lookups.contains(person));
        Snapshot {
            repo: REPO,
            pull: shown(pull, number),
            began: self.now,
            at: self.now,
            activity: Activity {
                events: pull.events.iter().filter(|event| Some(event.id.0) != self.unannounced).cloned().collect(),
                comments: pull.remarks.iter().filter(|remark| !remark.is_review).map(comment).collect(),
                review_texts: pull.remarks.iter().filter(|remark| remark.is_review).map(review_text).collect(),
                reviews: pull.opinions.iter().map(review).collect(),
                flood: None,
            },
            trust: known.map(|person| (person.login(), self.trusted.contains(&person))).collect(),
            in_overrider_team: BTreeMap::new(),
            is_in_doubt: !self.failing_lookups.is_empty(),
            has_lookups_left: false,
            trust_basis: Some(TrustBasis::default()),
            tip: Some(self.shown_tip(pull.target).sha()),
            upstream: pull.has_upstream.then(upstream).into_iter().collect(),
        }
    }
}

fn shown(pull: &Proposal, number: usize) -> Pull {
    let id = if pull.fork_owner.is_some() { FORK } else { REPO };
    let owner = pull.fork_owner.map(Person::login);
    Pull {
        number: PullNumber(number as u64),
        title: String::new(),
        html_url: String::new(),
        author: Some(pull.author.login()),
        state: pull.state.clone(),
        draft: pull.draft,
        head: pull.head().sha(),
        head_branch: "".into(),
        head_repo: Some(HeadRepo { id, owner, clone_url: String::new() }),
        target: pull.target.branch(),
        labels: pull.labels.keys().map(|tag| tag.label()).collect(),
        depends_on: pull.has_upstream.then(String::new).into_iter().collect(),
        created_at: START,
        updated_at: pull.updated_at,
    }
}

fn review_text(remark: &Remark) -> ReviewText {
    let Comment { id, author, body, created_at, .. } = comment(remark);
    ReviewText { id: ReviewId(id.0), author, body, submitted_at: created_at, commit: Some(remark.act.head.sha()) }
}

fn comment(remark: &Remark) -> Comment {
    let words = match remark.line {
        Line::Inspect(_) | Line::InspectUpstream => &format!("inspect {}", remark.names.unwrap().sha()),
        Line::InspectShort => &format!("inspect {}", remark.act.head.sha().short()),
        Line::Retest => "retest",
        Line::RetestAll => "retest all",
        Line::RetestBoard => "retest board",
        Line::RetestBuild => "retest build",
        Line::RetestGpu => "retest gpu",
        Line::RunGpu => "run gpu",
        Line::RunBuild => "run build",
        Line::TryJobs => &format!("try-jobs {}", remark.names.unwrap().sha()),
        Line::RunBoard => "run board",
        Line::RunOneCase => "run board gemm",
        Line::RunSoak => "run soak",
        Line::RunNothing => "run nothing",
        Line::OverrideBoard => "override board it is away",
        Line::OverrideAll => "override * all are away",
        Line::Cancel => "cancel",
        Line::Help => "help",
        Line::Typo => "retset",
    };
    Comment {
        id: CommentId(remark.act.serial),
        author: Some(remark.act.by.login()),
        body: format!("/autotest {words}"),
        created_at: remark.act.at,
        updated_at: remark.edited_at.unwrap_or(remark.act.at),
    }
}
