"""Greedy decoding by a language model of 1.2 billion weights, in bfloat16.

It has the layout of Llama: rotary positions, grouped queries, a gated MLP and tied embeddings. One
CUDA graph makes a token, and `.item()` reads each back, as a server does to stream them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from programs import Setting, Work

HEAD = 64
QUERIES_PER_KEY = 4
CONTEXT = 1024


def weights(rows: int, columns: int) -> Any:
    return torch.randn(rows, columns, dtype=torch.bfloat16) / columns**0.5


def normalize(state: Any) -> Any:
    return functional.rms_norm(state, state.shape[-1:], eps=1e-5)


def rotate(heads: Any, cos: Any, sin: Any) -> Any:
    first, second = heads.chunk(2, -1)
    return heads * cos + torch.cat([-second, first], -1) * sin


class Layer:
    def __init__(self, width: int) -> None:
        self.groups = width // HEAD // QUERIES_PER_KEY
        self.project = weights(width + 2 * self.groups * HEAD, width)
        self.merge = weights(width, width)
        self.up, self.down = weights(8 * width, width), weights(width, 4 * width)
        self.keys = torch.zeros(self.groups, CONTEXT, HEAD, dtype=torch.bfloat16)
        self.values = torch.zeros_like(self.keys)

    def __call__(self, state: Any, position: Any, cos: Any, sin: Any, mask: Any) -> Any:
        heads = functional.linear(normalize(state), self.project)
        heads = heads.view(self.groups, QUERIES_PER_KEY + 2, HEAD)
        queries, key = rotate(heads[:, :-1], cos, sin).split(QUERIES_PER_KEY, 1)
        self.keys.index_copy_(1, position, key)
        self.values.index_copy_(1, position, heads[:, -1:])
        scores = (queries @ self.keys.mT / HEAD**0.5).masked_fill(mask, -torch.inf)
        attended = (scores.softmax(-1) @ self.values).reshape(1, -1)
        state = state + functional.linear(attended, self.merge)
        gate, up = functional.linear(normalize(state), self.up).chunk(2, -1)
        return state + functional.linear(functional.silu(gate) * up, self.down)


def captured(step: Callable[[], None]) -> Callable[[], None]:
    # Libraries cannot load or allocate during a capture, so the step runs once before it.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        step()

    # A graph holds only addresses. Naming the step here keeps the tensors that it uses alive.
    def replay(_owner: object = step) -> None:
        graph.replay()

    return replay


def start(setting: Setting) -> Work:
    torch.manual_seed(0)
    width = setting.size(2048, 256)
    with torch.device(setting.device):
        embeddings = weights(setting.size(128_256, 1000), width)
        layers = [Layer(width) for _ in range(setting.size(16, 2))]
        places = torch.arange(CONTEXT)
        frequencies = 10_000.0 ** (-torch.arange(0, HEAD, 2) / HEAD)
        angles = (places[:, None] * frequencies).repeat(1, 2)
        cosines, sines = angles.cos().bfloat16(), angles.sin().bfloat16()
        token, position = (torch.zeros(1, dtype=torch.long) for _ in range(2))
        # Random weights repeat a few tokens, so the scores are part of the result.
        total_score = torch.zeros(1, dtype=torch.float64)

    def step() -> None:
        cos, sin = cosines.index_select(0, position), sines.index_select(0, position)
        state, mask = functional.embedding(token, embeddings), places > position
        for layer in layers:
            state = layer(state, position, cos, sin, mask)
        score, best = functional.linear(normalize(state), embeddings).max(-1)
        token.copy_(best)
        total_score.add_(score)
        position.add_(1).remainder_(CONTEXT)

    advance = captured(step) if setting.on_gpu else step

    def work(steps: int) -> list[float]:
        tokens = []
        for _ in range(steps):
            advance()
            tokens.append(token.item())
        return [*tokens, total_score.item()]

    return work
