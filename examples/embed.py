"""Embed sentences with all-MiniLM-L6-v2, and rank them by how like the first they are.

Needs `pip install ".[examples]"`. The model (90 MB) is downloaded from Hugging Face once.
"""

import argparse
import time

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

import tentacl as tc

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
SENTENCES = [
    "How do I run a neural network on my graphics card?",
    "The soup needs more salt.",
    "OpenCL lets deep learning models use any GPU.",
    "Her train leaves at nine.",
    "Matrix products take most of a transformer's time.",
]


def embed(
    model: tc.Model, tokenizer: CompiledTokenizer, sentences: list[str]
) -> NDArray[np.float32]:
    """One unit vector for each sentence: the mean over its tokens. The batch may have any shape."""
    encodings = tokenizer.encode_batch(
        sentences, padding=Padding(), truncation=Truncation(MAX_TOKENS)
    )
    ids = np.array([each.ids for each in encodings], np.int64)
    mask = np.array([each.attention_mask for each in encodings], np.int64)
    tokens = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
    return np.asarray(tc.normalize(tc.sum(tc.multiply(tokens, mask[..., None]), 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        model = tc.load(hf_hub_download(MODEL, "onnx/model.onnx"), device=arguments.device)
    except (OSError, ValueError, tc.DeviceError) as error:
        parser.error(str(error))

    embed(model, tokenizer, arguments.sentences)  # The first call compiles the kernels.
    start = time.perf_counter()
    vectors = embed(model, tokenizer, arguments.sentences)
    seconds = time.perf_counter() - start

    similarities = vectors @ vectors[0]
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.3f}  {arguments.sentences[index]}")
    print(f"embeddings of shape {vectors.shape} in {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
