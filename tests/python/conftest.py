import pytest

import sureshot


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
