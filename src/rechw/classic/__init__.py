"""The methods of the papers, as published: for the SSE only, and with no new options."""
