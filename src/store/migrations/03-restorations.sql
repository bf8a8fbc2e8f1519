-- Who last restored each device or node on the dashboard.
CREATE TABLE restorations (
    unit  TEXT    NOT NULL PRIMARY KEY,
    login TEXT    NOT NULL,
    at    INTEGER NOT NULL
) STRICT;
