"""Web pages, as HTML or as accessibility snapshots."""
