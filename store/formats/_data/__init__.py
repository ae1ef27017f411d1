"""What the data formats share.

A nested format (JSON, YAML, XML) reads its text into `nodes`, and `nested` finds the rows in
them. A flat one (CSV, text tables) splits its text into cells, and `grid` types them. Both end
in a `table`, which gets its `titles` and its `outline` from a `profile` of the columns.
"""
