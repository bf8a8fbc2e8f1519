//! What people do in the demo, and what the bot must make of it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Access, Commit, Hub, HubPull, HubRepo, LiveBot, Step};

macro_rules! source {
    ($path:literal) => {
        include_str!(concat!("../../templates/demo/", $path))
    };
}

/// The kernel library, and the repository that it depends on.
#[derive(Clone)]
pub(super) struct Project {
    pub kernels: HubRepo,
    pub vecmath: HubRepo,
}

impl Project {
    pub fn create(hub: &Hub) -> Self {
        let kernels = [
            ("src/backend.h", source!("kernels/backend.h")),
            ("src/backend.c", source!("kernels/backend.c")),
            ("src/axpy.c", source!("kernels/axpy.c")),
            ("tests/axpy.c", source!("kernels/test_axpy.c")),
        ];
        let kernels = hub.create_repo("example/kernels", kernels);
        kernels.grant("maintainer", Access::Admin);
        kernels.grant("reviewer", Access::Write);
        let vecmath = [("vecmath.h", source!("vecmath/vecmath.h")), ("vecmath.c", source!("vecmath/vecmath.c"))];
        Self { kernels, vecmath: hub.create_repo("example/vecmath", vecmath) }
    }
}

/// What is told of a step, and what the bot must then show.
struct Beat<'a> {
    heading: &'static str,
    story: &'static str,
    /// Of inspection, tests and review.
    states: [&'a str; 3],
    labels: &'a [&'a str],
    /// Parts of the status comment.
    says: &'a [&'a str],
}

pub(super) struct Story<'a> {
    pub hub: &'a Hub,
    pub bot: &'a LiveBot,
    pub project: &'a Project,
    pub narrate: &'a mut dyn FnMut(&Step) -> Result<()>,
    pub steps: Vec<Step>,
}

