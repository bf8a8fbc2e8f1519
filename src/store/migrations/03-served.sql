-- The round `control`, on the target, ran for the sake of `round` or is cited by its blame.
CREATE TABLE served (
    control INTEGER NOT NULL,
    round   INTEGER NOT NULL,
    PRIMARY KEY (control, round)
) STRICT, WITHOUT ROWID;
CREATE INDEX served_by_round ON served (round);

INSERT OR IGNORE INTO served
SELECT a.round, r.id FROM rounds r CROSS JOIN json_each(r.diagnosis, '$.causes') blamed
CROSS JOIN attempts a ON a.id = blamed.value ->> '$.blame.control.attempt' WHERE a.round != r.id;

-- The executors that have had trouble. It is NULL once it is over.
CREATE TABLE executors (
    name    TEXT PRIMARY KEY,
    trouble TEXT
) STRICT;

INSERT INTO executors
SELECT executor, json_object('kind', 'loss', 'attempt', id, 'at', data ->> 'ended_at', 'note', data ->> 'note')
FROM (SELECT j.executor, a.id, a.state, a.data, max(a.ended_at)
      FROM attempts a JOIN jobs j ON j.round = a.round AND j.name = a.job
      WHERE a.state IN ('passed', 'failed', 'error') GROUP BY j.executor)
WHERE state = 'error' AND data ->> 'ended_at' IS NOT NULL;
