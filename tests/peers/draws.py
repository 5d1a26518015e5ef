"""The random numbers that kiln's tasks and layers draw, so that a twin can take the same ones."""

import numpy as np
import torch

ALL = 2**64 - 1


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & ALL
    x = (x ^ x >> 27) * 0x94D049BB133111EB & ALL
    return x ^ x >> 31


def derive(key, salt):
    golden = 0x9E3779B97F4A7C15
    return mix((mix((key + golden) & ALL) + (salt + 1) * golden) & ALL)


def hashed(text):
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 & ALL
    return value


def task(name):
    return hashed(name) ^ hashed("task")


def scramble(x):
    x = (x ^ x >> 16) * np.uint32(0x21F0AAAD)
    x = (x ^ x >> 15) * np.uint32(0x735A2D97)
    return x ^ x >> 15


def uniform(shape, stream, step=0, purpose="training"):
    key = derive(derive(derive(0, hashed(purpose)), step), stream)
    bits = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(key & 0xFFFFFFFF)
    bits = scramble(scramble(bits) ^ np.uint32(key >> 32))
    return torch.from_numpy((bits >> 8) / 2**24).reshape(shape)


def normal(shape, stream, **when):
    radius = (-2 * (1 - uniform(shape, stream, **when)).log()).sqrt()
    return radius * (2 * torch.pi * uniform(shape, stream ^ ALL, **when)).cos()
