-- Every case's result is stored, and an attempt may run in the workspace of another.

-- The attempt that built the workspace, for one that built none itself.
ALTER TABLE attempts ADD COLUMN workspace INTEGER;
-- 1 if it only gathers evidence about a failure, and is no result of its job.
ALTER TABLE attempts ADD COLUMN is_sample INTEGER NOT NULL DEFAULT 0;
CREATE INDEX attempts_by_workspace ON attempts (workspace) WHERE workspace IS NOT NULL;

-- The tree that a pull request's round tested, by which it is found when the target comes to have that tree.
ALTER TABLE rounds ADD COLUMN tree TEXT;
CREATE INDEX rounds_by_tree ON rounds (tree) WHERE tree IS NOT NULL;

-- The rounds that tested a commit of the target: its own, and those of pull requests that landed as tested.
CREATE TABLE baselines (
    round    INTEGER PRIMARY KEY REFERENCES rounds,
    repo     INTEGER NOT NULL,
    target   TEXT NOT NULL,
    sha      TEXT NOT NULL,
    known_at INTEGER NOT NULL
) STRICT;
CREATE INDEX baselines_by_time ON baselines (repo, target, known_at);

CREATE TEMP TABLE old_failures AS
SELECT c.attempt, c.test, t.name FROM case_results c JOIN tests t ON t.id = c.test;
CREATE INDEX temp.old_failures_by_attempt ON old_failures (attempt, test);
DROP TABLE case_results;
DROP TABLE tests;

-- Each name is stored once, so that a result takes a few bytes however long its name is.
CREATE TABLE tests (
    id         INTEGER PRIMARY KEY,
    -- The CTest test that it is inside, or 0.
    program    INTEGER NOT NULL,
    name       TEXT NOT NULL,
    is_program INTEGER NOT NULL,
    UNIQUE (program, name, is_program)
) STRICT;

-- A job whose cases have a history.
CREATE TABLE histories (
    id   INTEGER PRIMARY KEY,
    repo INTEGER NOT NULL,
    job  TEXT NOT NULL,
    UNIQUE (repo, job)
) STRICT;

-- An attempt whose cases are stored. A rerun has the side and inputs of its workspace.
CREATE TABLE test_runs (
    attempt     INTEGER PRIMARY KEY REFERENCES attempts,
    -- NULL if it is no part of any history.
    history     INTEGER REFERENCES histories,
    target      TEXT NOT NULL,
    -- NULL for the target's own code.
    pull        INTEGER,
    inputs      TEXT NOT NULL,
    ended_at    INTEGER NOT NULL,
    -- 1 if only some cases were to run, so that a CTest test's pass says nothing of the others.
    is_filtered INTEGER NOT NULL,
    -- A digest of which cases ran and which were skipped. NULL for a sample, and where some are not stored.
    suite       TEXT
) STRICT;
CREATE INDEX test_runs_by_time ON test_runs (history, ended_at);
CREATE INDEX test_runs_by_side ON test_runs (history, pull IS NULL, ended_at);
CREATE INDEX test_runs_by_inputs ON test_runs (history, inputs);

-- A case's history is read through its job's `test_runs`. An index by test would double the size, and every attempt
-- would write a page of it for each of its cases.
CREATE TABLE case_results (
    attempt   INTEGER NOT NULL REFERENCES test_runs,
    test      INTEGER NOT NULL,
    -- 0 passed, 1 failed, 2 skipped, 3 passed without listing its inner cases, 4 failed by its inner cases.
    outcome   INTEGER NOT NULL,
    millis    INTEGER,
    -- 1 if the attempt is a sample that ran for this case's sake.
    is_rerun  INTEGER NOT NULL,
    signature TEXT,
    PRIMARY KEY (attempt, test)
) STRICT, WITHOUT ROWID;
CREATE INDEX case_failures ON case_results (test, attempt) WHERE outcome = 1;

-- The sums of a case's results in one job, so that a list of cases costs the same however long their history is.
CREATE TABLE case_totals (
    history         INTEGER NOT NULL REFERENCES histories,
    test            INTEGER NOT NULL,
    results         INTEGER NOT NULL,
    -- An inner case also has the `unlisted_passes` of its CTest test, less those in which it was listed after all.
    passes          INTEGER NOT NULL,
    unlisted_passes INTEGER NOT NULL,
    failures        INTEGER NOT NULL,
    reruns          INTEGER NOT NULL,
    -- How many passes have a duration, and their sum.
    timed           INTEGER NOT NULL,
    millis          INTEGER NOT NULL,
    -- For a case that has failed and passed on the same inputs: the attempt at which `flake` was last worked out.
    judged_at       INTEGER,
    flake           TEXT,
    PRIMARY KEY (history, test)
) STRICT, WITHOUT ROWID;
CREATE INDEX case_totals_worst_first ON case_totals (flake IS NULL, failures DESC);

-- The rest carries over what format 2 knew. It stored only failures, and took a case to have passed in each of its
-- job's latest hundred runs that came to its end without failing it. A run that skipped more cases than
-- one which failed it on the same inputs may have skipped that case, and so shows no pass.

