//! GitHub and its people, with a clock of whole seconds. It keeps the true history, which the bot sees only in part.

use std::collections::{BTreeMap, BTreeSet};

use super::history::*;
use crate::config::Labels;
use crate::model::*;

pub const REPO: RepoId = RepoId(1);
const UPSTREAM_REPO: RepoId = RepoId(2);
const FORK: RepoId = RepoId(3);

/// Where something stands in the true order of things. It serves as GitHub's id too.
pub type Serial = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commit(pub Serial, pub Flavour);

impl Commit {
    pub fn sha(self) -> Sha {
        sha(0, self.0)
    }
}

pub fn sha(high: Serial, low: Serial) -> Sha {
    format!("{high:020}{low:020}").try_into().unwrap()
}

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
}

impl Tag {
    pub fn label(self, labels: &Labels) -> &Label {
        [&labels.inspected, &labels.retest, &labels.wip, &labels.automerge][self as usize]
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
    pub presses: Vec<Act>,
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
    labels: Labels,
}

impl World {
    pub fn new(setup: &Setup) -> Self {
        let plain = |serial| Commit(serial, Flavour::Plain);
        Self {
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            serial: 100,
            pulls: setup.pulls.iter().zip(10..).map(|(&origin, head)| Proposal::new(origin, plain(head))).collect(),
            upstream: Proposal::new((setup.upstream_author, Some(setup.upstream_author)), plain(5)),
            // Branches that share a tip give equal trees, which must not pass for one another.
            tips: [1, 1, 2, 3].map(plain),
            trusted: [Person::Maintainer, Person::Colleague].into(),
            ever_trusted: [Person::Maintainer, Person::Colleague].into(),
            failing_lookups: BTreeSet::new(),
            labels: labels(),
        }
    }

    pub fn commit(&mut self, flavour: Flavour) -> Commit {
        self.serial += 1;
        Commit(self.serial, flavour)
    }

    pub fn tip(&self, pull: usize) -> Commit {
        self.tips[self.pulls[pull].target as usize]
    }

    /// The dependency's pull request, if this one is to be tested with it.
    pub fn open_upstream(&self, pull: usize) -> Option<&Proposal> {
        Some(&self.upstream).filter(|upstream| self.pulls[pull].has_upstream && upstream.is_open())
    }

    pub fn dependency_tip(&self) -> Commit {
        Commit(if self.upstream.is_open() { 6 } else { 7 }, Flavour::Plain)
    }

    pub fn merge(&mut self, pull: usize) {
        let commit = self.commit(Flavour::Plain);
        self.tips[self.pulls[pull].target as usize] = commit;
        self.pulls[pull].state = PullState::Merged { commit: commit.sha(), at: self.now };
    }

    /// Does nothing where GitHub would not allow it.
    pub fn apply(&mut self, number: usize, deed: Deed) {
        self.serial += 1;
        let (serial, at, pull) = (self.serial, self.now, &mut self.pulls[number]);
        let head = pull.head();
        let act = |by| Act { serial, at, by, head };
        let event = |by: Person, kind| Event { id: EventId(serial), at, actor: Some(by.login()), kind };
        let names = |pull: &Proposal, line| match line {
            Line::Inspect(ago) => Some(pull.head_of(ago)),
            Line::InspectUpstream => Some(self.upstream.head()),
            _ => None,
        };
        match deed {
            Deed::Add(tag, by) if !pull.labels.contains_key(&tag) => {
                pull.labels.insert(tag, act(by));
                pull.events.push(event(by, EventKind::Labeled(tag.label(&self.labels).clone())));
            }
            Deed::Remove(tag) => self.unlabel(number, tag, Person::Maintainer),
            Deed::Say(by, line) => {
                pull.remarks.push(Remark { act: act(by), line, names: names(pull, line), edited_at: None });
            }
            // An edit within the comment's own second leaves no trace on GitHub.
            Deed::EditComment(line) if pull.remarks.last().is_some_and(|remark| remark.act.at < at) => {
                let act = pull.remarks.pop().unwrap().act;
                pull.remarks.push(Remark { act, line, names: names(pull, line), edited_at: Some(at) });
            }
            Deed::Press(by, ago) => pull.presses.push(Act { head: pull.head_of(ago), ..act(by) }),
            Deed::Reopen if !pull.is_merged() => pull.state = PullState::Open,
            _ if !pull.is_open() => {}
            Deed::Push(flavour) => pull.heads.push(Commit(serial, flavour)),
            Deed::ForcePush(flavour) => {
                pull.heads.push(Commit(serial, flavour));
                pull.events.push(event(pull.author, EventKind::ForcePushed));
            }
            Deed::ForceBack(ago) if pull.head_of(ago) != head => {
                pull.heads.push(pull.head_of(ago));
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
            let kind = EventKind::Unlabeled(tag.label(&self.labels).clone());
            self.pulls[pull].events.push(Event {
                id: EventId(self.serial),
                at: self.now,
                actor: Some(by.login()),
                kind,
            });
        }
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
        let upstream = || {
            let found =
                UpstreamPull { alias: "LIBRARY".into(), repo: UPSTREAM_REPO, pull: self.shown(&self.upstream, 0) };
            Upstream { url: "library/pull/1".into(), found: Some(found) }
        };
        let known = [Maintainer, Colleague, Outsider, Triager, Stranger].into_iter();
        let known = known.filter(|person| !self.failing_lookups.contains(person));
        Snapshot {
            repo: REPO,
            pull: self.shown(pull, number),
            began: self.now,
            at: self.now,
            activity: Activity {
                review_texts: Vec::new(),
                events: pull.events.clone(),
                comments: pull.remarks.iter().map(comment).collect(),
                reviews: pull.opinions.iter().map(review).collect(),
            },
            trust: known.map(|person| (person.login(), self.trusted.contains(&person))).collect(),
            is_in_doubt: !self.failing_lookups.is_empty(),
            tip: Some(self.tip(number).sha()),
            upstream: pull.has_upstream.then(upstream).into_iter().collect(),
        }
    }

    fn shown(&self, pull: &Proposal, number: usize) -> Pull {
        let (id, owner) = (if pull.fork_owner.is_some() { FORK } else { REPO }, pull.fork_owner.map(Person::login));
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
            labels: pull.labels.keys().map(|tag| tag.label(&self.labels).clone()).collect(),
            depends_on: Vec::new(),
            created_at: self.now,
            updated_at: self.now,
        }
    }
}

fn comment(remark: &Remark) -> Comment {
    let words = match remark.line {
        Line::Inspect(_) | Line::InspectUpstream => &format!("inspect {}", remark.names.unwrap().sha()),
        Line::InspectShort => &format!("inspect {}", remark.act.head.sha().short()),
        Line::Retest => "retest",
        Line::RetestAll => "retest all",
        Line::RetestBoard => "retest board",
        Line::RunBoard => "run board",
        Line::RunOneCase => "run board gemm",
        Line::RunSoak => "run soak",
        Line::RunNothing => "run nothing",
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
