-- Format 2, the first that PostgreSQL holds. SQLite's migrations explain the columns, and a test
-- holds the two alike. Format 1's empty table `listings` is left out.

CREATE TABLE payloads (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sha256 BYTEA NOT NULL UNIQUE,
    size BIGINT NOT NULL,
    stored BIGINT NOT NULL,
    codec TEXT NOT NULL,
    data BYTEA NOT NULL
);
ALTER TABLE payloads ALTER data SET STORAGE EXTERNAL; -- It is compressed already.

CREATE TABLE sources (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    handle TEXT NOT NULL UNIQUE,
    payload BIGINT NOT NULL REFERENCES payloads,
    tool TEXT NOT NULL,
    label TEXT NOT NULL,
    session TEXT NOT NULL,
    arguments TEXT NOT NULL,
    created FLOAT8 NOT NULL,
    used FLOAT8 NOT NULL,
    owner TEXT NOT NULL,
    host TEXT NOT NULL
);
CREATE INDEX ON sources (payload);
CREATE INDEX ON sources USING hash (label); -- A B-tree would refuse a long one.
CREATE INDEX ON sources (owner, id);
CREATE INDEX ON sources (session, tool);
CREATE INDEX ON sources (used);

CREATE TABLE indexed (
    key BYTEA PRIMARY KEY,
    source BIGINT NOT NULL UNIQUE REFERENCES sources ON DELETE CASCADE,
    path BYTEA,
    stamp TEXT
);

CREATE TABLE directory (
    stretch BIGINT PRIMARY KEY,
    payload BIGINT NOT NULL REFERENCES payloads ON DELETE CASCADE,
    owner TEXT NOT NULL,
    words TSVECTOR NOT NULL
);
CREATE INDEX ON directory (payload);
CREATE INDEX ON directory USING gin (words);

CREATE TABLE directory_queue (payload BIGINT PRIMARY KEY REFERENCES payloads ON DELETE CASCADE);
CREATE FUNCTION queue_payload() RETURNS TRIGGER LANGUAGE plpgsql AS
    'BEGIN INSERT INTO directory_queue VALUES (new.id); RETURN NULL; END';
CREATE TRIGGER queue_payload AFTER INSERT ON payloads FOR EACH ROW EXECUTE FUNCTION queue_payload();

CREATE TABLE leases (
    holder TEXT NOT NULL,
    lapses TIMESTAMPTZ NOT NULL,
    session TEXT NOT NULL,
    began FLOAT8 NOT NULL
);

CREATE TABLE calls (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time FLOAT8 NOT NULL,
    session TEXT NOT NULL,
    client TEXT NOT NULL,
    tool TEXT NOT NULL,
    upstream TEXT NOT NULL,
    called TEXT NOT NULL,
    error INTEGER NOT NULL,
    scripted INTEGER NOT NULL,
    seconds FLOAT8 NOT NULL,
    cap BIGINT,
    raw_bytes BIGINT NOT NULL,
    delivered_bytes BIGINT NOT NULL,
    retrieved_bytes BIGINT NOT NULL,
    argument_bytes BIGINT NOT NULL,
    stored_bytes BIGINT NOT NULL,
    raw_tokens BIGINT NOT NULL,
    reply_tokens BIGINT NOT NULL,
    argument_tokens BIGINT NOT NULL,
    exact INTEGER NOT NULL DEFAULT 0,
    context_tokens BIGINT,
    later_turns BIGINT,
    carried_in TEXT,
    owner TEXT NOT NULL,
    host TEXT NOT NULL,
    failure TEXT NOT NULL DEFAULT '',
    stored_handles TEXT NOT NULL DEFAULT '',
    read_handles TEXT NOT NULL DEFAULT ''
);
CREATE INDEX ON calls (time);
CREATE INDEX ON calls (owner, time);
CREATE INDEX calls_carried ON calls (carried_in) WHERE carried_in IS NOT NULL;

CREATE TABLE conversations (
    owner TEXT NOT NULL,
    session TEXT NOT NULL,
    client TEXT NOT NULL,
    time FLOAT8 NOT NULL,
    turns BIGINT NOT NULL,
    PRIMARY KEY (owner, session)
);

CREATE TABLE replies (
    call BIGINT PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
    time FLOAT8 NOT NULL,
    handle TEXT,
    size BIGINT NOT NULL,
    arguments TEXT NOT NULL,
    doubts TEXT NOT NULL,
    reply BYTEA
);
CREATE INDEX ON replies (time);

CREATE TABLE tool_lists (
    owner TEXT NOT NULL,
    session TEXT NOT NULL,
    upstream TEXT NOT NULL,
    time FLOAT8 NOT NULL,
    client TEXT NOT NULL,
    original_bytes BIGINT NOT NULL,
    listed_bytes BIGINT NOT NULL,
    problem TEXT,
    PRIMARY KEY (owner, session, upstream)
);

CREATE TABLE hook_sessions (
    id TEXT NOT NULL,
    client TEXT NOT NULL,
    seen FLOAT8 NOT NULL,
    ended INTEGER NOT NULL DEFAULT 0,
    owed TEXT,
    calling TEXT,
    calling_since FLOAT8,
    transcript_read BIGINT NOT NULL DEFAULT 0,
    owner TEXT NOT NULL,
    PRIMARY KEY (id, owner)
);

-- A key may be too long for an index. An owner's transactions take turns, which keeps it unique.
CREATE TABLE events (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    text TEXT NOT NULL,
    settled INTEGER NOT NULL,
    time FLOAT8 NOT NULL,
    repeats BIGINT NOT NULL,
    owner TEXT NOT NULL
);
CREATE INDEX ON events (session, kind);

CREATE TABLE pins (
    upstream TEXT NOT NULL,
    tool TEXT NOT NULL,
    checksum TEXT NOT NULL,
    definition TEXT NOT NULL,
    seen FLOAT8 NOT NULL,
    approved FLOAT8,
    PRIMARY KEY (upstream, tool, checksum)
);

CREATE TABLE upstream_states (
    owner TEXT NOT NULL,
    upstream TEXT NOT NULL,
    time FLOAT8 NOT NULL,
    state TEXT NOT NULL,
    tools BIGINT NOT NULL,
    problem TEXT,
    PRIMARY KEY (owner, upstream)
);

CREATE TABLE upstream_orders (
    upstream TEXT NOT NULL,
    action TEXT NOT NULL,
    time FLOAT8 NOT NULL,
    PRIMARY KEY (upstream, action)
);

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    roles TEXT NOT NULL,
    token TEXT UNIQUE,
    created FLOAT8 NOT NULL,
    revoked FLOAT8
);

CREATE TABLE secrets (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed TEXT NOT NULL,
    expires FLOAT8,
    PRIMARY KEY (owner, name)
);
