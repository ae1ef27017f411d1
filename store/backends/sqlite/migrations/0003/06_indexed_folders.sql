-- Folders whose new files are indexed before a search.
CREATE TABLE indexed_folders (
    key BLOB PRIMARY KEY, -- a digest of the label and the path
    owner TEXT NOT NULL,
    host TEXT NOT NULL,
    label TEXT NOT NULL,  -- masked; its files' labels begin with it and a colon
    state TEXT NOT NULL   -- JSON: its path, how files are chosen, and what was there last time
);
