"""The commands, one module for each job. `gateway/cli/app.py` lists which is where."""
