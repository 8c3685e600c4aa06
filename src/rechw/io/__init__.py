"""Formats, one a file. They give and take a `table.Table`, and know nothing of features.

`reading` and `writing` pick the format. `layout` finds the header of a text file or a sheet, and
`notation` knows how people write one number or one blank.
"""
