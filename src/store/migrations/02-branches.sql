
-- A branch owns its merge queue, its controls and its schedules. A pull request only asks.

CREATE TABLE branches (
    repo   INTEGER NOT NULL,
    name   TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repo, name)
) STRICT;
INSERT INTO branches
    SELECT repo, branch, json_object('all_served_at', strftime('%Y-%m-%dT%H:%M:%SZ', served_at / 1000, 'unixepoch'))
    FROM schedules;
DROP TABLE schedules;

CREATE TABLE asks (
    repo   INTEGER NOT NULL,
    pull   INTEGER NOT NULL,
    branch TEXT NOT NULL,
    data   TEXT NOT NULL,
    PRIMARY KEY (repo, pull)
) STRICT;
CREATE INDEX asks_by_branch ON asks (repo, branch, pull);

-- The merge queues keep their order. Each member says how ready it is at its first reconcile.
INSERT INTO branches
    SELECT repo, target, json_object('order', json_group_array(number ORDER BY queued_at, number))
    FROM pulls WHERE queued_at IS NOT NULL GROUP BY repo, target
    ON CONFLICT DO UPDATE SET record = json_patch(record, excluded.record);
INSERT INTO asks
    SELECT repo, number, target, json_object('controls', json_array(), 'recheck', NULL, 'queue', json_object(
        'joined_at', record ->> '$.queued_at',
        'bid', json_object('head', head, 'label', 0, 'approvals', 0),
        'readiness', 'preparing'))
    FROM pulls WHERE queued_at IS NOT NULL;
DROP INDEX pulls_in_queue;
ALTER TABLE pulls DROP COLUMN queued_at;

-- Whoever waited for a control is reconciled at the next start, and asks for it.
UPDATE pulls SET unpublished = 1
    WHERE EXISTS (SELECT 1 FROM interests i WHERE i.repo = pulls.repo AND i.subject ->> '$.pull' = pulls.number);
DROP TABLE interests;

-- The digest of the target's job file that a green pull request was last compared with.
ALTER TABLE pulls ADD COLUMN watched_job_file TEXT;

-- The rounds whose jobs have no identity of today's kind yet. The bot gives them one when it starts.
CREATE TABLE unidentified_rounds (
    round INTEGER PRIMARY KEY
) STRICT;
INSERT INTO unidentified_rounds SELECT id FROM rounds;
UPDATE jobs SET card = json_set(card, '$.recipe', '');
