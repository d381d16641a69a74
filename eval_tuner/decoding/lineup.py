"""The engines that take part, and our artifacts."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from eval_tuner.decoding import catalog, whisper
from eval_tuner.decoding.engines import Engine, GenAi, LlamaCpp, Sureshot
from eval_tuner.decoding.environments import use_genai, use_llama_cpp
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.compiling import compile_seconds
from sureshot._cache import Cache
from sureshot.tuner._kernel import describe_target

ENGINES = ("sureshot", "genai", "llama.cpp")
STATE = "--state=present.*=past_key_values.*"
LAST_ROW = "--last-row=logits"


def genai(folder: Path) -> Engine:
    use_genai()
    return Engine("onnxruntime-genai", "onnxruntime_genai", partial(GenAi, folder), gives_all_rows=True)


def llama_cpp(model: str) -> list[Engine]:
    """At its defaults, and then in the two ways of which one is its fastest."""
    use_llama_cpp()
    usual, pure = (catalog.gguf(model, is_pure) for is_pure in (False, True))
    loads = {
        "llama.cpp": partial(LlamaCpp, usual),
        "llama.cpp, pure, flash attention": partial(LlamaCpp, pure, flash_attention=True),
        "llama.cpp, pure, without": partial(LlamaCpp, pure, flash_attention=False),
    }
    return [Engine(name, "llama_cpp", load) for name, load in loads.items()]


class Lineup:
    """Artifacts stay in the folder, for as long as the compiler's build and the model are the same."""

    def __init__(self, folder: Path, engines: Sequence[str], precisions: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._cache, self._engines, self._precisions = Cache(folder), engines, precisions

    def compiled(self, model: Path, *flags: str) -> Path:
        key = [str(model), model.stat().st_mtime_ns, flags, describe_target("host")]
        if not (artifact := self._cache.path_of(key, ".sshot")).exists():
            name = f"{model.parent.name}/{model.name}"
            seconds = compile_seconds(Workload(name, model), artifact, flags)
            print(f"Compiled {name} {' '.join(flags)} in {seconds:.1f} s", file=sys.stderr)
        return artifact

    def trim(self) -> None:
        self._cache.trim()

    def artifact(self, folder: Path, precision: str = "fp32", all_rows: bool = False) -> Path:
        flags = [STATE, f"--precision={precision}", *([] if all_rows else [LAST_ROW])]
        return self.compiled(folder / "model.onnx", *flags)

    def ours(self, folder: Path, precision: str = "fp32", all_rows: bool = False) -> Engine:
        name = "Sureshot" + f", {precision}" * (precision != "fp32") + ", all rows" * all_rows
        artifact = self.artifact(folder, precision, all_rows)
        return Engine(name, "sureshot", partial(Sureshot, artifact), all_rows, artifact)

    def all(self, model: str, with_all_rows: bool = False) -> list[Engine]:
        folder, engines = catalog.built(model), []
        if "sureshot" in self._engines:
            engines += [self.ours(folder, precision) for precision in self._precisions]
            engines += [self.ours(folder, self._precisions[0], all_rows=True)] if with_all_rows else []
        if "genai" in self._engines:
            engines.append(genai(folder))
        if "llama.cpp" in self._engines and model in catalog.RACED:
            engines += llama_cpp(model)
        return engines

    def whisper(self) -> dict[str, tuple[Path, Path]]:
        """Our encoder and decoder, by the name of each setup."""
        encoder, decoder = whisper.files()
        return {
            f"Sureshot, {precision}": (
                self.compiled(encoder, f"--precision={precision}"),
                self.compiled(decoder, f"--precision={precision}", STATE),
            )
            for precision in ("fp32", "int8")
            if "sureshot" in self._engines
        }
