CREATE TABLE indexed_folders (
    key BYTEA PRIMARY KEY,
    owner TEXT NOT NULL,
    host TEXT NOT NULL,
    label TEXT NOT NULL,
    state TEXT NOT NULL
);
