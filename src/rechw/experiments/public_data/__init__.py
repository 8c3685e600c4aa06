"""The public data sets of the race and of the Rec-HW paper: where they are, and how to get them."""