INSERT INTO tests SELECT DISTINCT test, 0, name, 0 FROM old_failures;

INSERT INTO histories (repo, job)
SELECT DISTINCT r.repo, a.job FROM old_failures f JOIN attempts a ON a.id = f.attempt JOIN rounds r ON r.id = a.round
WHERE r.repo IS NOT NULL;

INSERT INTO test_runs
SELECT attempt, history, target, pull, inputs, ended_at, 0, NULL FROM (
    SELECT a.id AS attempt, iif(r.purpose = 'command', NULL, h.id) AS history, r.target, j.inputs, a.ended_at,
           iif(r.purpose IN ('pull_request', 'command'), r.pull, NULL) AS pull,
           a.came_to_its_end AND (NOT r.is_pruned OR r.purpose != 'pull_request') AS shows_passes,
           row_number() OVER (PARTITION BY h.id ORDER BY a.id DESC) AS age
    FROM histories h JOIN attempts a ON a.job = h.job JOIN rounds r ON r.id = a.round AND r.repo = h.repo
    JOIN jobs j ON j.round = a.round AND j.name = a.job
    WHERE a.state IN ('passed', 'failed') AND a.ended_at IS NOT NULL)
WHERE shows_passes AND age <= 100 OR attempt IN (SELECT attempt FROM old_failures);

INSERT OR IGNORE INTO case_results
SELECT x.attempt, t.id, 1, NULL, 0, failed.value ->> 'signature'
FROM test_runs x CROSS JOIN reports p ON p.attempt = x.attempt CROSS JOIN json_each(p.data, '$.failed_cases') failed
CROSS JOIN tests t ON t.program = 0 AND t.name = failed.value ->> 'name';

INSERT OR IGNORE INTO case_results
SELECT x.attempt, failed.test, 0, NULL, 0, NULL
FROM (SELECT DISTINCT history, test FROM old_failures JOIN test_runs USING (attempt)) failed
CROSS JOIN test_runs x ON x.attempt IN
    (SELECT attempt FROM test_runs WHERE history = failed.history ORDER BY ended_at DESC LIMIT 100)
CROSS JOIN attempts a ON a.id = x.attempt
WHERE a.came_to_its_end AND NOT EXISTS (
    SELECT 1 FROM test_runs y INDEXED BY test_runs_by_inputs CROSS JOIN old_failures f ON f.attempt = y.attempt
    CROSS JOIN reports its ON its.attempt = y.attempt CROSS JOIN reports own ON own.attempt = x.attempt
    WHERE y.history = x.history AND y.inputs = x.inputs AND f.test = failed.test
    AND own.data ->> '$.totals.skipped' > its.data ->> '$.totals.skipped');

INSERT INTO case_totals
SELECT history, test, count(*), sum(outcome = 0), 0, sum(outcome = 1), 0, 0, 0, iif(max(is_unsteady), 0, NULL),
       iif(max(is_unsteady), json_object(
           'failures', sum(is_unsteady),
           'runs', sum(is_unsteady OR outcome = 0),
           'last_failure', max(attempt * is_unsteady)), NULL)
FROM (SELECT *, outcome = 1 AND min(outcome) OVER (PARTITION BY history, test, inputs) = 0 AS is_unsteady
      FROM case_results JOIN test_runs USING (attempt) WHERE history IS NOT NULL)
GROUP BY history, test;

DROP TABLE old_failures;
ALTER TABLE attempts DROP COLUMN came_to_its_end;

-- The groups of GitHub's merge queue.
CREATE TABLE merge_groups (
    repo INTEGER NOT NULL,
    sha TEXT NOT NULL,
    -- The last of its members; null while they are not known.
    pull INTEGER,
    is_gone INTEGER NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (repo, sha)
);
CREATE INDEX merge_groups_by_pull ON merge_groups (repo, pull);
CREATE INDEX merge_groups_live ON merge_groups (repo) WHERE NOT is_gone;
CREATE INDEX rounds_of_groups ON rounds (repo, plan ->> 'head') WHERE plan -> '$.subject.group' IS NOT NULL;

-- For the list of all rounds, and for those of the last days.
CREATE INDEX rounds_by_repo ON rounds (repo);
CREATE INDEX rounds_by_end ON rounds (repo, ended_at);

-- A list of disabled tests may be one that a job generates.
ALTER TABLE disabled_tests RENAME TO old_disabled_tests;
CREATE TABLE disabled_tests (
    repo       INTEGER NOT NULL,
    path       TEXT NOT NULL,
    -- The job that generates the list; empty for one that is committed.
    job        TEXT NOT NULL,
    name       TEXT NOT NULL,
    reason     TEXT,
    first_seen INTEGER NOT NULL,
    -- The branch's commit at which it was last seen, and the pull request that was merged into that, if one was.
    tip        TEXT,
    pull       INTEGER,
    PRIMARY KEY (repo, path, job, name)
) STRICT;
INSERT INTO disabled_tests SELECT repo, path, '', name, reason, first_seen, NULL, NULL FROM old_disabled_tests;
DROP TABLE old_disabled_tests;
