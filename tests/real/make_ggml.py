# /// script
# requires-python = ">=3.11"
# dependencies = ["huggingface_hub", "numpy", "safetensors"]
# ///
"""Convert Whisper for whisper.cpp, without PyTorch: uv run --script make_ggml.py openai/whisper-tiny OUTPUT"""

import json
import re
import struct
import sys
from pathlib import Path

import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

F32, F16 = 0, 1
SHAPE = (
    *("vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins"),
)
# From Hugging Face's names of tensors to OpenAI's. The patterns are applied in this order.
RENAMES = {
    r"^model\.": "",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"final_layer_norm": "mlp_ln",
    r"_layer_norm": "_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"layers": "blocks",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}


def integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def header(config, preprocessor):
    filters = numpy.array(preprocessor["mel_filters"], "<f4")
    return b"lmgg" + integers(*(config[name] for name in SHAPE), F16, *filters.shape) + filters.tobytes()


def vocabulary(ids):
    """The tokenizer writes a visible byte as itself, and numbers the other bytes from U+0100 on."""
    invisible = [byte for byte in range(256) if chr(byte) == " " or not chr(byte).isprintable()]
    to_bytes = dict(enumerate(invisible, 0x100))
    tokens = [token.translate(to_bytes).encode("latin-1") for token in sorted(ids, key=ids.get)]
    return integers(len(tokens)) + b"".join(integers(len(token)) + token for token in tokens)


def tensor(name, values):
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    kind = F16 if name.endswith(".weight") and values.ndim > 1 else F32
    if re.search(r"conv\d\.bias", name):
        values = values[:, None]
    description = integers(values.ndim, len(name), kind, *reversed(values.shape)) + name.encode()
    return description + values.astype("<f2" if kind == F16 else "<f4").tobytes()


def convert(repository, output):
    config, preprocessor, ids = (
        json.loads(Path(hf_hub_download(repository, name)).read_bytes())
        for name in ("config.json", "preprocessor_config.json", "vocab.json")
    )
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = output.with_suffix(".part")
    with unfinished.open("wb") as file:
        file.writelines([header(config, preprocessor), vocabulary(ids), *map(tensor, weights, weights.values())])
    unfinished.replace(output)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
