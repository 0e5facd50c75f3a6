"""llama.cpp's server on loopback, with a small chat model that is converted here to its format."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from learnmart.encoders.networks.hub import WEIGHTS, Repository

PROGRAM = Path(os.environ.get("LEARNMART_LLAMA_SERVER") or Path(sys.prefix, "llama.cpp/bin/llama-server"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, STARTING_SECONDS = 1_024, 300


@contextmanager
def llama_server(folder, key):
    """The address of a new server that wants this key, and whose files are all in `folder`."""
    _convert(Repository(MODEL), folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [PROGRAM, "--model", "model.gguf", "--host", "127.0.0.1", "--port", str(port), "--offline"]
    command += ["--api-key", key, "--ctx-size", str(CONTEXT), "--parallel", "1", "--threads", "1"]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env={"HOME": str(folder)}, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + STARTING_SECONDS
            while not _answers(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _answers(address):
    with suppress(httpx2.TransportError):
        return httpx2.get(address, trust_env=False).is_success
    return False


def _convert(repository, path):
    import gguf
    from safetensors.torch import load_file

    config, writer = repository.json("config.json"), gguf.GGUFWriter(path, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, repository)

    names, eight_bits = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 99), gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(repository.path(WEIGHTS)).items():
        weights, own_name = tensor.float().numpy(), names.get_name(name, try_suffixes=[".weight"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, and transformers halves
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(own_name, weights)
        else:
            writer.add_tensor(own_name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, repository):
    from gguf import TokenType

    tokenizer = json.loads(repository.read("tokenizer.json"))
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens, special = (
        sorted(numbers, key=numbers.get),
        {each["content"] for each in tokenizer["added_tokens"]},
    )
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if each in special else TokenType.NORMAL for each in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(numbers["<|im_start|>"])
    writer.add_eos_token_id(numbers["<|im_end|>"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(repository.json("tokenizer_config.json")["chat_template"])
