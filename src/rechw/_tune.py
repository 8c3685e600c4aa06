class _T(dict):
    def __call__(self, name, default):
        return self.get(name, default)


T = _T()
