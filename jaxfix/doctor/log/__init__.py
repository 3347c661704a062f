"""Explain a pasted error or a job log. `reading` parses it, and `explain` reasons from what was found."""
