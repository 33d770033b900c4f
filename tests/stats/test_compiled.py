from numba.core import caching

from fairaudit.stats.compiled import compiled


def double(x):
    return 2 * x


def test_a_kernel_runs_with_nowhere_to_cache_it(monkeypatch):
    def read_only(self):
        raise PermissionError

    assert compiled()(double).stats.cache_path
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    kernel = compiled()(double)
    assert kernel(21) == 42
    assert kernel.stats.cache_path is None
