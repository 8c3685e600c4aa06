"""Loops that shrink N: summing rows by label, finding equal rows and cutting space into cells."""

import numpy as np

from rechw._numba import kernel
from rechw.result import Array


@kernel
def sum_by_label(rows: Array, weights: Array, labels: Array, origins: Array, sums: Array) -> None:
    for row in range(len(rows)):
        label, weight = labels[row], weights[row]
        for column in range(rows.shape[1]):
            sums[label, column] += weight * (rows[row, column] - origins[label, column])


@kernel
def group_equal_rows(
    values: Array, columns: Array, starts: Array, table: Array, groups: Array, firsts: Array
) -> int:
    """Number the distinct rows in order of appearance, and return how many there are.

    Rows are runs of `values`, as in CSR; `columns` is empty for dense ones. `table` is a hash table
    of -1s whose size is a power of two above the number of rows.
    """
    n_groups, mask = 0, len(table) - 1
    for row in range(len(groups)):
        start, length = starts[row], starts[row + 1] - starts[row]
        code = np.uint64(0)
        for entry in range(start, start + length):
            value = np.float64(values[entry])
            bits = value.view(np.uint64) if value != 0 else np.uint64(0)  # -0.0 equals 0.0.
            if len(columns):
                bits += np.uint64(columns[entry])
            code = (code ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(29)
        slot = np.int64(code >> np.uint64(16)) & mask
        while table[slot] >= 0:
            other = firsts[table[slot]]
            same = starts[other + 1] - starts[other] == length
            offset = 0
            while same and offset < length:
                mine, theirs = start + offset, starts[other] + offset
                same = values[mine] == values[theirs]
                same = same and (len(columns) == 0 or columns[mine] == columns[theirs])
                offset += 1
            if same:
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], firsts[n_groups] = n_groups, row
            n_groups += 1
        groups[row] = table[slot]
    return n_groups


@kernel
def cut_cells(
    rows: Array,
    weights: Array,
    cells: Array,
    axes: Array,
    twins: Array,
    pivots: Array,
    is_new: Array,
    moments: Array,
) -> None:
    """Cut each cell that is not its own twin at its pivot, and take the moments of the halves.

    Rows above the pivot on the cell's axis go to the twin. `moments[cell]` gains the mass, then the
    first and the second moment of each column. Taken about the pivot, they do not cancel.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        cell = cells[row]
        above = rows[row, axes[cell]] > pivots[cell, axes[cell]]
        cells[row] = twins[cell] if above else cell
    for row in range(len(rows)):
        cell = cells[row]
        if is_new[cell]:
            moments[cell, 0] += weights[row]
            for column in range(width):
                offset = rows[row, column] - pivots[cell, column]
                moments[cell, 1 + column] += weights[row] * offset
                moments[cell, 1 + width + column] += weights[row] * offset * offset
