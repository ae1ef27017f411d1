-- Format 2 kept this table for a gateway of format 1 that was still running, which may have used it.
INSERT OR IGNORE INTO tool_lists SELECT '', * FROM listings;
DROP TABLE listings;
