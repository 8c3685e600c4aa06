"""What rechw raises and warns about."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class NotNumericError(InputError, TypeError):
    """The data holds something other than numbers."""


class SafePathWarning(RuntimeWarning):
    """The installed Numba is not as expected, so kernels compile in a slower way."""


class FewDistinctRowsWarning(UserWarning):
    """There are fewer distinct rows than clusters, so some clusters stay empty."""

    @classmethod
    def about(cls, n_distinct: int, k: int) -> "FewDistinctRowsWarning":
        counts = f"Only {n_distinct} distinct rows for {k} clusters"
        return cls(f"{counts}; the other clusters stay empty")
