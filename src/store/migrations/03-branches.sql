
-- A tested branch's latest first parents as they were last fetched: a JSON list, newest first, which is read whole.
CREATE TABLE branch_commits (
    repo      INTEGER NOT NULL,
    branch    TEXT NOT NULL,
    listed_at INTEGER NOT NULL,
    tip       TEXT NOT NULL,
    commits   TEXT NOT NULL,
    PRIMARY KEY (repo, branch)
) STRICT;
CREATE INDEX rounds_by_commit ON rounds (repo, plan ->> 'head', purpose)
    WHERE purpose IN ('control', 'merged', 'schedule');
CREATE INDEX pulls_by_merge ON pulls (repo, snapshot ->> '$.pull.state.commit') WHERE NOT is_open;

-- Machine time is summed as it ends, by the day and for all time, so that reading it costs the same for any history.
CREATE TABLE machine_days (
    repo     INTEGER NOT NULL,
    -- In UTC, since 1970.
    day      INTEGER NOT NULL,
    job      TEXT NOT NULL,
    executor TEXT NOT NULL,
    -- What it was spent on, or what saved it.
    kind     TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    runs     INTEGER NOT NULL,
    millis   INTEGER NOT NULL,
    PRIMARY KEY (repo, day, job, executor, kind, outcome)
) STRICT, WITHOUT ROWID;

CREATE TABLE machine_totals (
    repo     INTEGER NOT NULL,
    job      TEXT NOT NULL,
    executor TEXT NOT NULL,
    kind     TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    runs     INTEGER NOT NULL,
    millis   INTEGER NOT NULL,
    PRIMARY KEY (repo, job, executor, kind, outcome)
) STRICT, WITHOUT ROWID;

-- What each ended attempt took, from when it left its executor's queue.
CREATE VIEW spent_time AS
SELECT a.id AS attempt, r.repo, a.ended_at / 86400000 AS day, a.job, j.executor,
       CASE WHEN a.is_sample THEN 'rerun'
            WHEN r.plan ->> 'trigger' = 'search' THEN 'bisection'
            WHEN r.plan -> '$.subject.batch' IS NOT NULL THEN 'batch'
            WHEN r.plan -> '$.subject.group' IS NOT NULL THEN 'merge_group'
            WHEN r.purpose = 'command' THEN 'pull_request'
            ELSE r.purpose END AS kind,
       CASE a.state WHEN 'error' THEN 'lost' WHEN 'cancelled' THEN 'cancelled' ELSE 'result' END AS outcome,
       max(0, a.ended_at - a.started_at) AS millis
FROM attempts a CROSS JOIN rounds r ON r.id = a.round CROSS JOIN jobs j ON j.round = a.round AND j.name = a.job
WHERE r.repo IS NOT NULL AND a.ended_at - a.started_at IS NOT NULL
AND a.state IN ('passed', 'failed', 'error', 'cancelled');

-- What the passes took that an ended round had from other rounds. One that was cancelled might not have run them.
CREATE VIEW kept_time AS
SELECT r.id AS round, r.repo, r.ended_at / 86400000 AS day, j.name AS job, j.executor,
       iif(j.card ->> 'reads' = 'nothing', 'shared_job', 'kept_pass') AS kind, 'result' AS outcome,
       max(0, a.ended_at - a.started_at) AS millis
FROM rounds r CROSS JOIN jobs j ON j.round = r.id CROSS JOIN attempts a ON a.id =
    (SELECT max(id) FROM attempts INDEXED BY attempts_by_round WHERE round = j.kept_from AND job = j.name AND NOT is_sample)
WHERE r.repo IS NOT NULL AND r.ended_at IS NOT NULL AND r.cancelled IS NULL AND j.kept_from IS NOT NULL
AND a.state = 'passed' AND a.ended_at - a.started_at IS NOT NULL;

INSERT INTO machine_days
SELECT repo, day, job, executor, kind, outcome, count(*), sum(millis)
FROM (SELECT * FROM spent_time UNION ALL SELECT * FROM kept_time) GROUP BY repo, day, job, executor, kind, outcome;

INSERT INTO machine_totals
SELECT repo, job, executor, kind, outcome, sum(runs), sum(millis)
FROM machine_days GROUP BY repo, job, executor, kind, outcome;
