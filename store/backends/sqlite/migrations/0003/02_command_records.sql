-- The shell commands of one call, from its end until a hook claims them.
CREATE TABLE command_records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    call TEXT NOT NULL,     -- a key that both sides derive from the call
    variant TEXT NOT NULL,  -- tells apart calls that have the same key
    time REAL NOT NULL,
    commands TEXT NOT NULL  -- a JSON list, with secrets masked
);
