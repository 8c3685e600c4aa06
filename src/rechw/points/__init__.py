"""Where the rows live and how distances to them are got."""
