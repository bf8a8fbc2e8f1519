-- What queries ask for gets columns and tables of its own.

-- 1 if it tested the unmerged code of a dependency, which `Depends-On` named.
ALTER TABLE rounds ADD COLUMN has_upstream INTEGER NOT NULL DEFAULT 0;
UPDATE rounds SET has_upstream = 1 WHERE json_array_length(plan, '$.upstream') > 0;
