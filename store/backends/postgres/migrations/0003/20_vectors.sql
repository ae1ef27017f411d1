CREATE TABLE vectors (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    version TEXT NOT NULL,
    payload BIGINT REFERENCES payloads ON DELETE CASCADE,
    made FLOAT8 NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX vectors_by_payload ON vectors (payload);
