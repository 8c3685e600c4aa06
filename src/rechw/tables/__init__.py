"""What the cells of a table mean.

`encoder.TableEncoder` is fitted once, and turns any table with the same columns into features.

- Fitting decides: `roles` picks a kind from `columns` for each measurement, and `extra_rows`
  finds totals and headings. `marks` finds the decimal mark where none is known.
- Applying only reads: `numbers` parses the cells, and `blanks` settles those without a number.
- `features` runs these steps on a table in memory, and `folders` runs them piece by piece.
"""
