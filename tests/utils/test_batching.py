import pytest

from miml.utils import batching


def test_a_containers_memory_in_use_is_not_free_but_its_file_cache_is(tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "_CGROUP", tmp_path)
    (tmp_path / "memory.max").write_text("2000000000\n")
    (tmp_path / "memory.current").write_text("1900000000\n")
    (tmp_path / "memory.stat").write_text("anon 1400000000\ninactive_file 500000000\n")
    with pytest.raises(MemoryError, match=r"needs about 0\.8 GB, but 0\.6 GB is free"):
        batching.require_memory(1e8, "This", "")