impl Story<'_> {
    pub fn play(mut self) -> Result<Vec<Step>> {
        let dot = self.an_outsider_breaks_one_backend()?;
        self.the_fix_passes_and_is_merged(&dot)?;
        self.a_flake_is_excused_and_a_bug_is_not()?;
        self.a_batch_has_one_bad_entry()?;
        self.a_dependency_breaks_the_link()?;
        Ok(self.steps)
    }

    /// Lets the bot react, and tells what it did. It is an error if that is not what the story says.
    fn tell(&mut self, pull: &HubPull, Beat { heading, story, states, labels, says }: Beat) -> Result<()> {
        self.bot.settle()?;
        let step = Step::observe(self.steps.len() + 1, heading, story, pull);
        let seen = &step.conversation;
        let is_as_told = seen.statuses.iter().map(|status| &status.state).eq(states)
            && seen.labels == labels
            && says.iter().all(|part| seen.report.contains(part));
        ensure!(is_as_told, "the story did not go as told:\n\n{step}\n{}", seen.report);
        (self.narrate)(&step)?;
        self.steps.push(step);
        // People take their time.
        self.hub.advance(Duration::from_secs(300));
        Ok(())
    }

    fn an_outsider_breaks_one_backend(&mut self) -> Result<HubPull> {
        let misspelt = source!("dot/dot.c").replace("parts.partial[t]", "parts.partials[t]");
        let commit = Commit::from([("src/dot.c", misspelt.as_str()), ("tests/dot.c", source!("dot/test_dot.c"))]);
        let pull = self.project.kernels.propose("outsider", commit.message("Add a dot product"));
        pull.describe("Add a dot product", "");
        let waits = Beat {
            heading: "An outsider's pull request waits",
            story: "It comes from a stranger's fork, so none of it runs until a maintainer has read it.",
            states: ["pending"; 3],
            labels: &[],
            says: &["Waiting for inspection"],
        };
        self.tell(&pull, waits)?;

        pull.label("maintainer", "AT: PRE-TEST INSPECTED");
        let fails = Beat {
            heading: "It is inspected, and one backend fails",
            story: "A maintainer adds AT: PRE-TEST INSPECTED. Pthread does not compile, and a control run shows whose fault it is.",
            states: ["success", "failure", "pending"],
            labels: &[],
            says: &["partials", "backend=Pthread", "<!-- autotester:blame change -->"],
        };
        self.tell(&pull, fails)?;
        Ok(pull)
    }

    fn the_fix_passes_and_is_merged(&mut self, pull: &HubPull) -> Result<()> {
        pull.push(Commit::from([("src/dot.c", source!("dot/dot.c"))]).message("Mend the Pthread backend"));
        let waits = Beat {
            heading: "The fix waits too",
            story: "The author pushes a fix. An inspection holds for one commit, so the new one does not run yet.",
            states: ["pending"; 3],
            labels: &[],
            says: &["Waiting for inspection"],
        };
        self.tell(pull, waits)?;

        let mut offered = self.steps.last().into_iter().flat_map(|step| step.conversation.report.lines());
        let command = offered.find(|line| line.starts_with("/autotest inspect"));
        pull.comment("maintainer", command.context("the comment offers no command")?);
        let passes = Beat {
            heading: "It is inspected, and passes",
            story: "The maintainer pastes the command that the comment offered. The bot edits that same comment.",
            states: ["success", "success", "pending"],
            labels: &[],
            says: &["required jobs passed"],
        };
        self.tell(pull, passes)?;

        self.hub.advance(Duration::from_secs(6 * 24 * 3600));
        let is_stale = Beat {
            heading: "The pass goes stale",
            story: "Nobody reviews it for six days, which the demo's clock skips. So old a pass no longer counts.",
            states: ["success", "pending", "pending"],
            labels: &["AT: STALE"],
            says: &["Stale"],
        };
        self.tell(pull, is_stale)?;

        pull.label("maintainer", "AT: RETEST");
        let is_retested = Beat {
            heading: "It is retested",
            story: "The maintainer adds AT: RETEST. The jobs run again, and the bot takes both labels off.",
            states: ["success", "success", "pending"],
            labels: &[],
            says: &["required jobs passed", "retest for maintainer"],
        };
        self.tell(pull, is_retested)?;

        pull.approve("maintainer");
        let is_approved = Beat {
            heading: "It is approved",
            story: "The maintainer approves this commit. With all three statuses green, it can be merged.",
            states: ["success"; 3],
            labels: &[],
            says: &["Approved by maintainer"],
        };
        self.tell(pull, is_approved)?;
        pull.merge("maintainer");
        Ok(())
    }

    fn a_flake_is_excused_and_a_bug_is_not(&mut self) -> Result<()> {
        let kernels = &self.project.kernels;
        let racy = source!("kernels/test_pool.c");
        kernels.commit("main", Commit::from([("tests/pool.c", racy)]).message("Test the thread pool"));
        let unrolled = source!("kernels/backend.c").replace(
            "for (int i = 0; i < n; i++) body(i, data);",
            "for (int i = 0; i < n - 1; i += 2) body(i, data), body(i + 1, data);",
        );
        let pull =
            kernels.propose("maintainer", Commit::from([("src/backend.c", unrolled)]).message("Unroll the loop"));
        pull.describe("Unroll the loop", "");
        let is_told_apart = Beat {
            heading: "A flake is excused, and a bug is not",
            story: "main has a flaky test, and this change skips a loop's last element. Both tests run again, on both sides.",
            states: ["success", "failure", "pending"],
            labels: &[],
            says: &["Fault: this pull request", "Excused flake", "<!-- autotester:blame flaky -->"],
        };
        self.tell(&pull, is_told_apart)?;
        let mended = racy.replace("#ifdef BACKEND_Pthread", "#if 0");
        kernels.commit("main", Commit::from([("tests/pool.c", mended)]).message("Mend the race"));
        Ok(())
    }

    fn a_batch_has_one_bad_entry(&mut self) -> Result<()> {
        let changes = [("Add a norm", "norm", "norm"), ("Add a sum", "sum", "sum"), ("Add a 1-norm", "norm1", "norm")];
        let pulls = changes.map(|(title, file, function)| {
            let code = format!("double {function}(double x) {{ return x; }}\n");
            let commit = Commit::from([(format!("src/{file}.c"), code)]).message(title);
            let pull = self.project.kernels.propose("maintainer", commit);
            pull.describe(title, "");
            pull.approve("reviewer");
            pull
        });
        self.bot.settle()?;
        pulls.iter().for_each(|pull| pull.label("maintainer", "AT: AUTOMERGE"));
        let is_left_out = Beat {
            heading: "A batch has one bad entry",
            story: "Three changes pass alone and are tested as one for automerge. The third clashes, and the other two are merged.",
            states: ["success", "failure", "success"],
            labels: &["AT: AUTOMERGE"],
            says: &["in a batch, behind", "norm", "<!-- autotester:blame change -->"],
        };
        self.tell(&pulls[2], is_left_out)?;
        ensure!(pulls[..2].iter().all(|pull| pull.merge_commit().is_some()), "the sound entries were not merged");
        Ok(())
    }

    fn a_dependency_breaks_the_link(&mut self) -> Result<()> {
        let Project { kernels, vecmath } = self.project;
        let good = vecmath.tip("main");
        let renamed = source!("vecmath/vecmath.c").replace("vm_madd", "vm_multiply_add");
        vecmath.commit("main", Commit::from([("README", "Vector mathematics.\n")]).message("Add a README"));
        let culprit = vecmath.commit("main", Commit::from([("vecmath.c", renamed)]).message("Spell out vm_madd"));
        let bad = vecmath.commit("main", Commit::from([("NEWS", "Nothing yet.\n")]).message("Add a list of news"));
        let wider = source!("kernels/backend.h").replace("THREADS 4", "THREADS 8");
        let pull = kernels.propose("maintainer", Commit::from([("src/backend.h", wider)]).message("Use eight threads"));
        pull.describe("Use eight threads", "");
        let range = format!("{}..{}", &good[..7], &bad[..7]);
        let is_innocent = Beat {
            heading: "A dependency breaks the next one",
            story: "A harmless change fails to link. Control runs blame vecmath, and find which of its commits renamed a function.",
            states: ["success", "failure", "pending"],
            labels: &[],
            says: &[
                "vm_madd",
                &range,
                "<!-- autotester:blame dependency -->",
                &format!("autotester:culprit {culprit}"),
            ],
        };
        self.tell(&pull, is_innocent)
    }
}
