"""The short script that comes with an export whose tokenizer is outside the graph."""

from learnmart.deployment.graph import Exported

_START = """\
import os; os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import pathlib, sys, numpy as np, onnxruntime, tokenizers
folder = pathlib.Path(__file__).parent
session = onnxruntime.InferenceSession(folder / "model.onnx")
texts = sys.argv[1:] or ["An example"]
"""
# Encoding moved to a compiled object in tokenizers 1.0.
_TOKENISING = """\
tokenizer = tokenizers.Tokenizer.from_file(str(folder / {tokenizer!r}))
tokens = getattr(tokenizer, "compile", lambda: tokenizer)().encode_batch([{text} for text in texts])
feed |= {{{ids!r}: np.array([t.ids for t in tokens]), {mask!r}: np.array([t.attention_mask for t in tokens])}}
"""
_END = 'print(*session.run(None, feed), sep="\\n")\n'
_CELLS = {
    "number": "np.full((len(texts), 1), 0.0)",
    "date": "np.full((len(texts), 1), 1.7e9)",
    "category": 'np.full((len(texts), 1), "", object)',
    "text": "np.array(texts, object)[:, None]",
}


def example_script(exported: Exported) -> bytes:
    """Predicts the texts on its command line. It has ten lines, and three more for each further tokenizer."""
    description, taken = exported.description, {each.name for each in exported.graph.graph.input}
    cells = (f"{name!r}: {_CELLS[kind]}" for name, kind in description["columns"].items() if name in taken)
    tokenising = (
        _TOKENISING.format(**feed, text='""' if feed["column"] is None else f"text[:{feed['characters']}]")
        for feed in description["tokens"]
    )
    return "".join([_START, f"feed = {{{', '.join(cells)}}}\n", *tokenising, _END]).encode()
