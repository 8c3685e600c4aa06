"""Global searches, which look for the best of many local optima."""
