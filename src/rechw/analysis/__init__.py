"""What clusters mean to a reader: their traits, their names and how stable they are."""
