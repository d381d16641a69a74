import pytest

import sureshot
from sureshot import _child

pytest.register_assert_rewrite("helpers")


@pytest.fixture(params=["host", "cuda:sm_80"])
def build(request, tmp_path):
    """Compiles a model for this CPU, or for a GPU that is emulated, and loads it."""

    def compile_and_load(model, **options):
        try:
            sureshot.compile(model, target=request.param, **options).save(tmp_path / "model.sshot")
        except sureshot.Error as error:
            if "needs NVRTC" not in str(error):
                raise
            pytest.skip("the CUDA toolkit is not installed")
        return sureshot.load(tmp_path / "model.sshot", emulate=request.param != "host")

    return compile_and_load


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache for sessions, in place of the user's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home/sureshot/artifacts"


@pytest.fixture
def compiles(monkeypatch):
    """Those that succeed."""
    done, compile = [], _child.compile
    monkeypatch.setattr(_child, "compile", lambda *args: (compile(*args), done.append(args))[0])
    return done
