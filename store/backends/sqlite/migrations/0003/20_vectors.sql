-- What search by meaning compares: a row for each text, and for each server's tools.
CREATE TABLE vectors (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,      -- a hash of what was embedded
    version TEXT NOT NULL,  -- the release and the model that made it
    payload INTEGER REFERENCES payloads ON DELETE CASCADE, -- NULL for tools
    made REAL NOT NULL,
    data BLOB NOT NULL,     -- empty for a text that is not searched by meaning
    PRIMARY KEY (owner, key)
);
CREATE INDEX vectors_by_payload ON vectors (payload);
