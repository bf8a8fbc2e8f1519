-- What queries ask for gets columns and tables of its own, and the bulky part of an attempt is stored apart.

-- 1 if it tested the unmerged code of a dependency, which `Depends-On` named.
ALTER TABLE rounds ADD COLUMN has_upstream INTEGER NOT NULL DEFAULT 0;
-- 1 once retention has dropped the details of its attempts.
ALTER TABLE rounds ADD COLUMN is_pruned INTEGER NOT NULL DEFAULT 0;
CREATE INDEX rounds_to_prune ON rounds (ended_at) WHERE NOT is_pruned;

ALTER TABLE jobs ADD COLUMN executor TEXT NOT NULL DEFAULT '';

ALTER TABLE attempts ADD COLUMN started_at INTEGER;
-- Where it ran, and with what. The modules and the fingerprint are JSON lists, which are read whole.
ALTER TABLE attempts ADD COLUMN host TEXT;
ALTER TABLE attempts ADD COLUMN modules TEXT NOT NULL DEFAULT '[]';
ALTER TABLE attempts ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '[]';
-- 1 if its tests ran to their end, and `case_results` has every case that failed.
ALTER TABLE attempts ADD COLUMN came_to_its_end INTEGER NOT NULL DEFAULT 0;

-- What an attempt showed, but for its environment. An attempt that showed nothing has no row.
CREATE TABLE reports (
    attempt INTEGER PRIMARY KEY REFERENCES attempts,
    data    TEXT NOT NULL
) STRICT;

CREATE TABLE attempt_causes (
    attempt   INTEGER NOT NULL REFERENCES attempts,
    signature TEXT NOT NULL,
    kind      TEXT NOT NULL,
    PRIMARY KEY (attempt, signature)
) STRICT, WITHOUT ROWID;

-- Each name is stored once, so that a result takes a few bytes however long its name is.
CREATE TABLE tests (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;

-- The attempt leads to a result's job and inputs. Only failed cases are stored, and without their durations.
CREATE TABLE case_results (
    attempt INTEGER NOT NULL REFERENCES attempts,
    test    INTEGER NOT NULL REFERENCES tests,
    status  TEXT NOT NULL,
    millis  INTEGER,
    PRIMARY KEY (attempt, test)
) STRICT, WITHOUT ROWID;
CREATE INDEX case_results_by_test ON case_results (test);

-- The rest fills all this from the JSON of format 1.

UPDATE rounds SET has_upstream = 1 WHERE json_array_length(plan, '$.upstream') > 0;

UPDATE jobs SET executor = card ->> 'executor';

INSERT INTO reports
SELECT id, json_remove(data -> 'report', '$.environment') FROM attempts
WHERE EXISTS (SELECT 1 FROM json_each(data, '$.report') part WHERE part.key != 'environment' AND part.value != '[]');

INSERT OR IGNORE INTO attempt_causes
SELECT attempt, cause.value ->> 'signature', cause.value ->> 'kind' FROM reports, json_each(data, '$.causes') cause;

INSERT OR IGNORE INTO tests (name)
SELECT failed.value ->> 'name' FROM reports, json_each(data, '$.failed_cases') failed;

INSERT OR IGNORE INTO case_results (attempt, test, status)
SELECT attempt, tests.id, failed.value ->> 'status'
FROM reports CROSS JOIN json_each(data, '$.failed_cases') failed CROSS JOIN tests ON tests.name = failed.value ->> 'name';

UPDATE attempts SET
    started_at = round(unixepoch(data ->> 'started_at', 'subsec') * 1000),
    host = data ->> '$.report.environment.host',
    modules = data -> '$.report.environment.modules',
    fingerprint = data -> '$.report.environment.fingerprint',
    came_to_its_end = coalesce(
        data ->> '$.report.totals.failed' = json_array_length(data, '$.report.failed_cases')
        AND (data ->> '$.report.failed_step' IS NULL OR json_array_length(data, '$.report.failed_cases') > 0),
        0),
    data = json_remove(data, '$.id', '$.round', '$.state', '$.kept_bytes', '$.report');
