"""A small decoder: rotary positions, grouped heads, a mixture of experts and tied embeddings."""

import math
from dataclasses import dataclass

import torch
import torch.nn as nn
import torch.nn.functional as F


@dataclass
class Config:
    vocab: int = 50
    dim: int = 16
    heads: int = 4
    kv_heads: int = 2
    layers: int = 1
    experts: int = 3
    dropout: float = 0.1


class RMSNorm(nn.Module):
    def __init__(self, dim, eps=1e-6):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(dim))

    def forward(self, x):
        y = x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + self.eps)
        return y.type_as(x) * self.weight


def rotate(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


class Attention(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        self.config = config
        self.head_dim = config.dim // config.heads
        self.wq = nn.Linear(config.dim, config.dim, bias=False)
        self.wk = nn.Linear(config.dim, config.kv_heads * self.head_dim, bias=False)
        self.wv = nn.Linear(config.dim, config.kv_heads * self.head_dim, bias=False)
        self.wo = nn.Linear(config.dim, config.dim, bias=False)
        steps = 1.0 / (10000 ** (torch.arange(0, self.head_dim, 2).float() / self.head_dim))
        self.register_buffer("steps", steps, persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, _ = x.size()
        q, k, v = (w(x).view(batch, length, -1, self.head_dim).transpose(1, 2) for w in (self.wq, self.wk, self.wv))
        angles = torch.outer(torch.arange(length, device=x.device).float(), self.steps).repeat(1, 2)
        q, k = rotate(q, angles.cos(), angles.sin()), rotate(k, angles.cos(), angles.sin())
        y = F.scaled_dot_product_attention(
            q,
            k,
            v,
            is_causal=True,  # Each token sees only its past.
            enable_gqa=True,
            dropout_p=self.config.dropout if self.training else 0.0,
        )
        return self.wo(y.transpose(1, 2).contiguous().view(batch, length, -1))


class Experts(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.gate = nn.Linear(config.dim, config.experts, bias=False)
        self.experts = nn.ModuleList([self._expert(config.dim) for _ in range(config.experts)])

    def _expert(self, dim):
        return nn.Sequential(nn.Linear(dim, 2 * dim), nn.SiLU(), nn.Linear(2 * dim, dim))

    def forward(self, x):
        tokens = x.view(-1, x.size(-1))
        shares, chosen = torch.topk(F.softmax(self.gate(tokens), dim=-1), 2, dim=-1)
        shares = shares / shares.sum(dim=-1, keepdim=True)
        out = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, slots = torch.where(chosen == number)
            if rows.numel() == 0:
                continue
            out.index_add_(0, rows, expert(tokens[rows]) * shares[rows, slots, None])
        return out.view_as(x)


class Block(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.attention_norm = RMSNorm(config.dim)
        self.attention = Attention(config)
        self.experts_norm = RMSNorm(config.dim)
        self.experts = Experts(config)

    def forward(self, x):
        x = x + self.attention(self.attention_norm(x))
        return x + self.experts(self.experts_norm(x))


class Decoder(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.trunk = nn.ModuleDict(
            dict(
                embed=nn.Embedding(config.vocab, config.dim),
                blocks=nn.ModuleList(Block(config) for _ in range(config.layers)),
                norm=RMSNorm(config.dim),
            )
        )
        self.head = nn.Linear(config.dim, config.vocab, bias=False)
        self.head.weight = self.trunk.embed.weight  # Tied.
        self.apply(self._initialize)
        for name, weight in self.named_parameters():
            if name.endswith("wo.weight"):
                nn.init.normal_(weight, std=0.02 / math.sqrt(2 * config.layers))

    def _initialize(self, module):
        if isinstance(module, nn.Linear):
            module.weight.data.normal_(mean=0.0, std=0.02)
            if module.bias is not None:
                nn.init.zeros_(module.bias)

    def forward(self, ids, targets=None):
        x = self.trunk.embed(ids)
        for block in self.trunk.blocks:
            x = block(x)
        logits = self.head(self.trunk.norm(x))
        if targets is None:
            return logits, None
        return logits, F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=-1)


def get_init_inputs():
    return [Config()]


def get_inputs():
    return [torch.randint(0, 50, (2, 6)), torch.randint(-1, 50, (2, 6))]
