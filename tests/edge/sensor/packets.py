"""Packets built independently of the encoder under test."""

import struct


def pack_words(*words, version=0x97):
    prefix = b"BM" + struct.pack(f">H{len(words)}hBB", 2 * len(words) + 4, *words, version, 0)
    return prefix + struct.pack(">H", sum(prefix))


CLEAN = pack_words(9, 15, 19, 9, 15, 19, 1700, 500, 80, 9, 3, 0)
# The n0_3 word equals the packet's start bytes, 42 4D.
SMOKY = pack_words(41, 60, 72, 31, 46, 57, 0x424D, 2000, 410, 33, 7, 1)
ZEROS = pack_words(*[0] * 12)
ZERO_COUNTS = pack_words(6, 9, 9, 6, 9, 9, 0, 0, 0, 0, 0, 0)
FROST = pack_words(9, 15, 19, 9, 15, 19, 1700, 500, 80, 9, -50, 850, version=0x9A)
SLEEP_REPLY = bytes.fromhex("424d0004e4000177")
