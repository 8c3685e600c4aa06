"""What the cells of a table mean.

`encoder.TableEncoder` is fitted once, and turns any table with the same columns into features.

- Fitting decides: `planning` reads the options, `roles` picks a kind from `kinds` for each
  column, `extra_rows` finds totals and headings, and `scaling` prepares the numbers.
- Applying only reads: `numbers`, `dates`, `categories` and `words` parse the cells, `blanks`
  settles those without a value, and `drift` compares them with the fitted ones.
- `features` runs these steps on a table in memory, and `piecewise` runs them piece by piece.
"""
