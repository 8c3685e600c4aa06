"""Tables in and out.

A file passes through three steps:

1. `reading` picks the format's reader and gives a `table.Table` of untouched cells. For text and
   sheets, `layout` finds the header; `numbers` later reads cells as people write them.
2. `features` makes the matrix to cluster: `roles` picks the columns, `extra_rows` leaves out
   totals and the like, and `blanks` settles the cells without a number.
3. `writing` puts the table back with each row's cluster.
"""
