"""The public faces of the search: a plain function and scikit-learn estimators."""
